#pragma once
#include "../devices.h"
#include "api.h"
#include <stdatomic.h>

// The limits are those of compute capability 9.0.
enum {
  MAX_GROUP_DEPTH = 64,
  MAX_GRID_WIDTH = INT32_MAX,
  MAX_GRID_HEIGHT = 65535,
  MAX_SHARED_BYTES = 48 << 10,
  MAX_OPT_IN_SHARED_BYTES = 227 << 10,
  // Fewer than a GPU's, because each group of a cooperative launch takes a thread.
  MAX_GROUPS_PER_CORE = 8,
};

// A device's primary context, the only kind that the plugin uses.
typedef struct Context {
  int device;
  atomic_int retained;
  atomic_uint flags;
  // A fault that every later query and synchronisation returns. Only tests have one: see record_fault.
  _Atomic Status lasting_fault;
  atomic_size_t limits[LIMIT_COUNT];
} Context;

Status check_context(CUcontext context);
// The calling thread's context.
Status current_context(Context **context);
// Refuses a call about something of `device`'s unless that device's context is the thread's.
Status require_current(int device, const char *call);
