// A module is an image that has been loaded on a device, and a function is one of its kernels.
#pragma once
#include "abi.h"
#include "arena.h"

typedef struct Function {
  struct Module *module;
  const Kernel *kernel;
  unsigned static_shared_bytes;
  // What the CUDA face has been asked to allow, or -1 before that.
  atomic_int max_dynamic_shared_bytes;
} Function;

typedef struct Module {
  // The handle, and each launch that has not finished.
  atomic_uint references;
  int device;
  Allocation *memory;
  const Manifest *manifest;
  Function functions[];
} Module;

Status load_module(const void *image, int device, Module **module);
void release_module(Module *module);
// These give null for a symbol that the module lacks.
Function *find_function(Module *module, const char *symbol);
const Variable *find_global(const Module *module, const char *symbol);
