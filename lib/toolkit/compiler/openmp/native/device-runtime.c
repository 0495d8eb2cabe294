// What clang's code for a target region calls on the emulator. It is compiled for nvptx64 and linked into each image.
//
// A team has one thread, which OpenMP allows, and which suits a CPU: each team takes a contiguous share of a loop,
// and the compiler can vectorise it. Parameters that would only matter with more threads are left unnamed.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t);
void free(void *);
[[noreturn]] void __assertfail(const char *condition, const char *file, unsigned line, const char *function, size_t);

static struct {
  int level, lock_depth;
  bool is_combining, has_iterations;
  int64_t lower, upper, step;
} team [[clang::address_space(3)]] [[clang::loader_uninitialized]];

// libomptarget fills this in when it loads the image.
volatile struct {
  uint32_t debug_kind, device_count, device, shared_bytes;
  uint64_t unused[4];
} __omp_rtl_device_environment;

// Queries

int omp_get_team_num(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }
int omp_get_num_teams(void) { return __nvvm_read_ptx_sreg_nctaid_x(); }
int omp_get_thread_num(void) { return 0; }
int omp_get_num_threads(void) { return 1; }
int omp_get_max_threads(void) { return 1; }
int omp_get_thread_limit(void) { return 1; }
int omp_get_teams_thread_limit(void) { return 1; }
int omp_get_num_procs(void) { return 1; }
int omp_get_level(void) { return team.level; }
int omp_get_active_level(void) { return 0; }
int omp_in_parallel(void) { return 0; }
int omp_get_dynamic(void) { return 0; }
int omp_get_team_size(int level) { return level >= 0 && level <= team.level ? 1 : -1; }
int omp_get_ancestor_thread_num(int level) { return level >= 0 && level <= team.level ? 0 : -1; }
void omp_set_num_threads(int) {}
void omp_set_dynamic(int) {}
int omp_is_initial_device(void) { return 0; }
int omp_get_device_num(void) { return __omp_rtl_device_environment.device; }
int omp_get_num_devices(void) { return __omp_rtl_device_environment.device_count; }
double omp_get_wtime(void) { return __nvvm_read_ptx_sreg_globaltimer() * 1e-9; }
int __kmpc_global_thread_num(void *) { return 0; }

// One lock for all teams, which a team may take again while it holds it

extern int llvm_offload_lock;

static void lock(void) {
  if (team.lock_depth++ == 0)
    while (__atomic_exchange_n(&llvm_offload_lock, 1, __ATOMIC_ACQUIRE))
      ;
}

static void unlock(void) {
  if (--team.lock_depth == 0)
    __atomic_store_n(&llvm_offload_lock, 0, __ATOMIC_RELEASE);
}

void __kmpc_critical(void *, int, void *) { lock(); }
void __kmpc_critical_with_hint(void *, int, void *, int) { lock(); }
void __kmpc_end_critical(void *, int, void *) { unlock(); }
void omp_init_lock(void *) {}
void omp_destroy_lock(void *) {}
void omp_set_lock(void *) { lock(); }
void omp_unset_lock(void *) { unlock(); }

// Regions. emulated.ts turns each `parallel` into a call of its body between the first two of these.

void llvm_offload_enter_parallel(void) { team.level++; }
void llvm_offload_leave_parallel(void) { team.level--; }

int __kmpc_target_init(void *, void *) {
  enum { RUN_THE_REGION = -1 };
  team.level = team.lock_depth = team.is_combining = 0;
  return RUN_THE_REGION;
}

void __kmpc_target_deinit(void) {
  if (team.is_combining)
    unlock();
}

// Reductions. The answer 1 makes the caller add its own values to the result. Nothing tells when it has, but
// between teams that is the region's last step, so the lock is held to the region's end.

int __kmpc_nvptx_parallel_reduce_nowait_v2(void *, uint64_t, void *, void *, void *) { return 1; }
void *__kmpc_reduction_get_fixed_buffer(void) { return NULL; }

int llvm_offload_reduce_teams(void) {
  if (!team.is_combining)
    lock();
  team.is_combining = true;
  return 1;
}

// Loops. Bounds are inclusive, and clang has normalised the step to 1.

enum { FOR_CHUNKED = 33, FOR = 34, FOR_SIMD = 45, DISTRIBUTE_CHUNKED = 91, DISTRIBUTE = 92, BOTH_CYCLIC = 93 };
enum { SCHEDULE_MODIFIERS = 3 << 29 };

typedef struct {
  uint64_t first, count, stride;
  bool is_last;
} Share;

// The first chunk of `total` iterations that falls to one of `workers`, and the distance to its next.
// With a `chunk` of 0 each gets one equal share.
static Share share_of(uint64_t total, uint64_t worker, uint64_t workers, int64_t chunk) {
  if (chunk > 0) {
    uint64_t first = worker * chunk;
    return (Share){first < total ? first : total, chunk, workers * chunk, (total - 1) / chunk % workers == worker};
  }
  uint64_t least = total / workers, extra = total % workers;
  uint64_t first = worker * least + (worker < extra ? worker : extra), count = least + (worker < extra);
  return (Share){first, count, total - first, count > 0 && first + count == total};
}

static Share schedule_share(int schedule, uint64_t total, int64_t chunk) {
  switch (schedule & ~SCHEDULE_MODIFIERS) {
  case FOR:
    return (Share){0, total, total, true};
  case FOR_CHUNKED:
  case FOR_SIMD:
    return (Share){0, chunk, chunk, true};
  case DISTRIBUTE:
    return share_of(total, omp_get_team_num(), omp_get_num_teams(), 0);
  case DISTRIBUTE_CHUNKED:
    return share_of(total, omp_get_team_num(), omp_get_num_teams(), chunk);
  case BOTH_CYCLIC:
    return share_of(total, omp_get_team_num(), omp_get_num_teams(), 1);
  default:
    __assertfail("the emulator knows the loop's schedule", __FILE_NAME__, __LINE__, __func__, 1);
  }
}

