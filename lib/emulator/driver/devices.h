#pragma once
#include "abi.h"
#include "api.h"
#include <stdatomic.h>

// The limits are those of compute capability 9.0.
enum {
  DEVICE_COUNT = 2,
  WARP_SIZE = 32,
  MAX_GROUP_DEPTH = 64,
  MAX_GRID_WIDTH = INT32_MAX,
  MAX_GRID_HEIGHT = 65535,
  MAX_SHARED_BYTES = 48 << 10,
  MAX_OPT_IN_SHARED_BYTES = 227 << 10,
};
#define DEVICE_MEMORY_BYTES ((size_t)16 << 30)

// A device is also its own primary context, the only kind that the plugin uses.
typedef struct Device {
  int ordinal;
  atomic_int retained;
  atomic_uint flags;
  atomic_size_t limits[LIMIT_COUNT];
} Device;

// In the order of EmulatorCounters in bindings/emulator.ts.
typedef enum {
  BYTES_TO_DEVICE,
  BYTES_TO_HOST,
  BYTES_BETWEEN_DEVICES,
  COPY_CALLS,
  LAUNCHES,
  ALLOCATION_CALLS,
  LIVE_ALLOCATIONS,
  LIVE_BYTES,
  BYTES_WITHIN_HOST,
  COUNTER_COUNT
} Counter;

void count(Counter counter, int64_t change);
CUresult current_device(Device **device);
CUresult check_started(void);
CUresult check_context(CUcontext context);
// How many CPUs the process may use. Each stands for one multiprocessor.
unsigned core_count(void);
