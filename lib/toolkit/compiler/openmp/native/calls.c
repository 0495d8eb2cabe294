// Runs a library's functions for JavaScript. It is linked into each library that compileOpenMP builds.
//
// libomptarget aborts on a bad map clause or a fault. So the linker sends the library's directives here first
// (--wrap), where these become the failure of the call. Once a call has failed, its further regions are skipped.
#include "call.h"
#include "checks.h"
#include "mappings.h"
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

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

// libomptarget takes a semicolon in the file's path for the end of that field, and aborts. It needs no location.
static Location *if_readable(Location *location) {
  int count = 0;
  for (const char *at = location->text; (at = strchr(at, ';')); at++)
    count++;
  return count == 6 ? location : NULL;
}

static bool is_present(Section section) { return omp_target_is_present(section.address, section.device); }

static void add_section(Call *call, Section section) {
  if (call->section_count == call->section_room) {
    call->section_room = 2 * call->section_room + 8;
    if (!(call->sections = realloc(call->sections, call->section_room * sizeof section)))
      abort();
  }
  call->sections[call->section_count++] = section;
}

// Maps a directive's items, and notes those that are new, for left-mapped.ts.
static void enter_data(const Directive *directive, Location *location, int count, Items items) {
  Section added[count + 1];
  int added_count = 0;
  for (int i = 0; i < count; i++) {
    added[added_count] = (Section){items.pointers[i], directive->device};
    added_count += is_mapping(items, i) && !is_present(added[added_count]);
  }
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    // Each round of a loop with a `target data` would otherwise leave its notes.
    while (call->section_count > 0 && !is_present(call->sections[call->section_count - 1]))
      call->section_count--;
  }
  pthread_mutex_unlock(&lock);
  __real___tgt_target_data_begin_mapper(if_readable(location), directive->device, count, SPREAD(items));
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    for (int i = 0; i < added_count; i++)
      add_section(call, added[i]);
  }
  pthread_mutex_unlock(&lock);
}