#define DEFINE_LOOPS(SUFFIX, Index, Step)                                                                              \
  void __kmpc_for_static_init_##SUFFIX(void *, int, int schedule, int *is_last, Index *lower, Index *upper,            \
                                       Step *stride, Step, Step chunk) {                                               \
    Share share = schedule_share(schedule, (uint64_t)*upper - *lower + 1, chunk);                                      \
    *is_last = share.is_last;                                                                                          \
    *lower += share.first;                                                                                             \
    *upper = *lower + share.count - 1;                                                                                 \
    *stride = share.stride;                                                                                            \
  }                                                                                                                    \
  void __kmpc_distribute_static_init_##SUFFIX(void *, int, int schedule, int *is_last, Index *lower, Index *upper,     \
                                              Step *stride, Step step, Step chunk) {                                   \
    __kmpc_for_static_init_##SUFFIX(NULL, 0, schedule, is_last, lower, upper, stride, step, chunk);                    \
  }                                                                                                                    \
  /* A dynamic schedule hands out the whole loop at once. */                                                           \
  void __kmpc_dispatch_init_##SUFFIX(void *, int, int, Index lower, Index upper, Step step, Step) {                    \
    team.has_iterations = true, team.lower = lower, team.upper = upper, team.step = step;                              \
  }                                                                                                                    \
  int __kmpc_dispatch_next_##SUFFIX(void *, int, int *is_last, Index *lower, Index *upper, Step *step) {               \
    if (!team.has_iterations)                                                                                          \
      return 0;                                                                                                        \
    team.has_iterations = false;                                                                                       \
    *is_last = 1, *lower = team.lower, *upper = team.upper, *step = team.step;                                         \
    return 1;                                                                                                          \
  }                                                                                                                    \
  void __kmpc_dispatch_fini_##SUFFIX(void *, int) {}

DEFINE_LOOPS(4, int32_t, int32_t)
DEFINE_LOOPS(4u, uint32_t, int32_t)
DEFINE_LOOPS(8, int64_t, int64_t)
DEFINE_LOOPS(8u, uint64_t, int64_t)

void __kmpc_for_static_fini(void *, int) {}
void __kmpc_distribute_static_fini(void *, int) {}
void __kmpc_dispatch_deinit(void *, int) {}

// What a team's only thread always does, and never waits for

int __kmpc_single(void *, int) { return 1; }
int __kmpc_master(void *, int) { return 1; }
int __kmpc_masked(void *, int, int thread) { return thread == 0; }
void __kmpc_end_single(void *, int) {}
void __kmpc_end_master(void *, int) {}
void __kmpc_end_masked(void *, int) {}
void __kmpc_copyprivate(void *, int, size_t, void *, void *, int) {}
void __kmpc_ordered(void *, int) {}
void __kmpc_end_ordered(void *, int) {}
void __kmpc_barrier(void *, int) {}
void __kmpc_barrier_simple_spmd(void *, int) {}
void __kmpc_syncwarp(uint64_t) {}
uint64_t __kmpc_warp_active_thread_mask(void) { return 1; }
int __kmpc_get_hardware_thread_id_in_block(void) { return 0; }
int __kmpc_get_hardware_num_threads_in_block(void) { return 1; }
void __kmpc_push_proc_bind(void *, int, int) {}
void __kmpc_flush(void *) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

// Tasks run when they are made, which keeps every dependence

typedef struct Task {
  void *shared;
  int (*run)(int thread, struct Task *);
} Task;

Task *__kmpc_omp_task_alloc(void *, int, int, size_t task_bytes, size_t shared_bytes, int (*run)(int, Task *)) {
  size_t offset = (task_bytes + 15) / 16 * 16;
  Task *task = malloc(offset + shared_bytes);
  *task = (Task){(char *)task + offset, run};
  return task;
}

int __kmpc_omp_task(void *, int, Task *task) {
  task->run(0, task);
  free(task);
  return 0;
}

int __kmpc_omp_task_with_deps(void *, int, Task *task, int, void *, int, void *) {
  return __kmpc_omp_task(NULL, 0, task);
}
void __kmpc_omp_task_begin_if0(void *, int, Task *) {}
void __kmpc_omp_task_complete_if0(void *, int, Task *task) { free(task); }
int __kmpc_omp_taskwait(void *, int) { return 0; }
void __kmpc_omp_taskwait_deps_51(void *, int, int, void *, int, void *, int) {}
void __kmpc_taskgroup(void *, int) {}
void __kmpc_end_taskgroup(void *, int) {}

// The C and C++ libraries, beyond what the emulator gives every kernel

void *omp_alloc(size_t size, uintptr_t) { return malloc(size); }
void omp_free(void *memory, uintptr_t) { free(memory); }
void *__kmpc_alloc_shared(size_t size) { return malloc(size); }
void __kmpc_free_shared(void *memory, size_t) { free(memory); }
void *_Znwm(size_t size) { return malloc(size); }    // new
void *_Znam(size_t size) { return malloc(size); }    // new[]
void _ZdlPvm(void *memory, size_t) { free(memory); } // delete
void _ZdaPv(void *memory) { free(memory); }          // delete[]
int abs(int value) { return value < 0 ? -value : value; }
long labs(long value) { return value < 0 ? -value : value; }
void abort(void) { __builtin_trap(); }

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  __assertfail(condition, file, line, function, 1);
}
