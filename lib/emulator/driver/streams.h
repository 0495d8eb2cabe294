#pragma once
#include "devices.h"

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
  CUresult (*run)(struct Operation *);
  struct Operation *next;
} Operation;

// Checks a handle, and replaces null with the current device's default stream.
CUresult resolve_stream(CUstream *stream);
Device *device_of_stream(Stream *stream);

CUresult new_operation(size_t size, CUresult (*run)(Operation *), void *result);
Mark enqueue(Stream *stream, Operation *operation);
CUresult enqueue_wait(Stream *stream, Mark mark);
// Waits for the stream's earlier work, then runs `action` on the calling thread while later work waits.
CUresult run_in_turn(Stream *stream, void (*action)(void *), void *argument);

Mark end_of_stream(Stream *stream);
bool is_reached(Mark mark);
void wait_until_reached(Mark mark);
// Returns the first fault before a reached mark that nobody has been told of, and forgets all such.
CUresult take_fault(Mark mark);
// The code of the earliest fault that nobody has taken.
CUresult peek_fault(Stream *stream);

// Once the process is exiting no more work starts and no wait blocks, for the libraries' destructors wait.
void watch_for_exit(void);
bool is_exiting(void);
