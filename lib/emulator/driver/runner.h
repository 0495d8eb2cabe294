#pragma once
#include "faults.h"
#include "launch.h"

// What one worker needs to run groups, one at a time. It is kept from launch to launch.
typedef struct {
  Grid *grid;
  const Manifest *manifest;
  Group *group;
  size_t group_bytes;
  Allocation *shared, *frames;
  size_t shared_bytes;
  // Null unless the image was built for checking.
  struct Checker *checker;
  // Threads run singly, so that Threads.current is right even for a kernel that does not set it.
  bool singly;
  Threads threads;
} Runner;

// Runs groups of the grid on this worker until none is left or one has failed.
void run_groups(Grid *grid);
Runner *current_runner(void);
// Runs all threads of runner->group to their end.
void run_group(Runner *runner);
// Gives the lanes of a warp, all suspended at the same kind of site, their results. `first` is its first thread.
void exchange_in_warp(Threads *threads, unsigned first, uint32_t lanes, SiteKind kind);

#define EACH_LANE(lane, lanes)                                                                                         \
  for (uint32_t lane##s_left = (lanes), lane; lane##s_left && (lane = __builtin_ctz(lane##s_left), true);              \
       lane##s_left &= lane##s_left - 1)

static inline bool is_reachable_from(const Allocation *allocation, int device) {
  MemoryKind kind = allocation->kind;
  return allocation->device == device || kind == MEMORY_MANAGED || kind == MEMORY_PINNED || kind == MEMORY_SCRATCH;
}

static inline size_t shared_size_of(const Runner *runner, const Variable *variable) {
  return variable->space == SPACE_SHARED ? variable->size : runner->grid->dynamic_shared_bytes;
}
