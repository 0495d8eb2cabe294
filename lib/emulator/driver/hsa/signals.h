// A signal is a number that work waits for and changes. HSA orders everything with them.
#pragma once
#include "../workers.h"
#include "api.h"

// A job that starts when a signal has a value.
typedef struct Watch {
  Job job;
  int64_t value;
  struct Watch *next;
} Watch;

struct Signal {
  _Atomic int64_t value;
  Watch *watches;
  // When the packet that it completed began and ended, in nanoseconds.
  uint64_t times[2];
  // A queue's doorbell has this in place of a value. It is called with the index of the packet that was written.
  void (*ring)(Signal *doorbell, uint64_t index);
};

// Returns false if the signal has the watch's value now. Otherwise the watch's job is posted as soon as it does.
bool watch_signal(Signal *signal, Watch *watch);
// Ends the work that the signal, if there is one, stands for.
void complete_signal(Signal *signal, uint64_t start_nanoseconds);
// Ends every blocking wait, when the process exits.
void wake_signal_waiters(void);
