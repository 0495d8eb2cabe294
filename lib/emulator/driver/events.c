// The calls that order work and wait for it: events, stream queries and host functions.
#include "devices.h"
#include "errors.h"
#include "streams.h"
#include "workers.h"
#include <pthread.h>
#include <stdlib.h>

typedef struct Event {
  pthread_mutex_t lock;
  Device *device;
  Mark mark;
  bool timed;
  // The handle, and each queued stamp.
  unsigned references;
  uint64_t recordings, reached_nanoseconds;
} Event;

typedef struct {
  Operation operation;
  Event *event;
  uint64_t recording;
} Stamp;

typedef struct {
  Operation operation;
  void (*function)(void *);
  void (*callback)(CUstream, CUresult, void *);
  // As the caller named it, and as resolved.
  CUstream stream, running_on;
  void *argument;
} HostCall;

static CUresult query(Mark mark) { return is_reached(mark) ? take_fault(mark) : CUDA_ERROR_NOT_READY; }

static CUresult synchronize(Mark mark) {
  wait_until_reached(mark);
  return take_fault(mark);
}

EXPORT CUresult cuStreamQuery(CUstream stream) {
  TRY(resolve_stream(&stream));
  return query(end_of_stream(stream));
}

EXPORT CUresult cuStreamSynchronize(CUstream stream) {
  TRY(resolve_stream(&stream));
  return synchronize(end_of_stream(stream));
}

static CUresult check_event(CUevent event) {
  return event ? CUDA_SUCCESS : failure(CUDA_ERROR_INVALID_HANDLE, "the event is null");
}

static Mark mark_of(Event *event) {
  pthread_mutex_lock(&event->lock);
  Mark mark = event->mark;
  pthread_mutex_unlock(&event->lock);
  return mark;
}

static void release_and_unlock(Event *event) {
  bool was_last = --event->references == 0;
  pthread_mutex_unlock(&event->lock);
  if (was_last) {
    pthread_mutex_destroy(&event->lock);
    free(event);
  }
}

EXPORT CUresult cuEventCreate(CUevent *event, unsigned flags) {
  Device *device;
  TRY(current_device(&device));
  bool timed = !(flags & CU_EVENT_DISABLE_TIMING);
  REQUIRE(event && flags <= CU_EVENT_ALL_FLAGS && !(timed && flags & CU_EVENT_INTERPROCESS));
  if (!(*event = malloc(sizeof(Event))))
    return failure(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left for an event");
  **event = (Event){.lock = PTHREAD_MUTEX_INITIALIZER, .device = device, .timed = timed, .references = 1};
  return CUDA_SUCCESS;
}

EXPORT CUresult cuEventDestroy(CUevent event) {
  TRY(check_event(event));
  pthread_mutex_lock(&event->lock);
  release_and_unlock(event);
  return CUDA_SUCCESS;
}
ALSO_AS_V2(cuEventDestroy);

static CUresult run_stamp(Operation *operation) {
  Stamp *stamp = (Stamp *)operation;
  pthread_mutex_lock(&stamp->event->lock);
  if (stamp->recording == stamp->event->recordings)
    stamp->event->reached_nanoseconds = nanoseconds();
  release_and_unlock(stamp->event);
  return CUDA_SUCCESS;
}

// Only a timed event queues anything; another just notes where the stream ends. NVIDIA's driver refuses an event
// from another context, but LLVM 23 makes its events in whichever is current.
EXPORT CUresult cuEventRecord(CUevent event, CUstream stream) {
  TRY(check_event(event));
  TRY(resolve_stream(&stream));
  if (device_of_stream(stream) != event->device)
    return failure(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different devices");
  Stamp *stamp = NULL;
  if (event->timed)
    TRY(new_operation(sizeof *stamp, run_stamp, &stamp));
  pthread_mutex_lock(&event->lock);
  if (stamp) {
    stamp->event = event;
    stamp->recording = ++event->recordings;
    event->references++;
  }
  event->mark = stamp ? enqueue(stream, &stamp->operation) : end_of_stream(stream);
  pthread_mutex_unlock(&event->lock);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuEventQuery(CUevent event) {
  TRY(check_event(event));
  return query(mark_of(event));
}

EXPORT CUresult cuEventSynchronize(CUevent event) {
  TRY(check_event(event));
  return synchronize(mark_of(event));
}

static CUresult check_timed(Event *event) {
  TRY(check_event(event));
  if (!event->timed || !mark_of(event).stream)
    return failure(CUDA_ERROR_INVALID_HANDLE, "the event was made without timing, or has not been recorded");
  return CUDA_SUCCESS;
}

static CUresult time_of(Event *event, uint64_t *time) {
  if (!is_reached(mark_of(event)))
    return failure(CUDA_ERROR_NOT_READY, "the event has not completed");
  pthread_mutex_lock(&event->lock);
  *time = event->reached_nanoseconds;
  pthread_mutex_unlock(&event->lock);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  REQUIRE(milliseconds);
  TRY(check_timed(start));
  TRY(check_timed(end));
  uint64_t started, ended;
  TRY(time_of(start, &started));
  TRY(time_of(end, &ended));
  *milliseconds = (float)((int64_t)(ended - started) / 1e6);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  TRY(resolve_stream(&stream));
  TRY(check_event(event));
  REQUIRE(flags == 0);
  return enqueue_wait(stream, mark_of(event));
}

static CUresult run_host_call(Operation *operation) {
  HostCall *call = (HostCall *)operation;
  if (call->function)
    call->function(call->argument);
  else
    call->callback(call->stream, peek_fault(call->running_on), call->argument);
  return CUDA_SUCCESS;
}

static CUresult enqueue_host_call(HostCall model) {
  CUstream stream = model.stream;
  TRY(resolve_stream(&stream));
  HostCall *call;
  TRY(new_operation(sizeof *call, run_host_call, &call));
  model.operation = call->operation;
  model.running_on = stream;
  *call = model;
  enqueue(stream, &call->operation);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument) {
  REQUIRE(function);
  return enqueue_host_call((HostCall){.function = function, .stream = stream, .argument = argument});
}

EXPORT CUresult cuStreamAddCallback(CUstream stream, void (*callback)(CUstream, CUresult, void *), void *argument,
                                    unsigned flags) {
  REQUIRE(callback && flags == 0);
  return enqueue_host_call((HostCall){.callback = callback, .stream = stream, .argument = argument});
}
