// libomp's tasks, through the calls that clang emits for OpenMP's directives. They run on libomp's hidden helper
// threads, as libomptarget's asynchronous copies do. Their bodies are here because a JavaScript callback would have to
// go through the event loop. Each function is one step, which a Worker's termination cannot cut in two.
#include "addon.h"
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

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
  int (*get_default_device)(void), (*count_devices)(void);
  void (*set_default_device)(int), (*set_defaults)(const char *), (*register_library)(void *descriptor);
  void (*exit_data)(void *location, int64_t device, int32_t count, void *bases, void *pointers, void *sizes,
                    void *map_types, void *names, void *mappers);
  int (*is_present)(const void *address, int device), (*disassociate)(const void *address, int device);
} omp;

// Call it before all that follows, and on one thread at a time.
EXPORT void llvm_offload_use_libomptarget(const char *libomptarget) {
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
  omp.is_present = dlsym(library, "omp_target_is_present");
  omp.disassociate = dlsym(library, "omp_target_disassociate_ptr");
  omp.count_devices = dlsym(library, "omp_get_num_devices");
  omp.register_library = dlsym(library, "__tgt_register_lib");
}

// When a thread that libomp has registered ends, libomp stops the helper threads of the whole process, and crashes at
// the next task. It learns of the end through thread-specific data. So this registers a Worker's thread, and then
// empties every key that was empty before. libomp itself finds the thread's number in a thread-local variable.
EXPORT void llvm_offload_register_worker(void) {
  bool was_empty[PTHREAD_KEYS_MAX];
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
    was_empty[key] = pthread_getspecific(key) == NULL;
  omp.thread_number(NULL);
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++)
    if (was_empty[key])
      pthread_setspecific(key, NULL);
}

// LLVM 19 starts a device only when a program registers an image for it. The host plugin reads no more of the image
// than its header until a target region runs, and none ever does. The library keeps pointers to all three variables.
EXPORT void llvm_offload_register_empty_image(void) {
  static Elf64_Ehdr header;
  static struct {
    void *start, *end, *entries, *entries_end;
  } image = {.start = &header, .end = &header + 1};
  static struct {
    int32_t image_count;
    void *images, *entries, *entries_end;
  } descriptor = {.image_count = 1, .images = &image};
  header = empty_library();
  omp.register_library(&descriptor);
}

// A library's omp_get_num_devices() is libomp's. That looks for this symbol, and then for a libomptarget that was
// loaded after libomp. Here it was loaded before, so the library would see no device, and take device 0 for the host.
EXPORT int __tgt_get_num_devices(void) { return omp.count_devices(); }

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
EXPORT void llvm_offload_submit_flag(const void *dependences, int count, _Atomic uint8_t *flag,
                                     _Atomic uint64_t *time) {
  submit(dependences, count, (struct Job){.flag = flag, .time = time});
}

// A task that runs `target exit data`.
EXPORT void llvm_offload_submit_exit(const void *dependences, int count, int64_t device, int32_t item_count,
                                     void *bases, void *pointers, void *sizes, void *map_types) {
  submit(dependences, count, (struct Job){.device = device, item_count, bases, pointers, sizes, map_types});
}

// Ends the mapping or association that starts at a host address, if there is one, and copies nothing.
EXPORT void llvm_offload_unmap(void *address, int64_t device) {
  enum { MAP_DELETE = 0x8 };
  omp.exit_data(NULL, device, 1, &address, &address, &(int64_t){1}, &(int64_t){MAP_DELETE}, NULL, NULL);
  if (omp.is_present(address, device))
    omp.disassociate(address, device);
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

// Prepares this thread to make tasks, and starts the helper threads. Only one thread at a time may call it.
// Several of libomp's settings make it run tasks inside the call that submits them, and then this returns false.
EXPORT bool llvm_offload_start_tasks(bool is_worker) {
  static atomic_flag is_prepared;
  if (!atomic_flag_test_and_set(&is_prepared)) {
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
void end_tasks(void) {
  leave_scope();
  if (thread.is_worker)
    omp.end_group(NULL, thread.number);
  thread.is_worker = false;
}
