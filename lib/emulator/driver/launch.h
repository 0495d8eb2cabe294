#pragma once
#include "devices.h"
#include "modules.h"

typedef struct {
  uint32_t groups[3], group_size[3], dynamic_shared_bytes;
} LaunchSize;

// Where to write a launch's failure, instead of returning it.
typedef struct {
  char *text;
  size_t size;
} Diversion;

// A launch that waits for its turn. It keeps its module loaded.
typedef struct {
  Function *function;
  LaunchSize size;
  // Its groups all run at once, and may wait for each other.
  bool cooperative;
  Diversion diversion;
  struct Views *views;
  _Alignas(16) char arguments[];
} Launch;

// Checks what every GPU would of the size. Call it on the thread that enqueues, and then fill in the arguments.
Status new_launch(Function *function, LaunchSize size, Launch **launch);
// Runs all of its groups. Call it on a worker.
Status run_launch(const Launch *launch);
void free_launch(Launch *launch);

// A kernel's launch, while it runs.
typedef struct {
  const Function *function;
  const Kernel *kernel;
  const void *arguments;
  uint32_t groups[3], group_size[3], thread_count, dynamic_shared_bytes;
  uint64_t group_count;
  unsigned runner_count;
  void *workspace;
  _Atomic uint64_t next_group;
  // The first runner to fail sets the code and writes the report; the others stop when they see it.
  _Atomic Status result;
  char *report;
  // For the checker; either may be null.
  const struct Views *views;
  struct LaunchChecks *checks;
} Grid;
