// A queue is a ring of packets, which its user writes and the device takes in order. A dispatch packet starts a kernel
// and does not wait for it. A barrier packet holds up the whole ring until its signals are zero, so the ring can fill.
#include "../launch.h"
#include "../print.h"
#include "executables.h"
#include "signals.h"
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Ring ring;
  Signal doorbell;
  Watch barrier;
  bool is_held; // by the barrier
  pthread_mutex_t lock;
  _Atomic uint64_t write_index, read_index;
  // LLVM's plugin aborts the process from this.
  void (*on_error)(HsaStatus, Ring *, void *);
  void *error_data;
  // By slot, the launch of each dispatch packet whose doorbell has been rung.
  Launch *launches[];
} Queue;

typedef struct {
  Job job;
  Queue *queue;
  Launch *launch;
  Signal *completion;
} Dispatch;

#define QUEUE_OF(pointer, member) ((Queue *)((char *)(pointer) - offsetof(Queue, member)))

// The plugin calls every exception a trap and drops its text, so the report is printed first.
static void fail_queue(Queue *queue, Status status) {
  if (is_exiting())
    return;
  fprintf(stderr, "llvm-offload emulator: %s\n", describe_status(status));
  if (queue->on_error)
    queue->on_error(hsa_status(status), &queue->ring, queue->error_data);
}

static void run_dispatch(Job *job) {
  Dispatch dispatch = *(Dispatch *)job;
  free(job);
  uint64_t start = nanoseconds();
  Status status = run_launch(dispatch.launch);
  // Only a program that has no ring of its own, such as an OpenMP library, prints through the driver.
  flush_printed(dispatch.launch->function->module->device);
  bool failed = status != STATUS_OK && !leave_report(dispatch.launch->function->module, status);
  free_launch(dispatch.launch);
  // As on hardware, the signal of a kernel that has faulted is never completed.
  if (failed)
    fail_queue(dispatch.queue, status);
  else
    complete_signal(dispatch.completion, start);
}

