// The little that cannot be done from JavaScript. It ships built, in prebuilt/, so that no compiler is needed to use it.
// After a change, run `node scripts/build-addon.js`. addon.ts declares these functions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <node_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// A test compares this with the source, so that a stale build cannot ship.
EXPORT const char llvm_offload_source_digest[] = SOURCE_DIGEST;

// Holding an ArrayBuffer's memory. A reference to the buffer is not enough: transferring the buffer gives the memory to a
// new owner, which may drop it. V8 counts the owners of that memory, its "backing store", with a std::shared_ptr.

// The counts behind libstdc++'s std::shared_ptr. Every C++ program has this layout compiled in, so it cannot change.
typedef struct Counts {
  const struct {
    void *destructors[2];
    void (*free_object)(struct Counts *), (*free_counts)(struct Counts *);
  } *methods;
  atomic_int owners, watchers;
} Counts;

// C++ returns a shared_ptr through memory. The third word makes C do the same.
typedef struct {
  void *object;
  Counts *counts;
  void *unused;
} SharedPointer;

// v8::ArrayBuffer::GetBackingStore. The other symbol names a std::shared_ptr, and so exists only with libstdc++.
__attribute__((weak)) SharedPointer get_backing_store(napi_value) __asm__("_ZN2v811ArrayBuffer15GetBackingStoreEv");
__attribute__((weak)) void v8_uses_libstdcxx(void) __asm__(
    "_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE");

// A thread's holds are a list, so that those of a Worker that is terminated can be released.
typedef struct Hold {
  struct Hold *next, **link_to_this;
  Counts *counts;
} Hold;

EXPORT void llvm_offload_release_buffer(Hold *hold) {
  Counts *counts = hold->counts;
  if (atomic_fetch_sub(&counts->owners, 1) == 1) {
    counts->methods->free_object(counts);
    if (atomic_fetch_sub(&counts->watchers, 1) == 1)
      counts->methods->free_counts(counts);
  }
  if ((*hold->link_to_this = hold->next))
    hold->next->link_to_this = hold->link_to_this;
  free(hold);
}

// Takes an ArrayBuffer, and gives the hold's address as a bigint. That is 0 on an engine that offers no way to hold it.
static napi_value hold_buffer(napi_env env, napi_callback_info call) {
  napi_value buffer, result = NULL;
  Hold **first;
  napi_get_cb_info(env, call, &(size_t){1}, &buffer, NULL, (void **)&first);
  Counts *counts = get_backing_store && v8_uses_libstdcxx ? get_backing_store(buffer).counts : NULL;
  Hold *hold = counts ? malloc(sizeof *hold) : NULL;
  if (hold) {
    *hold = (Hold){.next = *first, .link_to_this = first, .counts = counts};
    if (hold->next)
      hold->next->link_to_this = &hold->next;
    *first = hold;
  }
  napi_create_bigint_uint64(env, (uintptr_t)hold, &result);
  return result;
}

// A host function for a driver to call. The time is never 0, and appears all at once.
EXPORT void llvm_offload_store_time(_Atomic uint64_t *nanoseconds) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *nanoseconds = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

// When a thread that libomp has registered ends, libomp stops the helper threads of the whole process, and crashes at the
// next task. It learns of the end through thread-specific data. So this registers a Worker's thread, and then empties
// every key that was empty before. libomp itself finds the thread's number in a thread-local variable.
EXPORT void llvm_offload_register_worker(int (*thread_number)(void *location)) {
  bool was_empty[PTHREAD_KEYS_MAX];
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
    was_empty[key] = pthread_getspecific(key) == NULL;
  thread_number(NULL);
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
    if (was_empty[key])
      pthread_setspecific(key, NULL);
}

// A library's omp_get_num_devices() is libomp's. That looks for __tgt_get_num_devices, and then for a libomptarget that
// was loaded after libomp. Here it was loaded before, so the library would see no device, and take device 0 for the host.
static int (*count_devices)(void);

EXPORT void llvm_offload_count_devices_with(int (*count)(void)) { count_devices = count; }

EXPORT int __tgt_get_num_devices(void) { return count_devices(); }

// libomp's tasks, through the calls that clang emits for OpenMP's directives. They run on libomp's hidden helper threads,
// as libomptarget's asynchronous copies do. Their bodies are here because a JavaScript callback would have to go through
// the event loop. Each function is one step, which a Worker's termination cannot cut in two.

// kmp_task_t, and after it what our tasks do.
typedef struct Task {
  void *shared_variables;
  int (*body)(int thread, struct Task *);
  int part;
  void *destructors, *priority;
  struct Job {
    _Atomic uint8_t *flag;
    _Atomic uint64_t *time;
    int64_t device;
    int32_t item_count;
    void *bases, *pointers, *sizes, *map_types;
  } job;
} Task;

enum { TIED = 0x1, DETACHABLE = 0x40, NO_DEVICE = -1 };

