// What the two faces share of the devices: their number, start-up and exit, and the counters.
#pragma once
#include "abi.h"
#include "errors.h"

enum { DEVICE_COUNT = 2, WARP_SIZE = 32 };

// Each face defines the size of its devices' memory.
extern const size_t device_memory_bytes;

// In the order of COUNTERS and then COSTS in bindings/emulator.ts.
typedef enum {
  BYTES_TO_DEVICE,
  BYTES_TO_HOST,
  BYTES_BETWEEN_DEVICES,
  COPY_CALLS,
  LAUNCHES,
  ALLOCATION_CALLS,
  LIVE_ALLOCATIONS,
  LIVE_BYTES,
  BLOCKING_CALLS,
  HOST_FUNCTIONS,
  LIVE_SIGNALS,
  LIVE_ARGUMENT_BLOCKS,
  COUNTER_COUNT
} Counter;

void count(Counter counter, int64_t change);

// Each of LLVM's libraries calls this through its plugin. At exit, `wake_waiters` must end the face's blocking waits.
Status start_devices(void (*wake_waiters)(void));
Status check_started(void);
// Once the process is exiting no more work starts and no wait blocks, because the libraries' destructors wait.
bool is_exiting(void);
// How many CPUs the process may use. Each stands for one multiprocessor.
unsigned core_count(void);
