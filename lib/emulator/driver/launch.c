// Checks and queues a launch, and shares its groups among the cores when its turn comes.
#include "launch.h"
#include "errors.h"
#include "runner.h"
#include "workers.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOCAL_BYTES = 512 << 10 };

typedef struct {
  Operation operation;
  Function *function;
  uint32_t groups[3], group_size[3], dynamic_shared_bytes;
  _Alignas(16) char arguments[];
} Launch;

typedef struct {
  Grid grid;
  pthread_mutex_t lock;
  pthread_cond_t finished;
  atomic_uint helping;
} Crew;

typedef struct {
  Job job;
  Crew *crew;
} Helper;

static void help(Job *job) {
  Crew *crew = ((Helper *)job)->crew;
  run_groups(&crew->grid);
  pthread_mutex_lock(&crew->lock);
  if (--crew->helping == 0)
    pthread_cond_signal(&crew->finished);
  pthread_mutex_unlock(&crew->lock);
}

static bool has_finished(const void *crew) { return ((const Crew *)crew)->helping == 0; }

static void run_with_helpers(Crew *crew) {
  unsigned helper_count = crew->helping = crew->grid.runner_count - 1;
  Helper helpers[helper_count];
  for (unsigned i = 0; i < helper_count; i++) {
    helpers[i] = (Helper){{.run = help}, crew};
    post_job(&helpers[i].job);
  }
  run_groups(&crew->grid);
  for (unsigned i = 0; i < helper_count; i++)
    crew->helping -= withdraw_job(&helpers[i].job);
  poll_briefly(has_finished, crew);
  pthread_mutex_lock(&crew->lock);
  while (crew->helping > 0)
    pthread_cond_wait(&crew->finished, &crew->lock);
  pthread_mutex_unlock(&crew->lock);
}

// Both devices' memory is in one address space here, so using the other's would work where hardware faults.
static CUresult check_pointers(const Launch *launch) {
  const Kernel *kernel = launch->function->kernel;
  int device = launch->function->module->device;
  for (unsigned i = 0; i < kernel->parameter_count; i++) {
    if (!kernel->parameters[i].is_pointer)
      continue;
    uintptr_t address;
    memcpy(&address, launch->arguments + kernel->parameters[i].offset, sizeof address);
    Allocation *allocation = allocation_near(address);
    if (allocation && allocation->live && !is_reachable_from(allocation, device))
      return failure(CUDA_ERROR_ILLEGAL_ADDRESS, "kernel %s runs on device %d, but argument %u is device %d's memory",
                     kernel->name, device, i, allocation->device);
  }
  return CUDA_SUCCESS;
}

static CUresult run_grid(const Launch *launch) {
  TRY(check_pointers(launch));
  char report[REPORT_BYTES];
  const uint32_t *groups = launch->groups, *size = launch->group_size;
  uint64_t group_count = (uint64_t)groups[0] * groups[1] * groups[2];
  Crew crew = {
      .grid = {.function = launch->function,
               .kernel = launch->function->kernel,
               .arguments = launch->arguments,
               .groups = {groups[0], groups[1], groups[2]},
               .group_size = {size[0], size[1], size[2]},
               .thread_count = size[0] * size[1] * size[2],
               .dynamic_shared_bytes = launch->dynamic_shared_bytes,
               .group_count = group_count,
               .runner_count = group_count < core_count() ? group_count : core_count(),
               .report = report},
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .finished = PTHREAD_COND_INITIALIZER,
  };
  if (crew.grid.runner_count > 1)
    run_with_helpers(&crew);
  else
    run_groups(&crew.grid);
  pthread_mutex_destroy(&crew.lock);
  return crew.grid.result == CUDA_SUCCESS ? CUDA_SUCCESS : failure(crew.grid.result, "%s", report);
}

static CUresult run_launch(Operation *operation) {
  Launch *launch = (Launch *)operation;
  CUresult result = run_grid(launch);
  release_module(launch->function->module);
  return result;
}

