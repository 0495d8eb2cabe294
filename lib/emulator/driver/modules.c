// Loaded programs, and what can be asked about their kernels and globals.
#include "modules.h"
#include "devices.h"
#include "errors.h"
#include "loader.h"
#include <stdlib.h>
#include <string.h>

static unsigned static_shared_bytes(const Manifest *manifest, const Kernel *kernel) {
  size_t bytes = 0;
  for (unsigned i = 0; i < kernel->shared_count; i++) {
    const Variable *variable = &manifest->variables[kernel->shared[i]];
    if (variable->space == SPACE_SHARED)
      bytes = round_up(bytes, variable->alignment) + variable->size;
  }
  return bytes;
}

EXPORT CUresult cuModuleLoadDataEx(CUmodule *result, const void *image, unsigned option_count, int *options,
                                   void **values) {
  Device *device;
  TRY(current_device(&device));
  // The options are all for the compiler of PTX.
  REQUIRE(result && image && (option_count == 0 || (options && values)));
  Allocation *memory;
  const Manifest *manifest;
  TRY(load_image(image, device->ordinal, &memory, &manifest));
  Module *module = malloc(sizeof(Module) + manifest->kernel_count * sizeof(Function));
  if (!module) {
    arena_free(memory);
    return failure(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left for a program");
  }
  *module = (Module){1, device->ordinal, memory, manifest};
  for (unsigned i = 0; i < manifest->kernel_count; i++) {
    unsigned shared = static_shared_bytes(manifest, &manifest->kernels[i]);
    unsigned rest = shared < MAX_SHARED_BYTES ? MAX_SHARED_BYTES - shared : 0;
    module->functions[i] = (Function){module, &manifest->kernels[i], shared, rest};
  }
  *result = memory->module = module;
  return CUDA_SUCCESS;
}

void release_module(Module *module) {
  if (--module->references > 0)
    return;
  module->memory->module = NULL;
  arena_free(module->memory);
  free(module);
}

static CUresult check_module(CUmodule module) {
  return module ? CUDA_SUCCESS : failure(CUDA_ERROR_INVALID_HANDLE, "the module is null");
}

CUresult check_function(CUfunction function) {
  return function ? CUDA_SUCCESS : failure(CUDA_ERROR_INVALID_HANDLE, "the function is null");
}

EXPORT CUresult cuModuleUnload(CUmodule module) {
  TRY(check_module(module));
  release_module(module);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol) {
  TRY(check_module(module));
  REQUIRE(function && symbol);
  for (unsigned i = 0; i < module->manifest->kernel_count; i++) {
    if (strcmp(module->manifest->kernels[i].symbol, symbol) == 0) {
      *function = &module->functions[i];
      return CUDA_SUCCESS;
    }
  }
  return failure(CUDA_ERROR_NOT_FOUND, "the program has no kernel %s", symbol);
}

EXPORT CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *symbol) {
  TRY(check_module(module));
  REQUIRE(symbol && (address || size));
  for (unsigned i = 0; i < module->manifest->variable_count; i++) {
    const Variable *variable = &module->manifest->variables[i];
    if (!variable->address || strcmp(variable->symbol, symbol) != 0)
      continue;
    if (address)
      *address = (CUdeviceptr)variable->address;
    if (size)
      *size = variable->size;
    return CUDA_SUCCESS;
  }
  return failure(CUDA_ERROR_NOT_FOUND, "the program has no global variable %s", symbol);
}
ALSO_AS_V2(cuModuleGetGlobal);

static int constant_bytes(const Manifest *manifest) {
  int bytes = 0;
  for (unsigned i = 0; i < manifest->variable_count; i++)
    bytes += manifest->variables[i].space == SPACE_CONSTANT ? manifest->variables[i].size : 0;
  return bytes;
}

EXPORT CUresult cuFuncGetAttribute(int *value, unsigned attribute, CUfunction function) {
  TRY(check_function(function));
  const int values[] = {
      [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = function->kernel->max_threads,
      [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = function->static_shared_bytes,
      [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = constant_bytes(function->module->manifest),
      [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = function->kernel->frame_bytes,
      [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90,
      [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90,
      [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->max_dynamic_shared_bytes,
  };
  REQUIRE(value && attribute < sizeof values / sizeof *values);
  *value = values[attribute];
  return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
  TRY(check_function(function));
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (value < 0 || value + function->static_shared_bytes > MAX_OPT_IN_SHARED_BYTES)
    return failure(CUDA_ERROR_INVALID_VALUE, "%d bytes of dynamic and %u of static shared memory exceed the %d allowed",
                   value, function->static_shared_bytes, MAX_OPT_IN_SHARED_BYTES);
  function->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  TRY(check_function(function));
  REQUIRE(offset && index < function->kernel->parameter_count);
  *offset = function->kernel->parameters[index].offset;
  if (size)
    *size = function->kernel->parameters[index].size;
  return CUDA_SUCCESS;
}

static bool shared_memory_fits(CUfunction function, size_t dynamic_bytes) {
  return dynamic_bytes <= MAX_OPT_IN_SHARED_BYTES - function->static_shared_bytes;
}

EXPORT CUresult cuOccupancyMaxPotentialBlockSize(int *groups, int *group_size, CUfunction function,
                                                 size_t (*shared_bytes_for)(int), size_t shared_bytes, int limit) {
  TRY(check_function(function));
  REQUIRE(groups && group_size && limit >= 0);
  int size = function->kernel->max_threads;
  if (limit > 0 && limit < size)
    size = limit;
  while (size > 0 && !shared_memory_fits(function, shared_bytes_for ? shared_bytes_for(size) : shared_bytes))
    size = (size - 1) / WARP_SIZE * WARP_SIZE;
  *group_size = size;
  *groups = size > 0 ? core_count() : 0;
  return CUDA_SUCCESS;
}

// A core runs one group at a time.
EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, CUfunction function, int group_size,
                                                            size_t shared_bytes) {
  TRY(check_function(function));
  REQUIRE(groups && group_size > 0);
  *groups = (unsigned)group_size <= function->kernel->max_threads && shared_memory_fits(function, shared_bytes);
  return CUDA_SUCCESS;
}
