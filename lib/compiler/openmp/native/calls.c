// Runs a library's functions for JavaScript. It is linked into each library that compileOpenMP builds.
//
// libomptarget aborts on a bad map clause or a fault. So the linker sends the library's directives here first
// (--wrap), where these become the failure of the call. Once a call has failed, its further regions are skipped.
#include "libomptarget.h"
#include <omp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct {
  const char *start;
  size_t size;
} Range;

// Memory of an argument. A MAPPED_PART is a part of one of the first two that JavaScript has mapped.
typedef struct {
  Range range;
  enum : int64_t { TYPED_ARRAY, PINNED_OR_MANAGED, DEVICE_ARRAY, MAPPED_PART, NO_ARRAY } kind;
} Array;

// call.ts fills in the fields before `is_over`, and reads that and `failure`. The rest starts as zeros.
typedef struct Call {
  void (*function)(void *block);
  void *block;
  int64_t device, is_traced;
  const Array *arrays;
  size_t array_count;
  _Atomic int64_t is_over;
  char failure[2048];
  _Atomic bool has_failed;
  FILE *trace;
  char *trace_text;
  size_t trace_bytes;
  struct Call *next_running, *next_waiting;
} Call;
static_assert(offsetof(Call, failure) == 56 && sizeof(Call) <= 2176, "call.ts has this layout too");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Call *_Atomic running;
static _Thread_local Call *own_call;

// With the lock held. A thread of a `parallel` on the host does not know its call, so it speaks for all that run.
#define FOR_EACH_CALL(call)                                                                                            \
  for (Call *call = own_call ? own_call : running; call; call = own_call ? NULL : call->next_running)

// Failures

typedef struct {
  const char *name;
  const Location *location;
  int64_t device;
} Directive;

typedef struct {
  char text[256];
} Place;

// "file:line". The file's name may hold semicolons itself, so the fields are counted from the end.
static Place place_of(const Location *location) {
  const char *text = location->text, *separators[5], *end = text + strlen(text);
  for (int i = 0; i < 5; i++)
    end = separators[i] = memrchr(text, ';', end - text);
  const char *slash = memrchr(text, '/', end - text), *file = (slash ? slash : text) + 1;
  Place place;
  snprintf(place.text, sizeof place.text, "%.*s:%d", (int)(end - file), file, atoi(separators[3] + 1));
  return place;
}

// Always returns false, for the checks below to pass on.
static bool fail(const Directive *directive, const char *format, ...) {
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    if (call->has_failed)
      continue;
    int length =
        directive ? sprintf(call->failure, "`%s` at %s: ", directive->name, place_of(directive->location).text) : 0;
    va_list values;
    va_start(values, format);
    vsnprintf(call->failure + length, sizeof call->failure - length, format, values);
    va_end(values);
    call->has_failed = true;
  }
  pthread_mutex_unlock(&lock);
  return false;
}

static bool has_failed(void) {
  bool found = false;
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) { found |= call->has_failed; }
  pthread_mutex_unlock(&lock);
  return found;
}

// Checks

static bool holds(Range outer, Range inner) {
  size_t offset = (uintptr_t)inner.start - (uintptr_t)outer.start;
  return offset <= outer.size && inner.size <= outer.size - offset;
}

// The argument that holds the whole item, or else one in which the item's object begins. Arguments may overlap.
static Array array_of(const char *base, Range item) {
  Array found = {.kind = NO_ARRAY};
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    for (const Array *array = call->arrays; array < call->arrays + call->array_count; array++) {
      bool is_candidate =
          found.kind == NO_ARRAY && (array->range.start == base || holds(array->range, (Range){base, 1}));
      if (array->kind != MAPPED_PART && (is_candidate || holds(array->range, item)))
        found = *array;
    }
  }
  pthread_mutex_unlock(&lock);
  return found;
}