static struct {
  int (*thread_number)(void *location);
  Task *(*allocate)(void *location, int thread, int flags, size_t bytes, size_t shared_bytes, void *body);
  Task *(*allocate_for_helpers)(void *location, int thread, int flags, size_t bytes, size_t shared_bytes, void *body,
                                int64_t device);
  int (*submit)(void *location, int thread, Task *, int count, const void *dependences, int unaliased_count, void *);
  void *(*event_of)(void *location, int thread, Task *);
  void (*begin)(void *location, int thread, Task *), (*complete)(void *location, int thread, Task *);
  void (*begin_group)(void *location, int thread), (*end_group)(void *location, int thread);
  int (*get_default_device)(void);
  void (*set_default_device)(int), (*set_defaults)(const char *);
  void (*exit_data)(void *location, int64_t device, int32_t count, void *bases, void *pointers, void *sizes,
                    void *map_types, void *names, void *mappers);
} omp;

static _Thread_local struct {
  int number;
  // The parent of all this thread's tasks: an undeferred task that the thread is inside.
  Task *scope;
  bool is_worker, has_run_task;
} thread;

static int run_task(int thread_number, Task *task) {
  const struct Job job = task->job;
  thread.has_run_task = true;
  if (job.item_count > 0)
    omp.exit_data(NULL, job.device, job.item_count, job.bases, job.pointers, job.sizes, job.map_types, NULL, NULL);
  if (job.time)
    llvm_offload_store_time(job.time);
  if (job.flag)
    *job.flag = 1;
  return 0;
}

static Task *allocate_ordinary(int flags) {
  Task *task = omp.allocate(NULL, thread.number, flags, sizeof(Task), 0, run_task);
  task->job = (struct Job){0};
  return task;
}

static void submit(const void *dependences, int count, struct Job job) {
  Task *task = omp.allocate_for_helpers(NULL, thread.number, TIED, sizeof(Task), 0, run_task, NO_DEVICE);
  task->job = job;
  omp.submit(NULL, thread.number, task, count, dependences, 0, NULL);
}

// A task that stores the time, and then 1 in the flag. Either may be null.
EXPORT void llvm_offload_submit_flag(const void *dependences, int count, _Atomic uint8_t *flag, _Atomic uint64_t *time) {
  submit(dependences, count, (struct Job){.flag = flag, .time = time});
}

// A task that runs `target exit data`.
EXPORT void llvm_offload_submit_exit(const void *dependences, int count, int64_t device, int32_t item_count, void *bases,
                                     void *pointers, void *sizes, void *map_types) {
  submit(dependences, count, (struct Job){.device = device, item_count, bases, pointers, sizes, map_types});
}

// An ordinary task that counts as unfinished until the event that this returns is fulfilled.
EXPORT void *llvm_offload_submit_detached(const void *dependences, int count) {
  Task *task = allocate_ordinary(TIED | DETACHABLE);
  void *event = omp.event_of(NULL, thread.number, task);
  omp.submit(NULL, thread.number, task, count, dependences, 0, NULL);
  return event;
}

// At exit libomp waits for the current task's children, which may never end. So the thread leaves its scope first.
static void leave_scope(void) {
  if (thread.scope)
    omp.complete(NULL, thread.number, thread.scope);
  thread.scope = NULL;
}

static void leave_scope_at_exit(int status, void *unused) { leave_scope(); }

// The default device belongs to the current task, and so must be carried over.
EXPORT void llvm_offload_renew_scope(void) {
  int device = omp.get_default_device();
  leave_scope();
  omp.begin(NULL, thread.number, thread.scope = allocate_ordinary(TIED));
  omp.set_default_device(device);
}

static void find_task_routines(const char *libomptarget) {
  void *library = dlopen(libomptarget, RTLD_LAZY | RTLD_NOLOAD);
  omp.thread_number = dlsym(library, "__kmpc_global_thread_num");
  omp.allocate = dlsym(library, "__kmpc_omp_task_alloc");
  omp.allocate_for_helpers = dlsym(library, "__kmpc_omp_target_task_alloc");
  omp.submit = dlsym(library, "__kmpc_omp_task_with_deps");
  omp.event_of = dlsym(library, "__kmpc_task_allow_completion_event");
  omp.begin = dlsym(library, "__kmpc_omp_task_begin_if0");
  omp.complete = dlsym(library, "__kmpc_omp_task_complete_if0");
  omp.begin_group = dlsym(library, "__kmpc_taskgroup");
  omp.end_group = dlsym(library, "__kmpc_end_taskgroup");
  omp.get_default_device = dlsym(library, "omp_get_default_device");
  omp.set_default_device = dlsym(library, "omp_set_default_device");
  omp.set_defaults = dlsym(library, "kmp_set_defaults");
  omp.exit_data = dlsym(library, "__tgt_target_data_end_mapper");
}

