#pragma once
#include "abi.h"
#include "arena.h"

typedef struct Function {
  struct Module *module;
  const Kernel *kernel;
  unsigned static_shared_bytes;
  atomic_uint max_dynamic_shared_bytes;
} Function;

typedef struct Module {
  // The handle, and each launch that has not finished.
  atomic_uint references;
  int device;
  Allocation *memory;
  const Manifest *manifest;
  Function functions[];
} Module;

void release_module(Module *module);
CUresult check_function(CUfunction function);