static bool is_partly_mapped(Range item, int device) {
  char *first = omp_get_mapped_ptr(item.start, device), *last = omp_get_mapped_ptr(item.start + item.size - 1, device);
  if (first || last)
    return (uintptr_t)last - (uintptr_t)first != item.size - 1;
  for (size_t i = 0; own_call && i < own_call->array_count; i++) {
    Array part = own_call->arrays[i];
    if (part.kind == MAPPED_PART && holds(item, part.range) && omp_target_is_present(part.range.start, device))
      return true;
  }
  return false;
}

// `is_device_ptr` passes a pointer as a plain value. A GPU would fault on one into a typed array.
static bool check_value(const Directive *directive, char *value) {
  Array array = array_of(value, (Range){value, 1});
  if (array.kind != TYPED_ARRAY || array.range.size == 0 || directive->device == omp_get_initial_device())
    return true;
  return fail(directive, "it takes a typed array for device memory; give a DeviceArray, or map the array");
}

static bool check_item(const Directive *directive, Items items, int i) {
  enum { NULL_RANGE = 4096 };
  int64_t type = items.types[i];
  if (type == (MAP_LITERAL | MAP_PARAMETER))
    return check_value(directive, items.bases[i]);
  if (type & (MAP_LITERAL | MAP_ATTACH | MAP_STRIDED))
    return true;
  char *base = type & MAP_POINTER_AND_OBJECT ? *(char **)items.bases[i] : items.bases[i];
  Range item = {items.pointers[i], items.sizes[i]};
  if (items.sizes[i] < 0)
    return fail(directive, "it maps a section whose length is negative");
  if (item.size > 0 && (!base || (uintptr_t)item.start < NULL_RANGE))
    return fail(directive, "it maps %zu bytes of a null pointer, or of an empty array", item.size);
  Array array = array_of(base, item);
  if (item.size > 0 && array.kind != NO_ARRAY && !holds(array.range, item))
    return fail(directive, "it maps %zu bytes from byte %td of an array argument that has %zu bytes", item.size,
                item.start - array.range.start, array.range.size);
  // A DeviceArray is on the device already, so there is nothing to map, and its address is passed as a plain value.
  if (array.kind == DEVICE_ARRAY) {
    if (type & MAP_PARAMETER)
      items.bases[i] = base;
    items.types[i] = MAP_LITERAL | (type & MAP_PARAMETER);
    return true;
  }
  if (item.size == 0)
    return true;
  if (type & MAP_PRESENT && !omp_target_is_present(item.start, directive->device))
    return fail(directive, "%zu bytes that must be present are not mapped on device %d", item.size,
                (int)directive->device);
  if (!(type & (MAP_IMPLICIT | MAP_PRIVATE)) && is_partly_mapped(item, directive->device))
    return fail(directive, "it maps %zu bytes of which only a part is mapped already", item.size);
  return true;
}

static Directive directive_of(const char *name, const Location *location, int64_t device) {
  return (Directive){name, location, device == -1 ? omp_get_default_device() : device};
}

// It may change the items' types, which clang keeps in constant memory. So it first moves them to `types`.
static bool check(const Directive *directive, int count, Items *items, int64_t *types) {
  int host = omp_get_initial_device();
  items->types = count > 0 ? memcpy(types, items->types, count * sizeof *types) : NULL;
  if (directive->device < 0 || directive->device > host)
    return fail(directive, "there is no device %ld; the devices are 0 to %d", (long)directive->device, host - 1);
  for (int i = 0; i < count; i++)
    if (!check_item(directive, *items, i))
      return false;
  return true;
}

// The timeline

static long long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Each record has five fields, and a slash after each, since no file's name holds one.
static void record(const Directive *directive, long long start) {
  long long end = nanoseconds();
  pthread_mutex_lock(&lock);
  Call *call = own_call ? own_call : running;
  if (call && call->trace)
    fprintf(call->trace, "%s/%s/%d/%lld/%lld/", directive->name, place_of(directive->location).text,
            (int)directive->device, start, end);
  pthread_mutex_unlock(&lock);
}

