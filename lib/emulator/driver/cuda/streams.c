// A stream is a list of operations that one worker at a time runs in order. A stream that is empty, or waits for
// another, has no thread.
#include "streams.h"
#include "../workers.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// NVIDIA's driver blocks a caller that is about this far ahead of the device. The number is not documented, so here
// such a call is only counted.
enum { STREAM_DEPTH = 1024 };

typedef struct Fault {
  struct Fault *next;
  uint64_t position;
  Status code;
  char details[];
} Fault;

typedef struct Wait {
  Operation operation;
  Mark mark;
  Stream *waiter;
  struct Wait *next_parked;
} Wait;

// An operation that its caller runs itself, once the stream has got to it. The stream's worker and the caller each
// arrive at it once, and the second to do so takes it off the stream.
typedef struct {
  Operation operation;
  atomic_bool one_arrived;
} Turn;

struct Stream {
  Job job;
  Context *_Atomic context; // null once destroyed
  pthread_mutex_t lock;
  pthread_cond_t advanced;
  Operation *first, *last;
  // True while the list has an owner: a worker that runs it, a Wait that is parked with another stream, or a Turn's
  // caller.
  bool busy;
  Wait *parked;
  Fault *_Atomic first_fault;
  Fault *last_fault;
  Stream *next_made, *next_spare;
  CUgraph capture;
  _Atomic uint64_t enqueued;
  // What follows is the running worker's, and is kept off the cache lines that enqueueing writes.
  _Alignas(64) _Atomic uint64_t finished;
  // The earliest position that a sleeping thread or a parked stream waits for.
  _Atomic uint64_t wake_at;
  Operation *taken;
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static Stream *made, *spare;
static Stream *default_streams[DEVICE_COUNT];

void wake_all_streams(void) {
  pthread_mutex_lock(&registry_lock);
  for (Stream *stream = made; stream; stream = stream->next_made) {
    pthread_mutex_lock(&stream->lock);
    pthread_cond_broadcast(&stream->advanced);
    pthread_mutex_unlock(&stream->lock);
  }
  pthread_mutex_unlock(&registry_lock);
}

Mark end_of_stream(Stream *stream) { return (Mark){stream, stream->enqueued}; }

bool is_reached(Mark mark) { return !mark.stream || mark.stream->finished >= mark.position || is_exiting(); }

// With the stream's lock held. Asks to be woken at the mark, unless it has been reached.
static bool must_wait_for(Mark mark) {
  if (mark.position < mark.stream->wake_at)
    mark.stream->wake_at = mark.position;
  return !is_reached(mark);
}

static bool poll_mark(const void *mark) { return is_reached(*(const Mark *)mark); }

void wait_until_reached(Mark mark) {
  if (is_reached(mark) || poll_briefly(poll_mark, &mark))
    return;
  pthread_mutex_lock(&mark.stream->lock);
  while (must_wait_for(mark))
    pthread_cond_wait(&mark.stream->advanced, &mark.stream->lock);
  pthread_mutex_unlock(&mark.stream->lock);
}

static void wake_waiters(Stream *stream) {
  pthread_mutex_lock(&stream->lock);
  stream->wake_at = UINT64_MAX;
  for (Wait **link = &stream->parked; *link;) {
    Wait *wait = *link;
    if (must_wait_for(wait->mark)) {
      link = &wait->next_parked;
    } else {
      *link = wait->next_parked;
      post_job(&wait->waiter->job);
    }
  }
  pthread_cond_broadcast(&stream->advanced);
  pthread_mutex_unlock(&stream->lock);
}

// Leaves the waiting stream with the one that it waits for, which will post it again.
static bool park(Wait *wait) {
  if (is_reached(wait->mark))
    return false;
  Stream *other = wait->mark.stream;
  pthread_mutex_lock(&other->lock);
  bool parked = must_wait_for(wait->mark);
  if (parked) {
    wait->next_parked = other->parked;
    other->parked = wait;
  }
  pthread_mutex_unlock(&other->lock);
  return parked;
}

static void record_fault(Stream *stream, Status code) {
  Context *context = stream->context;
  // Tests set this variable to lose the context, as a GPU does. There the package's own checks do not trap.
  if (context && code != ERROR_ASSERT && getenv("LLVM_OFFLOAD_EMULATE_STICKY_FAULTS"))
    context->lasting_fault = code;
  const char *details = failure_details();
  Fault *fault = malloc(sizeof(Fault) + strlen(details) + 1);
  // Carrying on would pass off a failed kernel's output as a result.
  if (!fault)
    abort();
  *fault = (Fault){.position = stream->finished + 1, .code = code};
  strcpy(fault->details, details);
  pthread_mutex_lock(&stream->lock);
  if (stream->first_fault)
    stream->last_fault->next = fault;
  else
    stream->first_fault = fault;
  stream->last_fault = fault;
  pthread_mutex_unlock(&stream->lock);
}

Status peek_fault(Stream *stream) {
  pthread_mutex_lock(&stream->lock);
  Status code = stream->first_fault ? stream->first_fault->code : STATUS_OK;
  pthread_mutex_unlock(&stream->lock);
  return code;
}

Status take_fault(Mark mark) {
  Stream *stream = mark.stream;
  if (!stream || !stream->first_fault || is_exiting())
    return STATUS_OK;
  Fault *first = NULL, *fault;
  size_t others = 0;
  pthread_mutex_lock(&stream->lock);
  while ((fault = stream->first_fault) && fault->position <= mark.position) {
    stream->first_fault = fault->next;
    others += first != NULL;
    if (first)
      free(fault);
    else
      first = fault;
  }
  pthread_mutex_unlock(&stream->lock);
  if (!first)
    return STATUS_OK;
  Status code = others ? failure(first->code, "%s (%zu later on this queue failed too)", first->details, others)
                       : failure(first->code, "%s", first->details);
  free(first);
  return code;
}

static void finish_operation(Stream *stream) {
  Operation *operation = stream->taken;
  stream->taken = operation->next;
  free(operation);
  if (++stream->finished >= stream->wake_at)
    wake_waiters(stream);
}

// Takes the whole list at once, so that a busy stream's worker and its callers seldom meet at the lock.
static bool take_operations(Stream *stream) {
  if (stream->taken)
    return true;
  pthread_mutex_lock(&stream->lock);
  stream->taken = stream->first;
  stream->first = NULL;
  bool busy = stream->busy = stream->taken != NULL;
  pthread_mutex_unlock(&stream->lock);
  return busy;
}

// Both return ERROR_NOT_READY once they have handed the stream to someone else.
static Status run_wait(Operation *wait) { return park((Wait *)wait) ? ERROR_NOT_READY : STATUS_OK; }

static Status run_turn(Operation *turn) {
  return atomic_exchange(&((Turn *)turn)->one_arrived, true) ? STATUS_OK : ERROR_NOT_READY;
}

static void run_stream(Job *job) {
  Stream *stream = (Stream *)job;
  while (!is_exiting() && take_operations(stream)) {
    Status result = stream->taken->run(stream->taken);
    if (result == ERROR_NOT_READY)
      return;
    if (result != STATUS_OK)
      record_fault(stream, result);
    finish_operation(stream);
  }
}

Status new_operation(size_t size, Status (*run)(Operation *), void *result) {
  Operation *operation = malloc(size);
  if (!operation)
    return failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to queue work in");
  *operation = (Operation){.run = run};
  memcpy(result, &operation, sizeof operation);
  return STATUS_OK;
}

// If the stream was idle, the caller now holds it and must see that it runs.
static Mark append(Stream *stream, Operation *operation, bool *was_idle) {
  pthread_mutex_lock(&stream->lock);
  *was_idle = !stream->busy;
  stream->busy = true;
  if (*was_idle) {
    stream->taken = operation;
  } else {
    *(stream->first ? &stream->last->next : &stream->first) = operation;
    stream->last = operation;
  }
  Mark mark = {stream, ++stream->enqueued};
  pthread_mutex_unlock(&stream->lock);
  return mark;
}

Mark enqueue(Stream *stream, Operation *operation) {
  bool was_idle;
  Mark mark = append(stream, operation, &was_idle);
  if (was_idle)
    post_job(&stream->job);
  else if (mark.position > stream->finished + STREAM_DEPTH)
    count(BLOCKING_CALLS, 1);
  return mark;
}

Status enqueue_wait(Stream *stream, Mark mark) {
  if (mark.stream == stream || is_reached(mark))
    return STATUS_OK;
  Wait *wait;
  TRY(new_operation(sizeof *wait, run_wait, &wait));
  wait->mark = mark;
  wait->waiter = stream;
  enqueue(stream, &wait->operation);
  return STATUS_OK;
}

Status run_in_turn(Stream *stream, void (*action)(void *), void *argument) {
  Turn *turn;
  TRY(new_operation(sizeof *turn, run_turn, &turn));
  atomic_init(&turn->one_arrived, false);
  bool was_idle;
  Mark mark = append(stream, &turn->operation, &was_idle);
  wait_until_reached((Mark){stream, mark.position - 1});
  if (is_exiting())
    return STATUS_OK;
  action(argument);
  if (was_idle || atomic_exchange(&turn->one_arrived, true)) {
    finish_operation(stream);
    if (take_operations(stream))
      post_job(&stream->job);
  } else {
    wait_until_reached(mark);
  }
  return STATUS_OK;
}

// With the registry's lock held.
static Status make_stream(Context *context, Stream **result) {
  Stream **link = &spare;
  while (*link && !is_reached(end_of_stream(*link)))
    link = &(*link)->next_spare;
  Stream *stream = *link;
  if (stream) {
    *link = stream->next_spare;
    take_fault(end_of_stream(stream));
  } else {
    stream = aligned_alloc(_Alignof(Stream), sizeof(Stream));
    if (!stream)
      return failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for a stream");
    *stream = (Stream){.job.run = run_stream,
                       .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                       .advanced = PTHREAD_COND_INITIALIZER,
                       .next_made = made,
                       .wake_at = UINT64_MAX};
    made = stream;
  }
  stream->context = context;
  *result = stream;
  return STATUS_OK;
}

Status resolve_capturing_stream(CUstream *stream) {
  if ((uintptr_t)*stream > CU_STREAM_PER_THREAD)
    return (*stream)->context ? STATUS_OK : failure(ERROR_INVALID_HANDLE, "the stream has been destroyed");
  Context *context;
  TRY(current_context(&context));
  Stream **standard = &default_streams[context->device];
  pthread_mutex_lock(&registry_lock);
  Status result = *standard ? STATUS_OK : make_stream(context, standard);
  *stream = *standard;
  pthread_mutex_unlock(&registry_lock);
  return result;
}

Status resolve_stream(CUstream *stream) {
  TRY(resolve_capturing_stream(stream));
  return (*stream)->capture ? failure(ERROR_NOT_SUPPORTED, "the emulator captures only a launch") : STATUS_OK;
}

Context *context_of_stream(Stream *stream) { return stream->context; }

CUgraph *capture_of_stream(Stream *stream) { return &stream->capture; }

// Streams are never freed, and new ones go to the front, so the list can be walked without its lock.
void wait_for_context(const Context *context) {
  pthread_mutex_lock(&registry_lock);
  Stream *newest = made;
  pthread_mutex_unlock(&registry_lock);
  for (Stream *stream = newest; stream; stream = stream->next_made)
    if (stream->context == context)
      wait_until_reached(end_of_stream(stream));
}

EXPORT Status cuStreamCreate(CUstream *stream, unsigned flags) {
  Context *context;
  TRY(current_context(&context));
  REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING);
  pthread_mutex_lock(&registry_lock);
  Status result = make_stream(context, stream);
  pthread_mutex_unlock(&registry_lock);
  return result;
}

EXPORT Status cuStreamGetCtx(CUstream stream, CUcontext *context) {
  TRY(resolve_stream(&stream));
  REQUIRE(context);
  *context = stream->context;
  return STATUS_OK;
}

// Returns at once; the work that is queued still runs.
EXPORT Status cuStreamDestroy(CUstream stream) {
  if (!stream || !atomic_exchange(&stream->context, NULL))
    return failure(ERROR_INVALID_HANDLE, "the stream is null or has been destroyed");
  pthread_mutex_lock(&registry_lock);
  stream->next_spare = spare;
  spare = stream;
  pthread_mutex_unlock(&registry_lock);
  return STATUS_OK;
}
ALSO_AS_V2(cuStreamDestroy);