// The arguments are read only now, so a block that was reused too early gives wrong results, as on hardware.
static void start_dispatch(Queue *queue, const Packet *packet, Launch *launch) {
  Dispatch *dispatch = malloc(sizeof *dispatch);
  if (!dispatch) {
    fail_queue(queue, failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to run a kernel"));
    return;
  }
  *dispatch = (Dispatch){{.run = run_dispatch}, queue, launch, packet->completion};
  memcpy(launch->arguments, packet->arguments, launch->function->kernel->argument_bytes);
  post_job(&dispatch->job);
}

// Returns false if the barrier must wait. The queue is then resumed when the signal that it lacked is zero.
static bool pass_barrier(Queue *queue, Packet *packet) {
  for (int i = 0; i < BARRIER_DEPENDENCES; i++) {
    Signal *dependence = packet->dependences[i];
    // Once it has been seen at zero, a signal may be used again.
    packet->dependences[i] = NULL;
    if (dependence && watch_signal(dependence, &queue->barrier))
      return false;
  }
  complete_signal(packet->completion, nanoseconds());
  return true;
}

// With the queue's lock held. Nothing here blocks, so whichever thread lets the ring move does the moving.
static void take_packets(Queue *queue) {
  while (!queue->is_held) {
    uint32_t slot = queue->read_index % queue->ring.size;
    Packet *packet = &queue->ring.packets[slot];
    bool is_barrier = (uint8_t)packet->header == PACKET_BARRIER_AND;
    queue->is_held = is_barrier && !pass_barrier(queue, packet);
    if (queue->launches[slot])
      start_dispatch(queue, packet, queue->launches[slot]);
    else if (!is_barrier || queue->is_held)
      return;
    queue->launches[slot] = NULL;
    packet->header = PACKET_INVALID;
    queue->read_index++;
  }
}

static void resume(Job *job) {
  Queue *queue = QUEUE_OF(job, barrier.job);
  pthread_mutex_lock(&queue->lock);
  queue->is_held = false;
  take_packets(queue);
  pthread_mutex_unlock(&queue->lock);
}

// A packet counts the grid in threads, and the static and dynamic shared memory together.
static Status launch_of(const Packet *packet, Launch **launch) {
  unsigned static_bytes = packet->function->static_shared_bytes;
  REQUIRE(packet->shared_bytes >= static_bytes && packet->shared_bytes <= MAX_SHARED_BYTES);
  LaunchSize size = {.dynamic_shared_bytes = packet->shared_bytes - static_bytes};
  for (int axis = 0; axis < 3; axis++) {
    uint32_t threads = packet->thread_counts[axis], group_size = size.group_size[axis] = packet->group_size[axis];
    REQUIRE(threads > 0 && group_size > 0 && threads % group_size == 0);
    size.groups[axis] = threads / group_size;
  }
  return new_launch(packet->function, size, launch);
}

static void ring_doorbell(Signal *doorbell, uint64_t index) {
  Queue *queue = QUEUE_OF(doorbell, doorbell);
  uint32_t slot = index % queue->ring.size;
  const Packet *packet = &queue->ring.packets[slot];
  pthread_mutex_lock(&queue->lock);
  Status status = (uint8_t)packet->header == PACKET_DISPATCH ? launch_of(packet, &queue->launches[slot]) : STATUS_OK;
  take_packets(queue);
  pthread_mutex_unlock(&queue->lock);
  if (status != STATUS_OK)
    fail_queue(queue, status);
}

// The last two sizes, of private and shared memory, are only hints.
EXPORT HsaStatus hsa_queue_create(const Agent *agent, uint32_t size, uint32_t type,
                                  void (*on_error)(HsaStatus, Ring *, void *), void *data, uint32_t private_bytes,
                                  uint32_t shared_bytes, Ring **ring) {
  (void)private_bytes, (void)shared_bytes;
  enum { TAKES_DISPATCHES = 1 };
  HSA_REQUIRE(agent && agent->device != HOST && ring && __builtin_popcount(size) == 1 && size <= LARGEST_QUEUE);
  size = size < SMALLEST_QUEUE ? SMALLEST_QUEUE : size;
  Queue *queue = calloc(1, sizeof(Queue) + size * (sizeof(Launch *) + sizeof(Packet)));
  if (!queue)
    return hsa_status(failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for a queue"));
  *queue = (Queue){
      .ring = {type, TAKES_DISPATCHES, (Packet *)&queue->launches[size], &queue->doorbell, size, 0, (uintptr_t)queue},
      .doorbell.ring = ring_doorbell,
      .barrier.job.run = resume,
      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
      .on_error = on_error,
      .error_data = data,
  };
  *ring = &queue->ring;
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_queue_destroy(Ring *ring) {
  HSA_REQUIRE(ring);
  Queue *queue = (Queue *)ring;
  pthread_mutex_lock(&queue->lock);
  bool may_be_in_use = queue->is_held || is_exiting();
  pthread_mutex_unlock(&queue->lock);
  if (!may_be_in_use)
    free(queue);
  return HSA_STATUS_SUCCESS;
}

EXPORT uint64_t hsa_queue_add_write_index_relaxed(Ring *ring, uint64_t packet_count) {
  Queue *queue = (Queue *)ring;
  uint64_t index = atomic_fetch_add(&queue->write_index, packet_count);
  count(BLOCKING_CALLS, index - queue->read_index >= ring->size);
  return index;
}

// The plugin spins on this while the ring is full, and here the device needs the same cores.
EXPORT uint64_t hsa_queue_load_read_index_scacquire(Ring *ring) {
  Queue *queue = (Queue *)ring;
  if (queue->write_index - queue->read_index > ring->size)
    sched_yield();
  return queue->read_index;
}

// Every packet's times are kept anyway.
EXPORT HsaStatus hsa_amd_profiling_set_profiler_enabled(Ring *ring) {
  HSA_REQUIRE(ring);
  return HSA_STATUS_SUCCESS;
}
