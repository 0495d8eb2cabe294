#include "devices.h"
#include "arena.h"
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static atomic_bool started, exiting;
static void (*_Atomic wake_at_exit)(void);
static unsigned cores;
static _Atomic int64_t counters[COUNTER_COUNT];

void count(Counter counter, int64_t change) {
  atomic_fetch_add_explicit(&counters[counter], change, memory_order_relaxed);
}

// Reads the counters, for bindings/emulator.ts.
EXPORT void llvmOffloadEmulator(double values[COUNTER_COUNT]) {
  for (int i = 0; i < COUNTER_COUNT; i++)
    values[i] = (double)counters[i];
}

unsigned core_count(void) { return cores; }

bool is_exiting(void) { return exiting; }

static void begin_exit(void) {
  exiting = true;
  wake_at_exit();
}

static void start(void) {
  cpu_set_t allowed;
  cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  started = reserve_arena();
}

Status start_devices(void (*wake_waiters)(void)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  if (!started)
    return failure(ERROR_OUT_OF_MEMORY, "the emulator could not reserve address space; raise ulimit -v");
  wake_at_exit = wake_waiters;
  // Exit handlers run newest first, so one for each library that starts puts ours ahead of its destructors.
  atexit(begin_exit);
  return STATUS_OK;
}

Status check_started(void) { return started ? STATUS_OK : failure(ERROR_NOT_INITIALIZED, "the driver is not started"); }
