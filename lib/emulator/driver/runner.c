// A worker's part in a launch: lays out shared memory, takes groups from the grid, and catches their faults.
#include "runner.h"
#include "checker.h"
#include "reports.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 64, CHECKED_GAP_BYTES = 1024, LOCALS_BYTES = 3584 << 10, LOCALS_MARGIN_BYTES = 64 << 10 };

static pthread_key_t runner_key;

static void release_scratch(Allocation *scratch) {
  if (scratch)
    arena_free(scratch);
}

static void destroy_runner(void *argument) {
  Runner *runner = argument;
  release_scratch(runner->shared);
  release_scratch(runner->frames);
  release_scratch(runner->arrays);
  release_scratch(runner->locals);
  for (unsigned i = 0; i < MAX_ACCUMULATORS; i++)
    release_scratch(runner->private_copies[i]);
  free(runner->group);
  free(runner);
}

static void make_runner_key(void) { pthread_key_create(&runner_key, destroy_runner); }

Runner *current_runner(void) { return pthread_getspecific(runner_key); }

bool reserve_scratch(Allocation **scratch, size_t size) {
  if (size == 0 || (*scratch && (*scratch)->size >= size))
    return true;
  release_scratch(*scratch);
  return (*scratch = arena_allocate(round_up(size, 64 << 10), MEMORY_SCRATCH, 0)) != NULL;
}

// A vector store that is masked out altogether takes hundreds of cycles while its page is not writable. That is so
// until the page's first write, and again after each fork.
static bool reserve_frames(Runner *runner, size_t size) {
  if (!reserve_scratch(&runner->frames, size))
    return false;
  for (size_t offset = 0; offset < size; offset += 4096)
    runner->frames->start[offset] = 0;
  return true;
}

// Each shared variable starts a cache line, at least.
static size_t placement_of(const Variable *variable) {
  return variable->alignment > SHARED_ALIGNMENT ? variable->alignment : SHARED_ALIGNMENT;
}

// Returns the size of it all. Every dynamic variable names the same memory, which comes last, as on hardware.
static size_t lay_out_shared(Runner *runner, uintptr_t base) {
  const Kernel *kernel = runner->grid->kernel;
  size_t gap = runner->manifest->checked ? CHECKED_GAP_BYTES : 0, offset = gap, dynamic_alignment = 1;
  for (unsigned i = 0; i < kernel->shared_count; i++) {
    size_t alignment = placement_of(&runner->manifest->variables[kernel->shared[i]]);
    dynamic_alignment = alignment > dynamic_alignment ? alignment : dynamic_alignment;
  }
  for (Space space = SPACE_SHARED; space <= SPACE_DYNAMIC_SHARED; space++) {
    for (unsigned i = 0; i < kernel->shared_count; i++) {
      const Variable *variable = &runner->manifest->variables[kernel->shared[i]];
      if (variable->space != space)
        continue;
      offset = round_up(offset, space == SPACE_SHARED ? placement_of(variable) : dynamic_alignment);
      runner->group->shared[kernel->shared[i]] = (char *)(base + offset);
      offset += space == SPACE_SHARED ? variable->size + gap : 0;
    }
  }
  return kernel->shared_count == 0 ? 0 : offset + runner->grid->dynamic_shared_bytes + gap;
}

static bool prepare(Runner *runner, Grid *grid) {
  runner->grid = grid;
  runner->manifest = grid->function->module->manifest;
  runner->singly = false;
  size_t group_bytes = sizeof(Group) + runner->manifest->variable_count * sizeof(char *);
  if (group_bytes > runner->group_bytes) {
    Group *larger = realloc(runner->group, group_bytes);
    if (!larger)
      return false;
    runner->group = larger;
    runner->group_bytes = group_bytes;
  }
  memcpy(runner->group->size, grid->group_size, sizeof grid->group_size);
  memcpy(runner->group->count, grid->groups, sizeof grid->groups);
  runner->group->dynamic_shared_bytes = grid->dynamic_shared_bytes;
  runner->group->workspace = grid->workspace;
  runner->group->core_count = core_count();
  runner->shared_bytes = lay_out_shared(runner, 0);
  size_t array_bytes = grid->kernel->array_bytes, value_bytes = grid->kernel->frame_bytes - array_bytes;
  if (!reserve_scratch(&runner->shared, runner->shared_bytes) || !reserve_scratch(&runner->locals, LOCALS_BYTES) ||
      !reserve_frames(runner, value_bytes * MAX_GROUP_THREADS) ||
      !reserve_scratch(&runner->arrays, array_bytes * MAX_GROUP_THREADS))
    return false;
  runner->group->arrays = runner->arrays ? runner->arrays->start : NULL;
  runner->group->window = runner->shared ? runner->shared->start : NULL;
  if (runner->shared_bytes > 0)
    lay_out_shared(runner, (uintptr_t)runner->shared->start);
  runner->code = make_private_copies(runner) ? &grid->kernel->private_code : &grid->kernel->code;
  return !runner->manifest->checked || start_checker(runner);
}

