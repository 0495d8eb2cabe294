#pragma once
#include "faults.h"
#include "launch.h"
#include <string.h>

enum { NAMED_BARRIER_COUNT = 16 };

// A barrier for some of a group's warps, until enough have come. It has a bit for each warp that waits at it.
typedef struct {
  uint32_t arrived_threads, waiting, votes;
} NamedBarrier;

// What one worker needs to run groups, one at a time. It is kept from launch to launch.
typedef struct {
  Grid *grid;
  const Manifest *manifest;
  Group *group;
  size_t group_bytes;
  // The kernel's code, or its private code.
  const Code *code;
  // `frames` holds the values that suspended threads keep. Local arrays lie apart, so that overrunning one cannot
  // change a loop's counter: in `arrays` if the kernel suspends its threads, and otherwise on the stack `locals`.
  Allocation *shared, *frames, *arrays, *locals;
  char *locals_top;
  const Allocation *accumulated[MAX_ACCUMULATORS];
  Allocation *private_copies[MAX_ACCUMULATORS];
  size_t shared_bytes;
  // Null unless the image was built for checking.
  struct Checker *checker;
  // Threads run singly, so that Threads.current is right even for a kernel that does not set it.
  bool singly;
  // Whether the code that is running has effects, and whether any that the group has run had.
  bool has_effects, had_effects;
  NamedBarrier named_barriers[NAMED_BARRIER_COUNT];
  // How many turns some lanes have waited for the rest of their warp to leave a loop, while none has left one.
  unsigned stalled_turns;
  // For each thread; null until the group starts an asynchronous copy.
  struct CopyQueue *copy_queues;
  Threads threads;
} Runner;

// Runs groups of the grid on this worker until none is left or one has failed.
void run_groups(Grid *grid);
// The runner of the calling worker.
Runner *current_runner(void);
// Makes sure that `*scratch` has this size at least. Returns false if memory has run out.
bool reserve_scratch(Allocation **scratch, size_t size);
// Returns true if the runner is ready to run the kernel's private code, and must merge its copies afterwards.
bool make_private_copies(Runner *runner);
void merge_private_copies(Runner *runner);
// Runs all threads of runner->group to their end.
void run_group(Runner *runner);
// Gives the lanes of a warp, all suspended at the same kind of site, their results. `first` is its first thread.
void exchange_in_warp(Threads *threads, unsigned first, uint32_t lanes, SiteKind kind);
// The same for a SITE_MATRIX.
void run_matrix_operation(Runner *runner, unsigned first, uint32_t lanes);
// Under the checker, fails the launch unless wmma may use this address and stride.
void check_matrix_address(uintptr_t address, uint32_t stride_bytes, uint32_t fragment_bytes, const Site *site);
// For cp.async. The sites are those of the read and the write. Waiting leaves the latest committed batches alone.
void start_copy(char *destination, const char *source, uint32_t read_size, uint32_t size, const Site sites[2]);
void commit_copies(void);
void wait_for_copies(uint32_t batches_left);
// Forgets the copies that a group has not waited for.
void drop_copies(Runner *runner);
// The lane whose value a shuffle gives to this thread.
unsigned shuffle_source(const Threads *threads, unsigned thread, SiteKind kind);
// Leaves the kernel if another group has failed or the process is exiting.
void stop_if_abandoned(const Runner *runner);

// Narrower integers are passed with their signs extended, which keeps their order as unsigned numbers too.
static inline uint64_t combine(Combination combination, int64_t a, int64_t b) {
  switch (combination) {
  case COMBINE_ADD:
    return (uint64_t)a + b;
  case COMBINE_MIN:
    return a < b ? a : b;
  case COMBINE_MAX:
    return a > b ? a : b;
  case COMBINE_UMIN:
    return (uint64_t)a < (uint64_t)b ? a : b;
  case COMBINE_UMAX:
    return (uint64_t)a > (uint64_t)b ? a : b;
  case COMBINE_AND:
    return a & b;
  case COMBINE_OR:
    return a | b;
  default:
    return a ^ b;
  }
}

static inline bool is_shuffle(SiteKind kind) { return kind >= SITE_SHUFFLE_INDEX && kind <= SITE_SHUFFLE_XOR; }

// Loops over the set bits of a mask, from the lowest.
#define EACH_LANE(lane, lanes)                                                                                         \
  for (uint32_t lane##s_left = (lanes), lane; lane##s_left && (lane = __builtin_ctz(lane##s_left), true);              \
       lane##s_left &= lane##s_left - 1)

static inline bool is_reachable_from(const Allocation *allocation, int device) {
  MemoryKind kind = allocation->kind;
  return allocation->device == device || kind == MEMORY_MANAGED || kind == MEMORY_PINNED || kind == MEMORY_SCRATCH;
}

static inline bool is_shared(const Runner *runner, uintptr_t address) {
  return runner->shared_bytes > 0 && range_holds(runner->shared->start, runner->shared_bytes, address, 1);
}

// Whether the address is that of a variable of a thread's own.
static inline bool is_local(const Runner *runner, uintptr_t address) {
  const Allocation *arrays = runner->arrays, *locals = runner->locals;
  return range_holds(locals->start, locals->size, address, 1) ||
         (arrays && range_holds(arrays->start, arrays->size, address, 1)) || on_worker_stack(address);
}

// For an OpenMP region that maps a[k:n], libomptarget passes the address that a[0] would have, which may be anywhere.
static inline bool has_displaced_pointers(const Kernel *kernel) {
  static const char prefix[] = "__omp_offloading_";
  return strncmp(kernel->symbol, prefix, sizeof prefix - 1) == 0;
}

static inline size_t shared_size_of(const Runner *runner, const Variable *variable) {
  return variable->space == SPACE_SHARED ? variable->size : runner->grid->dynamic_shared_bytes;
}