// Directives. One with `nowait` is already a task of its own, so it may block, and its end is then known.

MoveData __real___tgt_target_data_begin_mapper, __real___tgt_target_data_end_mapper,
    __real___tgt_target_data_update_mapper;
RunRegion __real___tgt_target_kernel;

static void move_data(const char *name, MoveData *move, DATA_PARAMETERS) {
  Directive directive = directive_of(name, location, device);
  Items items = {bases, pointers, sizes, types, names, mappers};
  long long start = nanoseconds();
  int64_t checked_types[count + 1];
  if (!check(&directive, count, &items, checked_types))
    return;
  move(location, directive.device, count, SPREAD(items));
  record(&directive, start);
}

#define WRAP_DATA(STEP, NAME)                                                                                          \
  void __wrap___tgt_target_data_##STEP##_mapper(DATA_PARAMETERS) {                                                     \
    move_data(NAME, __real___tgt_target_data_##STEP##_mapper, location, device, count, bases, pointers, sizes, types,  \
              names, mappers);                                                                                         \
  }                                                                                                                    \
  MoveData __wrap___tgt_target_data_##STEP##_nowait_mapper                                                             \
      __attribute__((alias("__wrap___tgt_target_data_" #STEP "_mapper")));

WRAP_DATA(begin, "target enter data")
WRAP_DATA(end, "target exit data")
WRAP_DATA(update, "target update")

// emulator-image.c sets it, in a library for the emulator.
void (*llvm_offload_divert_faults)(char *report, size_t size);
extern int llvm_offload_lock __attribute__((weak));

// A team that faulted may have held the device runtime's lock.
static void open_device_lock(Location *location, int64_t device) {
  void *address = &llvm_offload_lock;
  __real___tgt_target_data_update_mapper(location, device, address != NULL, &address, &address, &(int64_t){sizeof(int)},
                                         &(int64_t){MAP_TO}, NULL, NULL);
}

int __wrap___tgt_target_kernel(Location *location, int64_t device, int32_t teams, int32_t threads, void *region,
                               RegionArguments *arguments) {
  Directive directive = directive_of("target", location, device);
  long long start = nanoseconds();
  int64_t checked_types[arguments->count + 1];
  if (has_failed() || !check(&directive, arguments->count, &arguments->items, checked_types))
    return 0;
  char fault[1536];
  fault[0] = '\0';
  arguments->flags &= ~REGION_NOWAIT;
  if (llvm_offload_divert_faults)
    llvm_offload_divert_faults(fault, sizeof fault);
  int declined = __real___tgt_target_kernel(location, directive.device, teams, threads, region, arguments);
  if (llvm_offload_divert_faults)
    llvm_offload_divert_faults(NULL, 0);
  record(&directive, start);
  if (fault[0]) {
    fail(&directive, "%s", fault);
    open_device_lock(location, directive.device);
  }
  // The caller runs a declined region on the host, which is right only if the source asked for the host.
  if (declined && directive.device != omp_get_initial_device())
    return fail(&directive, "libomptarget did not run it on device %d; is OMP_TARGET_OFFLOAD set?",
                (int)directive.device);
  return declined;
}

// A `nowait` directive runs on one of libomp's threads. Its task carries its call, in front of its shared variables.

typedef struct Task {
  char *shared;
} Task;
typedef int RunTask(int thread, Task *task);
typedef struct {
  Call *call;
  RunTask *run;
} TaskOrigin;

static int run_task(int thread, Task *task) {
  TaskOrigin origin = ((TaskOrigin *)task->shared)[-1];
  Call *outer = own_call;
  own_call = origin.call;
  int result = origin.run(thread, task);
  own_call = outer;
  return result;
}

Task *__real___kmpc_omp_target_task_alloc(Location *, int, int, size_t, size_t, RunTask *, int64_t);

Task *__wrap___kmpc_omp_target_task_alloc(Location *location, int thread, int flags, size_t task_bytes,
                                          size_t shared_bytes, RunTask *run, int64_t device) {
  shared_bytes += sizeof(TaskOrigin);
  Task *task = __real___kmpc_omp_target_task_alloc(location, thread, flags, task_bytes, shared_bytes, run_task, device);
  *(TaskOrigin *)task->shared = (TaskOrigin){own_call, run};
  task->shared += sizeof(TaskOrigin);
  return task;
}

// Calls

// From prelude.h, in a C++ library.
void llvm_offload_catch(void (*function)(void *), void *block, void (*report)(const char *)) __attribute__((weak));

static void report_exception(const char *what) { fail(NULL, "it threw an exception: %s", what); }

EXPORT void llvm_offload_call(Call *call) {
  if (call->is_traced)
    call->trace = open_memstream(&call->trace_text, &call->trace_bytes);
  pthread_mutex_lock(&lock);
  call->next_running = running;
  running = call;
  pthread_mutex_unlock(&lock);
  own_call = call;
  // In a task of its own, the function's `taskwait` and dependences concern only the tasks that it makes itself.
  // Otherwise it could wait for a JavaScript task, on the very thread that has to run that.
#pragma omp task if (0)
#pragma omp taskgroup
  {
    omp_set_default_device(call->device);
    if (llvm_offload_catch)
      llvm_offload_catch(call->function, call->block, report_exception);
    else
      call->function(call->block);
  }
  own_call = NULL;
  fflush(stdout);
  pthread_mutex_lock(&lock);
  if (running == call)
    running = call->next_running;
  for (Call *each = running; each; each = each->next_running)
    if (each->next_running == call)
      each->next_running = call->next_running;
  pthread_mutex_unlock(&lock);
  if (call->trace)
    fclose(call->trace);
}

// The records of a traced call that is over. The caller frees them.
EXPORT char *llvm_offload_trace(Call *call) { return call->trace_text; }

// Asynchronous calls get threads of their own. On libomp's helper threads a `parallel` would have one thread, and
// waiting for `nowait` regions could leave none to run them. These never end, since libomp does not survive that.

enum { MOST_THREADS = 16, STACK_BYTES = 8 << 20, EXIT_PATIENCE_MILLISECONDS = 2000 };
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static Call *first_waiting, *last_waiting;
static int thread_count, unfinished_count;

static void *serve(void *) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!first_waiting)
      pthread_cond_wait(&has_work, &lock);
    Call *call = first_waiting;
    first_waiting = call->next_waiting;
    pthread_mutex_unlock(&lock);
    llvm_offload_call(call);
    pthread_mutex_lock(&lock);
    unfinished_count--;
    call->is_over = true;
  }
}

// The library's regions are about to be unregistered, so running calls must launch no more of them.
static void stop_calls(void) {
  pthread_mutex_lock(&lock);
  first_waiting = NULL;
  pthread_mutex_unlock(&lock);
  for (int waited = 0; running && waited < EXIT_PATIENCE_MILLISECONDS; waited++, usleep(1000))
    fail(NULL, "the process is exiting");
}

// Returns false if there is no thread to run it on.
EXPORT bool llvm_offload_start(Call *call) {
  pthread_mutex_lock(&lock);
  if (unfinished_count >= thread_count && thread_count < MOST_THREADS) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&(pthread_t){0}, &attributes, serve, NULL) == 0 && ++thread_count == 1)
      atexit(stop_calls);
  }
  bool has_thread = thread_count > 0;
  if (has_thread) {
    *(first_waiting ? &last_waiting->next_waiting : &first_waiting) = call;
    last_waiting = call;
    unfinished_count++;
    pthread_cond_signal(&has_work);
  }
  pthread_mutex_unlock(&lock);
  return has_thread;
}
