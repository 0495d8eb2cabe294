#pragma once
#include "modules.h"
#include "streams.h"

// A kernel's launch, while it runs.
typedef struct {
  const Function *function;
  const Kernel *kernel;
  const void *arguments;
  uint32_t groups[3], group_size[3], thread_count, dynamic_shared_bytes;
  uint64_t group_count;
  unsigned runner_count;
  _Atomic uint64_t next_group;
  // The first runner to fail sets the code and writes the report; the others stop when they see it.
  _Atomic CUresult result;
  char *report;
} Grid;
