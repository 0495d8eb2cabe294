#pragma once
#include "contexts.h"

typedef struct Stream Stream;

// A point in a stream's work: reached once `position` operations have finished. It stays valid for ever, because
// a destroyed stream's record is reused, never freed, and goes on counting.
typedef struct {
  Stream *stream;
  uint64_t position;
} Mark;

// The first member of each kind of queued work. It comes from malloc, and the stream frees it.
typedef struct Operation {
  // Runs on a worker. A failure becomes the stream's fault.
  Status (*run)(struct Operation *);
  struct Operation *next;
} Operation;

// Checks a handle, and replaces null and the two special ones with the current device's default stream.
Status resolve_stream(CUstream *stream);
// The same, for the calls that a stream takes while it is being captured.
Status resolve_capturing_stream(CUstream *stream);
Context *context_of_stream(Stream *stream);
// Where the stream keeps the graph that it is being captured into, or null.
CUgraph *capture_of_stream(Stream *stream);

Status new_operation(size_t size, Status (*run)(Operation *), void *result);
Mark enqueue(Stream *stream, Operation *operation);
Status enqueue_wait(Stream *stream, Mark mark);
// Waits for the stream's earlier work, then runs `action` on the calling thread while later work waits.
Status run_in_turn(Stream *stream, void (*action)(void *), void *argument);

Mark end_of_stream(Stream *stream);
bool is_reached(Mark mark);
void wait_until_reached(Mark mark);
// Waits for all the work that the context's streams have now.
void wait_for_context(const Context *context);
// Returns the first fault before a reached mark that nobody has been told of, and forgets all such.
Status take_fault(Mark mark);
// The code of the earliest fault that nobody has taken.
Status peek_fault(Stream *stream);

// Ends every blocking wait, when the process exits.
void wake_all_streams(void);

Status cuStreamSynchronize(CUstream stream);
