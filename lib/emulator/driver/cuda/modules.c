// The calls that load programs, and ask about their kernels and globals.
#include "modules.h"
#include "../print.h"
#include <string.h>

// The package translates PTX before it comes here. PTX from elsewhere loads as a program without kernels, so that
// LLVM's own handling of it can be tested.
static const Manifest ptx_manifest;
static Module ptx_module = {.manifest = &ptx_manifest};

EXPORT Status cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count, int *options,
                                 void **values) {
  Context *context;
  TRY(current_context(&context));
  // The options are all for the compiler of PTX.
  REQUIRE(module && image && (option_count == 0 || (options && values)));
  flush_printed(context->device);
  *module = &ptx_module;
  return strstr(image, ".target sm_") ? STATUS_OK : load_module(image, context->device, module);
}

EXPORT Status cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

static Status check_module(CUmodule module) {
  return module ? STATUS_OK : failure(ERROR_INVALID_HANDLE, "the module is null");
}

Status check_function(CUfunction function) {
  return function ? STATUS_OK : failure(ERROR_INVALID_HANDLE, "the function is null");
}

unsigned dynamic_shared_limit(const Function *function) {
  int allowed = function->max_dynamic_shared_bytes, rest = MAX_SHARED_BYTES - (int)function->static_shared_bytes;
  return allowed >= 0 ? allowed : rest > 0 ? rest : 0;
}

EXPORT Status cuModuleUnload(CUmodule module) {
  TRY(check_module(module));
  if (module == &ptx_module)
    return STATUS_OK;
  TRY(require_current(module->device, __func__));
  flush_printed(module->device);
  release_module(module);
  return STATUS_OK;
}

EXPORT Status cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol) {
  TRY(check_module(module));
  REQUIRE(function && symbol);
  *function = find_function(module, symbol);
  return *function ? STATUS_OK : failure(ERROR_NOT_FOUND, "the program has no kernel %s", symbol);
}

EXPORT Status cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *symbol) {
  TRY(check_module(module));
  REQUIRE(symbol && (address || size));
  const Variable *variable = find_global(module, symbol);
  if (!variable)
    return failure(ERROR_NOT_FOUND, "the program has no global variable %s", symbol);
  if (address)
    *address = (CUdeviceptr)variable->address;
  if (size)
    *size = variable->size;
  return STATUS_OK;
}
ALSO_AS_V2(cuModuleGetGlobal);

static int constant_bytes(const Manifest *manifest) {
  int bytes = 0;
  for (unsigned i = 0; i < manifest->variable_count; i++)
    bytes += manifest->variables[i].space == SPACE_CONSTANT ? manifest->variables[i].size : 0;
  return bytes;
}

EXPORT Status cuFuncGetAttribute(int *value, unsigned attribute, CUfunction function) {
  TRY(check_function(function));
  const int values[] = {
      [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = function->kernel->max_threads,
      [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = function->static_shared_bytes,
      [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = constant_bytes(function->module->manifest),
      [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = function->kernel->frame_bytes,
      [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90,
      [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90,
      [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = dynamic_shared_limit(function),
  };
  REQUIRE(value && attribute < sizeof values / sizeof *values);
  *value = values[attribute];
  return STATUS_OK;
}

EXPORT Status cuFuncSetAttribute(CUfunction function, int attribute, int value) {
  TRY(check_function(function));
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (value < 0 || value + function->static_shared_bytes > MAX_OPT_IN_SHARED_BYTES)
    return failure(ERROR_INVALID_VALUE, "%d bytes of dynamic and %u of static shared memory exceed the %d allowed",
                   value, function->static_shared_bytes, MAX_OPT_IN_SHARED_BYTES);
  function->max_dynamic_shared_bytes = value;
  return STATUS_OK;
}

EXPORT Status cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  TRY(check_function(function));
  REQUIRE(offset && index < function->kernel->parameter_count);
  *offset = function->kernel->parameters[index].offset;
  if (size)
    *size = function->kernel->parameters[index].size;
  return STATUS_OK;
}

static bool shared_memory_fits(CUfunction function, size_t dynamic_bytes) {
  return dynamic_bytes <= MAX_OPT_IN_SHARED_BYTES - function->static_shared_bytes;
}

EXPORT Status cuOccupancyMaxPotentialBlockSize(int *groups, int *group_size, CUfunction function,
                                               size_t (*shared_bytes_for)(int), size_t shared_bytes, int limit) {
  TRY(check_function(function));
  TRY(require_current(function->module->device, __func__));
  REQUIRE(groups && group_size && limit >= 0);
  int size = function->kernel->max_threads;
  if (limit > 0 && limit < size)
    size = limit;
  while (size > 0 && !shared_memory_fits(function, shared_bytes_for ? shared_bytes_for(size) : shared_bytes))
    size = (size - 1) / WARP_SIZE * WARP_SIZE;
  *group_size = size;
  *groups = size > 0 ? core_count() : 0;
  return STATUS_OK;
}

unsigned resident_groups_per_core(const Function *function, unsigned group_size, size_t dynamic_shared_bytes) {
  size_t shared_bytes = function->static_shared_bytes + dynamic_shared_bytes;
  unsigned groups = group_size <= function->kernel->max_threads ? MAX_GROUPS_PER_CORE : 0;
  while (groups * group_size > MAX_GROUP_THREADS || groups * shared_bytes > MAX_OPT_IN_SHARED_BYTES)
    groups--;
  return groups;
}

EXPORT Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, CUfunction function, int group_size,
                                                          size_t shared_bytes) {
  TRY(check_function(function));
  TRY(require_current(function->module->device, __func__));
  REQUIRE(groups && group_size > 0);
  // NVIDIA's driver counts none for a kernel that has not opted in to that much.
  bool is_allowed = shared_bytes <= dynamic_shared_limit(function);
  *groups = is_allowed ? resident_groups_per_core(function, group_size, shared_bytes) : 0;
  return STATUS_OK;
}
