// The calls that queue a launch.
#include "../print.h"
#include "capture.h"
#include "modules.h"
#include "streams.h"
#include <string.h>

typedef struct {
  Operation operation;
  Launch *launch;
} QueuedLaunch;

static Status run_queued_launch(Operation *operation) {
  Launch *launch = ((QueuedLaunch *)operation)->launch;
  Status status = run_launch(launch);
  free_launch(launch);
  return status;
}

static Status check_size(const CUlaunchConfig *config, const Function *function) {
  const unsigned *groups = config->size.groups;
  if (groups[0] - 1 >= MAX_GRID_WIDTH || groups[1] - 1 >= MAX_GRID_HEIGHT || groups[2] - 1 >= MAX_GRID_HEIGHT)
    return failure(ERROR_INVALID_VALUE, "a grid of %u x %u x %u groups is empty or exceeds %d x %d x %d", groups[0],
                   groups[1], groups[2], MAX_GRID_WIDTH, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT);
  if (config->size.group_size[2] > MAX_GROUP_DEPTH)
    return failure(ERROR_INVALID_VALUE, "a group's depth of %u exceeds %d", config->size.group_size[2],
                   MAX_GROUP_DEPTH);
  if (config->size.dynamic_shared_bytes > dynamic_shared_limit(function))
    return failure(ERROR_INVALID_VALUE, "%u bytes of dynamic shared memory exceed the %u left beside %u static",
                   config->size.dynamic_shared_bytes, dynamic_shared_limit(function), function->static_shared_bytes);
  return STATUS_OK;
}

static Status read_attributes(const CUlaunchConfig *config, bool *cooperative) {
  for (unsigned i = 0; i < config->attribute_count; i++) {
    const CUlaunchAttribute *attribute = &config->attributes[i];
    REQUIRE(attribute->id == CU_LAUNCH_ATTRIBUTE_IGNORE || attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    *cooperative |= attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute->value.cooperative;
  }
  return STATUS_OK;
}

static Status check_resident(LaunchSize size, const Function *function) {
  unsigned threads = size.group_size[0] * size.group_size[1] * size.group_size[2];
  unsigned most = core_count() * resident_groups_per_core(function, threads, size.dynamic_shared_bytes);
  if ((uint64_t)size.groups[0] * size.groups[1] * size.groups[2] > most)
    return failure(ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "only %u such groups can run at once", most);
  return STATUS_OK;
}

// The arguments come as one pointer each, or in `extra` as one packed buffer.
static Status copy_arguments(char *block, const Kernel *kernel, void **pointers, void **extra) {
  const void *buffer = NULL;
  size_t buffer_bytes = 0;
  REQUIRE(!(pointers && extra));
  for (; extra && extra[0] != (void *)CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == (void *)CU_LAUNCH_PARAM_BUFFER_POINTER)
      buffer = extra[1];
    else if (extra[0] == (void *)CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
      buffer_bytes = *(size_t *)extra[1];
    else
      return failure(ERROR_INVALID_VALUE, "%p is no launch option", extra[0]);
  }
  if (pointers) {
    for (unsigned i = 0; i < kernel->parameter_count; i++) {
      REQUIRE(pointers[i]);
      memcpy(block + kernel->parameters[i].offset, pointers[i], kernel->parameters[i].size);
    }
  } else if (kernel->argument_bytes > 0) {
    if (!buffer || buffer_bytes < kernel->argument_bytes)
      return failure(ERROR_INVALID_VALUE, "kernel %s takes %u bytes of arguments, and got %zu", kernel->name,
                     kernel->argument_bytes, buffer ? buffer_bytes : 0);
    memcpy(block, buffer, kernel->argument_bytes);
  }
  return STATUS_OK;
}

static Status enqueue_launch(Launch *launch, CUstream stream, void **pointers, void **extra) {
  TRY(copy_arguments(launch->arguments, launch->function->kernel, pointers, extra));
  QueuedLaunch *queued;
  TRY(new_operation(sizeof *queued, run_queued_launch, &queued));
  queued->launch = launch;
  enqueue(stream, &queued->operation);
  return STATUS_OK;
}

EXPORT Status cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **pointers, void **extra) {
  REQUIRE(config && (config->attribute_count == 0 || config->attributes));
  CUstream stream = config->stream;
  TRY(resolve_capturing_stream(&stream));
  TRY(check_function(function));
  int device = context_of_stream(stream)->device;
  if (device != function->module->device)
    return failure(ERROR_INVALID_HANDLE, "kernel %s was loaded on device %d, and the stream is device %d's",
                   function->kernel->name, function->module->device, device);
  TRY(require_current(device, __func__));
  TRY(check_size(config, function));
  bool cooperative = false;
  TRY(read_attributes(config, &cooperative));
  if (cooperative)
    TRY(check_resident(config->size, function));
  if (*capture_of_stream(stream))
    return capture_launch(*capture_of_stream(stream), function, config->size);
  flush_printed(device);
  Launch *launch;
  TRY(new_launch(function, config->size, &launch));
  launch->cooperative = cooperative;
  Status status = enqueue_launch(launch, stream, pointers, extra);
  if (status != STATUS_OK)
    free_launch(launch);
  return status;
}

EXPORT Status cuLaunchKernel(CUfunction function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                             unsigned size_x, unsigned size_y, unsigned size_z, unsigned shared_bytes, CUstream stream,
                             void **pointers, void **extra) {
  CUlaunchConfig config = {{{groups_x, groups_y, groups_z}, {size_x, size_y, size_z}, shared_bytes}, stream, NULL, 0};
  return cuLaunchKernelEx(&config, function, pointers, extra);
}

EXPORT Status cuLaunchCooperativeKernel(CUfunction function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                                        unsigned size_x, unsigned size_y, unsigned size_z, unsigned shared_bytes,
                                        CUstream stream, void **pointers) {
  CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
  LaunchSize size = {{groups_x, groups_y, groups_z}, {size_x, size_y, size_z}, shared_bytes};
  return cuLaunchKernelEx(&(CUlaunchConfig){size, stream, &attribute, 1}, function, pointers, NULL);
}
