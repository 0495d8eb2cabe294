// The threads that do the devices' work.
#pragma once
#include "errors.h"

// Something for a worker thread to do. A job is in the queue at most once.
typedef struct Job {
  void (*run)(struct Job *);
  struct Job *next;
} Job;

// The job starts without waiting for any other to end, since any other may be waiting for it.
void post_job(Job *job);
// Takes a job back. False if a worker has already started it.
bool withdraw_job(Job *job);

uint64_t nanoseconds(void);
// Polls for a moment, which is far quicker than sleeping and being woken. Returns whether `ready` came true.
bool poll_briefly(bool (*ready)(const void *), const void *argument);
