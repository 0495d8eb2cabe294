// Checks a launch, and shares its groups among the cores when its turn comes.
#include "launch.h"
#include "checker.h"
#include "memory.h"
#include "workers.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOCAL_BYTES = 512 << 10 };

static _Thread_local Diversion diversion;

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
static Status check_pointers(const Launch *launch) {
  const Kernel *kernel = launch->function->kernel;
  int device = launch->function->module->device;
  for (unsigned i = 0; i < kernel->parameter_count; i++) {
    if (!kernel->parameters[i].is_pointer)
      continue;
    uintptr_t address;
    memcpy(&address, launch->arguments + kernel->parameters[i].offset, sizeof address);
    Allocation *allocation = allocation_near(address);
    if (allocation && allocation->live && !is_reachable_from(allocation, device) && !has_displaced_pointers(kernel))
      return failure(ERROR_ILLEGAL_ADDRESS, "kernel %s runs on device %d, but argument %u is device %d's memory",
                     kernel->name, device, i, allocation->device);
  }
  return STATUS_OK;
}

static Status run_grid(const Launch *launch, void *workspace) {
  TRY(check_pointers(launch));
  char report[REPORT_BYTES];
  const uint32_t *groups = launch->size.groups, *size = launch->size.group_size;
  uint64_t group_count = (uint64_t)groups[0] * groups[1] * groups[2];
  Crew crew = {
      .grid = {.function = launch->function,
               .kernel = launch->function->kernel,
               .arguments = launch->arguments,
               .groups = {groups[0], groups[1], groups[2]},
               .group_size = {size[0], size[1], size[2]},
               .thread_count = size[0] * size[1] * size[2],
               .dynamic_shared_bytes = launch->size.dynamic_shared_bytes,
               .group_count = group_count,
               .runner_count = launch->cooperative || group_count < core_count() ? group_count : core_count(),
               .workspace = workspace,
               .report = report,
               .views = launch->views},
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .finished = PTHREAD_COND_INITIALIZER,
  };
  begin_checking_launch(&crew.grid);
  if (crew.grid.runner_count > 1)
    run_with_helpers(&crew);
  else
    run_groups(&crew.grid);
  end_checking_launch(&crew.grid);
  pthread_mutex_destroy(&crew.lock);
  return crew.grid.result == STATUS_OK ? STATUS_OK : failure(crew.grid.result, "%s", report);
}

// NVIDIA's driver lends such a launch two words: their size, and the counter of its barrier.
static Status run_cooperative_grid(const Launch *launch) {
  const uint32_t words[] = {2 * sizeof(uint32_t), 0};
  void *workspace;
  TRY(allocate_memory(sizeof words, MEMORY_PINNED, 0, &workspace));
  Status status = run_grid(launch, memcpy(workspace, words, sizeof words));
  free_memory(allocation_near((uintptr_t)workspace));
  return status;
}

// libomptarget aborts on any error of a driver's. Until this is called with null, the failure of a kernel that this
// thread launches is written to `text`, and the launch counts as a success.
EXPORT void llvmOffloadDivertFaults(char *text, size_t size) { diversion = (Diversion){text, size}; }

Status run_launch(const Launch *launch) {
  Status status = launch->cooperative ? run_cooperative_grid(launch) : run_grid(launch, NULL);
  if (status == STATUS_OK || !launch->diversion.text)
    return status;
  snprintf(launch->diversion.text, launch->diversion.size, "%s", describe_status(status));
  return STATUS_OK;
}

Status new_launch(Function *function, LaunchSize size, Launch **launch) {
  const Kernel *kernel = function->kernel;
  const uint32_t *extent = size.group_size;
  if (extent[0] - 1 >= MAX_GROUP_THREADS || extent[1] - 1 >= MAX_GROUP_THREADS || extent[2] - 1 >= MAX_GROUP_THREADS ||
      extent[0] * extent[1] * extent[2] > kernel->max_threads)
    return failure(ERROR_INVALID_VALUE, "a group of %u x %u x %u is empty, or exceeds %u threads", extent[0], extent[1],
                   extent[2], kernel->max_threads);
  if (kernel->frame_bytes > MAX_LOCAL_BYTES)
    return failure(ERROR_LAUNCH_OUT_OF_RESOURCES,
                   "kernel %s needs %u bytes of local memory for each thread, and a GPU allows %d", kernel->name,
                   kernel->frame_bytes, MAX_LOCAL_BYTES);
  if (!(*launch = malloc(sizeof(Launch) + kernel->argument_bytes)))
    return failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to queue work in");
  **launch = (Launch){.function = function, .size = size, .diversion = diversion, .views = take_views()};
  function->module->references++;
  count(LAUNCHES, 1);
  return STATUS_OK;
}

void free_launch(Launch *launch) {
  release_module(launch->function->module);
  free(launch->views);
  free(launch);
}