static void start_group(void *argument) {
  Runner *runner = argument;
  if (runner->shared_bytes > 0)
    memset(runner->shared->start, FRESH_BYTE, runner->shared_bytes);
  // The margin takes a small overrun, which a GPU would not notice either.
  runner->locals_top = runner->locals->start + LOCALS_BYTES - LOCALS_MARGIN_BYTES;
  runner->had_effects = false;
  drop_copies(runner);
  run_group(runner);
}

// Shares shrink towards the end, so that the cores finish together. They are taken in order, so a group may wait
// for an earlier one, and singly from a grid no larger than the machine, so that all of its groups run at once.
static uint64_t take_share(Grid *grid, uint64_t *first) {
  uint64_t share;
  *first = grid->next_group;
  do {
    if (*first >= grid->group_count)
      return 0;
    share = (grid->group_count - *first) / (4 * grid->runner_count) + 1;
  } while (!atomic_compare_exchange_weak(&grid->next_group, first, *first + share));
  return share;
}

static void go_to_group(Runner *runner, uint64_t index) {
  const uint32_t *groups = runner->grid->groups;
  uint32_t *id = runner->group->id;
  id[0] = index % groups[0];
  id[1] = index / groups[0] % groups[1];
  id[2] = index / groups[0] / groups[1];
}

static void run_shares(void *argument) {
  Runner *runner = argument;
  Grid *grid = runner->grid;
  for (uint64_t first, share; (share = take_share(grid, &first)) > 0;)
    for (uint64_t index = first; index < first + share; index++) {
      stop_if_abandoned(runner);
      go_to_group(runner, index);
      start_group(runner);
    }
  if (runner->code == &grid->kernel->private_code)
    merge_private_copies(runner);
}

// Only a bad access has an address to compare, and one vector's accesses may fault in any order.
static bool is_same_place(Ending first, Ending second) {
  enum { VECTOR_SPAN = 4096 };
  return first.signal != SIGSEGV || first.address - second.address + VECTOR_SPAN < 2 * VECTOR_SPAN;
}

// Vectorised code does not know which thread it is at, so the group is run again thread by thread, if so far it
// has had no effects but on memory, whose contents after a fault are undefined anyway. But the second run sees what the
// first one stored, so it speaks for the first only if it ends in the same way.
static void explain_signal(Runner *runner, Ending ending) {
  if (runner->had_effects) {
    report_signal(runner, ending, runner->has_effects ? THREAD_KNOWN : THREAD_UNKNOWN);
    return;
  }
  // A fault beside a private copy means nothing to the user, so the ordinary code finds the one beside the array.
  bool was_private = runner->code != &runner->grid->kernel->code;
  runner->code = &runner->grid->kernel->code;
  runner->singly = true;
  Ending again = run_guarded(start_group, runner);
  if (again.how != ENDED_BY_SIGNAL)
    report_signal(runner, ending, THREAD_UNKNOWN);
  else if (again.signal == ending.signal && (was_private || is_same_place(ending, again)))
    report_signal(runner, again, THREAD_KNOWN);
  else
    report_signal(runner, ending, THREAD_SUSPECTED);
}

void run_groups(Grid *grid) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_runner_key);
  Runner *runner = current_runner();
  if (!runner && (runner = calloc(1, sizeof *runner)))
    pthread_setspecific(runner_key, runner);
  if (!runner || !prepare(runner, grid)) {
    report(grid, ERROR_LAUNCH_OUT_OF_RESOURCES, "kernel %s: the host has no memory left to run it in",
           grid->kernel->name);
    return;
  }
  Ending ending = run_guarded(run_shares, runner);
  if (ending.how == ENDED_BY_SIGNAL)
    explain_signal(runner, ending);
  drop_copies(runner);
  stop_checker(runner);
}
