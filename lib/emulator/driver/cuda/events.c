// The calls that order work and wait for it: events, stream queries and host functions.
#include "../print.h"
#include "../workers.h"
#include "streams.h"
#include <pthread.h>
#include <stdlib.h>

typedef struct Event {
  pthread_mutex_t lock;
  Context *context;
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
  void (*callback)(CUstream, Status, void *);
  // As the caller named it, and as resolved.
  CUstream stream, running_on;
  int device;
  void *argument;
} HostCall;

static Status query(Mark mark, const Context *context) {
  TRY(is_reached(mark) ? take_fault(mark) : ERROR_NOT_READY);
  Status lasting = context->lasting_fault;
  return lasting == STATUS_OK || is_exiting() ? STATUS_OK : failure(lasting, "an earlier fault has lost the context");
}

// Unlike a query, this prints what the device's kernels have printed.
static Status synchronize(Mark mark, const Context *context) {
  wait_until_reached(mark);
  flush_printed(context->device);
  return query(mark, context);
}

EXPORT Status cuStreamQuery(CUstream stream) {
  TRY(resolve_stream(&stream));
  return query(end_of_stream(stream), context_of_stream(stream));
}

EXPORT Status cuStreamSynchronize(CUstream stream) {
  TRY(resolve_stream(&stream));
  return synchronize(end_of_stream(stream), context_of_stream(stream));
}

// A fault stays with its stream, for whoever waits for that.
EXPORT Status cuCtxSynchronize(void) {
  Context *context;
  TRY(current_context(&context));
  wait_for_context(context);
  return synchronize((Mark){0}, context);
}

static Status check_event(CUevent event) {
  return event ? STATUS_OK : failure(ERROR_INVALID_HANDLE, "the event is null");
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

EXPORT Status cuEventCreate(CUevent *event, unsigned flags) {
  Context *context;
  TRY(current_context(&context));
  bool timed = !(flags & CU_EVENT_DISABLE_TIMING);
  REQUIRE(event && flags <= CU_EVENT_ALL_FLAGS && !(timed && flags & CU_EVENT_INTERPROCESS));
  if (!(*event = malloc(sizeof(Event))))
    return failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for an event");
  **event = (Event){.lock = PTHREAD_MUTEX_INITIALIZER, .context = context, .timed = timed, .references = 1};
  return STATUS_OK;
}

EXPORT Status cuEventDestroy(CUevent event) {
  TRY(check_event(event));
  pthread_mutex_lock(&event->lock);
  release_and_unlock(event);
  return STATUS_OK;
}
ALSO_AS_V2(cuEventDestroy);

static Status run_stamp(Operation *operation) {
  Stamp *stamp = (Stamp *)operation;
  pthread_mutex_lock(&stamp->event->lock);
  if (stamp->recording == stamp->event->recordings)
    stamp->event->reached_nanoseconds = nanoseconds();
  release_and_unlock(stamp->event);
  return STATUS_OK;
}

// Only a timed event queues anything; another just notes where the stream ends. NVIDIA's driver refuses an event
// from another context, but LLVM 23 makes its events in whichever is current.
EXPORT Status cuEventRecord(CUevent event, CUstream stream) {
  TRY(check_event(event));
  TRY(resolve_stream(&stream));
  if (context_of_stream(stream) != event->context)
    return failure(ERROR_INVALID_HANDLE, "the event and the stream belong to different devices");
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
  return STATUS_OK;
}

EXPORT Status cuEventQuery(CUevent event) {
  TRY(check_event(event));
  return query(mark_of(event), event->context);
}

EXPORT Status cuEventSynchronize(CUevent event) {
  TRY(check_event(event));
  return synchronize(mark_of(event), event->context);
}

static Status check_timed(Event *event) {
  TRY(check_event(event));
  if (!event->timed || !mark_of(event).stream)
    return failure(ERROR_INVALID_HANDLE, "the event was made without timing, or has not been recorded");
  return STATUS_OK;
}

static Status time_of(Event *event, uint64_t *time) {
  if (!is_reached(mark_of(event)))
    return failure(ERROR_NOT_READY, "the event has not completed");
  pthread_mutex_lock(&event->lock);
  *time = event->reached_nanoseconds;
  pthread_mutex_unlock(&event->lock);
  return STATUS_OK;
}

EXPORT Status cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  REQUIRE(milliseconds);
  TRY(check_timed(start));
  TRY(check_timed(end));
  uint64_t started, ended;
  TRY(time_of(start, &started));
  TRY(time_of(end, &ended));
  *milliseconds = (float)((int64_t)(ended - started) / 1e6);
  return STATUS_OK;
}
ALSO_AS_V2(cuEventElapsedTime);

EXPORT Status cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  TRY(resolve_stream(&stream));
  TRY(check_event(event));
  REQUIRE(flags == 0);
  return enqueue_wait(stream, mark_of(event));
}

static Status run_host_call(Operation *operation) {
  HostCall *call = (HostCall *)operation;
  flush_printed(call->device);
  if (call->function)
    call->function(call->argument);
  else
    call->callback(call->stream, peek_fault(call->running_on), call->argument);
  return STATUS_OK;
}

static Status enqueue_host_call(HostCall model) {
  CUstream stream = model.stream;
  TRY(resolve_stream(&stream));
  HostCall *call;
  TRY(new_operation(sizeof *call, run_host_call, &call));
  model.operation = call->operation;
  model.running_on = stream;
  model.device = context_of_stream(stream)->device;
  count(HOST_FUNCTIONS, 1);
  *call = model;
  enqueue(stream, &call->operation);
  return STATUS_OK;
}

EXPORT Status cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument) {
  REQUIRE(function);
  return enqueue_host_call((HostCall){.function = function, .stream = stream, .argument = argument});
}

EXPORT Status cuStreamAddCallback(CUstream stream, void (*callback)(CUstream, Status, void *), void *argument,
                                  unsigned flags) {
  REQUIRE(callback && flags == 0);
  return enqueue_host_call((HostCall){.callback = callback, .stream = stream, .argument = argument});
}