static CUresult check_size(const CUlaunchConfig *config, const Function *function) {
  const unsigned *groups = config->groups, *size = config->group_size;
  if (groups[0] - 1 >= MAX_GRID_WIDTH || groups[1] - 1 >= MAX_GRID_HEIGHT || groups[2] - 1 >= MAX_GRID_HEIGHT)
    return failure(CUDA_ERROR_INVALID_VALUE, "a grid of %u x %u x %u groups is empty or exceeds %d x %d x %d",
                   groups[0], groups[1], groups[2], MAX_GRID_WIDTH, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT);
  if (size[0] - 1 >= MAX_GROUP_THREADS || size[1] - 1 >= MAX_GROUP_THREADS || size[2] - 1 >= MAX_GROUP_DEPTH ||
      size[0] * size[1] * size[2] > function->kernel->max_threads)
    return failure(CUDA_ERROR_INVALID_VALUE, "a group of %u x %u x %u is empty, or exceeds %u threads or a depth of %d",
                   size[0], size[1], size[2], function->kernel->max_threads, MAX_GROUP_DEPTH);
  if (config->shared_bytes > function->max_dynamic_shared_bytes)
    return failure(CUDA_ERROR_INVALID_VALUE, "%u bytes of dynamic shared memory exceed the %u left beside %u static",
                   config->shared_bytes, function->max_dynamic_shared_bytes, function->static_shared_bytes);
  if (function->kernel->frame_bytes > MAX_LOCAL_BYTES)
    return failure(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                   "kernel %s needs %u bytes of local memory for each thread, and a GPU allows %d",
                   function->kernel->name, function->kernel->frame_bytes, MAX_LOCAL_BYTES);
  for (unsigned i = 0; i < config->attribute_count; i++) {
    const CUlaunchAttribute *attribute = &config->attributes[i];
    REQUIRE(attribute->id == CU_LAUNCH_ATTRIBUTE_IGNORE || attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    bool cooperative = attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute->value.cooperative;
    if (cooperative && (uint64_t)groups[0] * groups[1] * groups[2] > core_count())
      return failure(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "only %u groups can run at once", core_count());
  }
  return CUDA_SUCCESS;
}

// The arguments come as one pointer each, or in `extra` as one packed buffer.
static CUresult copy_arguments(char *block, const Kernel *kernel, void **pointers, void **extra) {
  const void *buffer = NULL;
  size_t buffer_bytes = 0;
  REQUIRE(!(pointers && extra));
  for (; extra && extra[0] != (void *)CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == (void *)CU_LAUNCH_PARAM_BUFFER_POINTER)
      buffer = extra[1];
    else if (extra[0] == (void *)CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
      buffer_bytes = *(size_t *)extra[1];
    else
      return failure(CUDA_ERROR_INVALID_VALUE, "%p is no launch option", extra[0]);
  }
  if (pointers) {
    for (unsigned i = 0; i < kernel->parameter_count; i++) {
      REQUIRE(pointers[i]);
      memcpy(block + kernel->parameters[i].offset, pointers[i], kernel->parameters[i].size);
    }
  } else if (kernel->argument_bytes > 0) {
    if (!buffer || buffer_bytes < kernel->argument_bytes)
      return failure(CUDA_ERROR_INVALID_VALUE, "kernel %s takes %u bytes of arguments, and got %zu", kernel->name,
                     kernel->argument_bytes, buffer ? buffer_bytes : 0);
    memcpy(block, buffer, kernel->argument_bytes);
  }
  return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **pointers, void **extra) {
  REQUIRE(config && (config->attribute_count == 0 || config->attributes));
  CUstream stream = config->stream;
  TRY(resolve_stream(&stream));
  TRY(check_function(function));
  if (device_of_stream(stream)->ordinal != function->module->device)
    return failure(CUDA_ERROR_INVALID_HANDLE, "kernel %s was loaded on device %d, and the stream is device %d's",
                   function->kernel->name, function->module->device, device_of_stream(stream)->ordinal);
  TRY(check_size(config, function));
  Launch *launch;
  TRY(new_operation(sizeof *launch + function->kernel->argument_bytes, run_launch, &launch));
  CUresult result = copy_arguments(launch->arguments, function->kernel, pointers, extra);
  if (result != CUDA_SUCCESS) {
    free(launch);
    return result;
  }
  launch->function = function;
  memcpy(launch->groups, config->groups, sizeof launch->groups);
  memcpy(launch->group_size, config->group_size, sizeof launch->group_size);
  launch->dynamic_shared_bytes = config->shared_bytes;
  function->module->references++;
  count(LAUNCHES, 1);
  enqueue(stream, &launch->operation);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                               unsigned size_x, unsigned size_y, unsigned size_z, unsigned shared_bytes,
                               CUstream stream, void **pointers, void **extra) {
  CUlaunchConfig config = {{groups_x, groups_y, groups_z}, {size_x, size_y, size_z}, shared_bytes, stream, NULL, 0};
  return cuLaunchKernelEx(&config, function, pointers, extra);
}
