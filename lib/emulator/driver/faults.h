// Running code that may fault, without ending the process.
#pragma once
#include "errors.h"
#include <setjmp.h>
#include <signal.h>

enum { WORKER_STACK_BYTES = 5 << 20, WORKER_GUARD_BYTES = 1 << 20 };

// How guarded code ended.
typedef struct {
  enum { ENDED_NORMALLY, ENDED_BY_SIGNAL, ENDED_BY_ESCAPE } how;
  int signal;
  // False where the processor does not tell, as for an address outside the 48-bit range on x86.
  bool has_address;
  uintptr_t address;
  bool overflowed_stack;
} Ending;

// One for each worker thread, at the top of its stack.
typedef struct {
  sigjmp_buf recovery;
  volatile sig_atomic_t armed;
  Ending ending;
  stack_t signal_stack, earlier_signal_stack;
} FaultCatcher;

void start_catching_faults(FaultCatcher *catcher);
void stop_catching_faults(FaultCatcher *catcher);

// Runs code that may fault, on a worker thread.
Ending run_guarded(void (*code)(void *), void *argument);
// Leaves the code that run_guarded is running.
_Noreturn void escape(void);
bool on_worker_stack(uintptr_t address);