// Prepares this thread to make tasks, and starts the helper threads. Only one thread at a time may call it.
// Several of libomp's settings make it run tasks inside the call that submits them, and then this returns false.
EXPORT bool llvm_offload_start_tasks(const char *libomptarget, bool is_worker) {
  if (!omp.thread_number) {
    find_task_routines(libomptarget);
    // A helper whose queue is full would run each dependent inside its predecessor, until its stack overflowed.
    omp.set_defaults("KMP_ENABLE_TASK_THROTTLING=0");
    on_exit(leave_scope_at_exit, NULL);
  }
  if (!thread.scope) {
    thread.number = omp.thread_number(NULL);
    thread.is_worker = is_worker;
    if (is_worker)
      omp.begin_group(NULL, thread.number);
    llvm_offload_renew_scope();
  }
  thread.has_run_task = false;
  submit(NULL, 0, (struct Job){0});
  return !thread.has_run_task;
}

// A Worker gives libomp only tasks that end by themselves, and waits for them before V8 frees the memory that they use.
// This is native because Node can end a thread without an 'exit' event.
static void end_thread(void *holds) {
  leave_scope();
  if (thread.is_worker)
    omp.end_group(NULL, thread.number);
  thread.is_worker = false;
  for (Hold **first = holds; *first;)
    llvm_offload_release_buffer(*first);
  free(holds);
}

// Node calls this once on each thread.
EXPORT napi_value napi_register_module_v1(napi_env env, napi_value exports) {
  Hold **first = calloc(1, sizeof *first);
  napi_add_env_cleanup_hook(env, end_thread, first);
  napi_define_properties(env, exports, 1,
                         &(napi_property_descriptor){.utf8name = "holdBuffer", .method = hold_buffer, .data = first});
  return exports;
}

// The ELF header of a shared object for this machine, with no segments or sections.
static Elf64_Ehdr empty_library(void) {
  Dl_info self;
  dladdr(llvm_offload_source_digest, &self);
  const Elf64_Ehdr *own = self.dli_fbase;
  Elf64_Ehdr header = {.e_type = ET_DYN, .e_machine = own->e_machine, .e_version = EV_CURRENT, .e_ehsize = sizeof header};
  memcpy(header.e_ident, own->e_ident, EI_NIDENT);
  return header;
}

// LLVM 19 starts a device only when a program registers an image for it. The host plugin reads no more of the image than
// its header until a target region runs, and none ever does. The library keeps pointers to all three variables.
EXPORT void llvm_offload_register_empty_image(void (*register_library)(void *descriptor)) {
  static Elf64_Ehdr header;
  static struct {
    void *start, *end, *entries, *entries_end;
  } image = {.start = &header, .end = &header + 1};
  static struct {
    int32_t image_count;
    void *images, *entries, *entries_end;
  } descriptor = {.image_count = 1, .images = &image};
  header = empty_library();
  register_library(&descriptor);
}

// A library with no code or symbols, which has a name and depends on one other library.
typedef struct {
  Elf64_Ehdr header;
  Elf64_Phdr segments[3];
  Elf64_Dyn dynamic[8];
  Elf64_Sym null_symbol;
  struct {
    uint32_t bucket_count, symbol_count, bucket, chain;
  } hash;
  struct AliasStrings {
    char empty, name[NAME_MAX + 1], dependency[PATH_MAX];
  } strings;
} Alias;

// Writes such a library into a file that lives only in memory. Returns its descriptor, or -1.
EXPORT int llvm_offload_write_alias(const char *name, const char *dependency) {
  const size_t dynamic = offsetof(Alias, dynamic), dynamic_bytes = sizeof((Alias){0}.dynamic);
  Alias alias = {
      .header = empty_library(),
      .segments = {{PT_LOAD, PF_R | PF_W, .p_filesz = sizeof alias, .p_memsz = sizeof alias, .p_align = 0x10000},
                   {PT_DYNAMIC, PF_R | PF_W, .p_offset = dynamic, .p_vaddr = dynamic, .p_filesz = dynamic_bytes,
                    .p_memsz = dynamic_bytes, .p_align = 8},
                   {PT_GNU_STACK, PF_R | PF_W}},
      .dynamic = {{DT_SONAME, {offsetof(struct AliasStrings, name)}},
                  {DT_NEEDED, {offsetof(struct AliasStrings, dependency)}},
                  {DT_HASH, {offsetof(Alias, hash)}},
                  {DT_STRTAB, {offsetof(Alias, strings)}},
                  {DT_STRSZ, {sizeof alias.strings}},
                  {DT_SYMTAB, {offsetof(Alias, null_symbol)}},
                  {DT_SYMENT, {sizeof alias.null_symbol}}},
      .hash = {.bucket_count = 1, .symbol_count = 1},
  };
  alias.header.e_phoff = offsetof(Alias, segments);
  alias.header.e_phentsize = sizeof *alias.segments;
  alias.header.e_phnum = sizeof alias.segments / sizeof *alias.segments;
  snprintf(alias.strings.name, sizeof alias.strings.name, "%s", name);
  snprintf(alias.strings.dependency, sizeof alias.strings.dependency, "%s", dependency);
  int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0 || write(file, &alias, sizeof alias) == sizeof alias)
    return file;
  close(file);
  return -1;
}