static void move_data(const char *name, MoveData *move, DATA_PARAMETERS) {
  Directive directive = directive_of(name, location, device);
  Items items = {bases, pointers, sizes, types, names, mappers};
  long long start = nanoseconds();
  int64_t copies[2 * count + 1];
  if (!check(&directive, count, &items, copies))
    return;
  if (move == __real___tgt_target_data_begin_mapper && check_room(&directive, count, items))
    copy_new_aliases(&directive, count, items);
  if (move == __real___tgt_target_data_end_mapper)
    copy_back_aliases(&directive, count, items);
  if (move == __real___tgt_target_data_begin_mapper)
    enter_data(&directive, location, count, items);
  else
    move(if_readable(location), directive.device, count, SPREAD(items));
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
static void open_device_lock(int64_t device) {
  void *address = &llvm_offload_lock;
  __real___tgt_target_data_update_mapper(NULL, device, address != NULL, &address, &address, &(int64_t){sizeof(int)},
                                         &(int64_t){MAP_TO}, NULL, NULL);
}

// build.ts defines it. It is false if the clang is too old for this libomptarget's host plugin.
extern bool llvm_offload_host_plugin_runs;
const char *device_uid(int device) __asm__("omp_get_uid_from_device");

static bool check_plugin(const Directive *directive) {
  if (llvm_offload_host_plugin_runs || directive->device == omp_get_initial_device())
    return true;
  const char *uid = device_uid(directive->device);
  return !strncmp(uid, "CUDA", 4) || !strncmp(uid, "AMD", 3) ||
         fail(directive,
              "the host plugin cannot run what this clang builds; install the clang of libomptarget's release");
}

enum { MOST_DEFAULT_TEAMS = 256 };

int __wrap___tgt_target_kernel(Location *location, int64_t device, int32_t teams, int32_t threads, void *region,
                               RegionArguments *arguments) {
  Directive directive = directive_of("target", location, device);
  long long start = nanoseconds();
  int64_t copies[2 * arguments->count + 1];
  if (has_failed() || !check(&directive, arguments->count, &arguments->items, copies) || !check_plugin(&directive) ||
      !check_room(&directive, arguments->count, arguments->items))
    return 0;
  copy_new_aliases(&directive, arguments->count, arguments->items);
  char fault[1536];
  fault[0] = '\0';
  arguments->flags &= ~REGION_NOWAIT;
  // libomptarget would start a team for each iteration, up to thousands. On the emulator a few to a core are faster.
  if (llvm_offload_divert_faults && arguments->trip_count > MOST_DEFAULT_TEAMS)
    arguments->trip_count = MOST_DEFAULT_TEAMS;
  if (llvm_offload_divert_faults)
    llvm_offload_divert_faults(fault, sizeof fault);
  int declined = __real___tgt_target_kernel(if_readable(location), directive.device, teams, threads, region, arguments);
  if (llvm_offload_divert_faults)
    llvm_offload_divert_faults(NULL, 0);
  record(&directive, start);
  if (fault[0]) {
    fail(&directive, "%s", fault);
    open_device_lock(directive.device);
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

// From catch.cpp, in a C++ library.
void llvm_offload_catch(void (*function)(void *), void *block, void (*report)(const char *)) __attribute__((weak));

static void report_exception(const char *what) { fail(NULL, "it threw an exception: %s", what); }

// Returns null if there is no memory.
EXPORT Call *llvm_offload_new_call(void (*function)(void *), void *block, int device, bool is_traced,
                                   const Array *arrays, size_t array_count) {
  Call *call = malloc(sizeof *call + array_count * sizeof *arrays);
  if (!call)
    return NULL;
  *call = (Call){function, block, device, .array_count = array_count};
  for (size_t i = 0; i < array_count; i++)
    call->arrays[i] = arrays[i];
  if (is_traced)
    call->trace = open_memstream(&call->trace_text, &call->trace_bytes);
  return call;
}

EXPORT bool llvm_offload_is_over(Call *call) { return call->is_over; }
EXPORT const char *llvm_offload_failure(Call *call) { return call->has_failed ? call->failure : NULL; }
// Takes one of the call's notes. Returns false if there are no more.
EXPORT bool llvm_offload_take_section(Call *call, Section *section) {
  return call->section_count > 0 && (*section = call->sections[--call->section_count], true);
}
EXPORT const char *llvm_offload_trace(Call *call) {
  return call->trace && !fflush(call->trace) ? call->trace_text : "";
}

EXPORT void llvm_offload_free_call(Call *call) {
  if (call->trace)
    fclose(call->trace);
  free(call->trace_text);
  free(call->sections);
  free(call);
}

static void run_own_call(void) {
  Call *call = own_call;
  pthread_mutex_lock(&lock);
  call->next_running = running;
  running = call;
  pthread_mutex_unlock(&lock);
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
}

// A function gets the stack that a C program has on Linux.
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 1 << 20 };
static char *_Atomic spare_stack;

static char *take_stack(void) {
  char *stack = atomic_exchange(&spare_stack, NULL);
  if (stack)
    return stack;
  char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (guard == MAP_FAILED)
    return NULL;
  if (mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0)
    return guard + GUARD_BYTES;
  munmap(guard, GUARD_BYTES + STACK_BYTES);
  return NULL;
}

static void give_back_stack(char *stack) {
  char *extra = atomic_exchange(&spare_stack, stack);
  if (extra)
    munmap(extra - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

// Makes the call on this thread, but not on koffi's stack, which has only 1 MiB. Returns false if there is no other.
EXPORT bool llvm_offload_run(Call *call) {
  char *stack = take_stack();
  if (!stack)
    return false;
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
  callee.uc_link = &caller;
  makecontext(&callee, run_own_call, 0);
  own_call = call;
  swapcontext(&caller, &callee);
  give_back_stack(stack);
  return true;
}

// Asynchronous calls get threads of their own. On libomp's helper threads a `parallel` would have one thread, and
// waiting for `nowait` regions could leave none to run them. These never end, since libomp does not survive that.

enum { MOST_THREADS = 16, EXIT_PATIENCE_MILLISECONDS = 2000 };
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
    own_call = call;
    run_own_call();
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
    pthread_attr_setguardsize(&attributes, GUARD_BYTES);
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
