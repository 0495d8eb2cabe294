// Start-up, the devices' properties, and their contexts.
#include "contexts.h"
#include "../memory.h"
#include "../print.h"
#include "streams.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_LIMITS                                                                                                 \
  {[CU_LIMIT_STACK_SIZE] = 1 << 10,                                                                                    \
   [CU_LIMIT_PRINTF_FIFO_SIZE] = PRINT_BUFFER_BYTES,                                                                   \
   [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20}

const size_t device_memory_bytes = (size_t)16 << 30;

static Context contexts[DEVICE_COUNT] = {{.device = 0, .limits = DEFAULT_LIMITS},
                                         {.device = 1, .limits = DEFAULT_LIMITS}};
static _Thread_local Context *current;
// The contexts that were current before each cuCtxPushCurrent.
static _Thread_local Context *pushed[16];
static _Thread_local unsigned pushed_count;

EXPORT Status cuInit(unsigned flags) {
  REQUIRE(flags == 0);
  return start_devices(wake_all_streams);
}

static Status check_device(CUdevice device) {
  TRY(check_started());
  if (device < 0 || device >= DEVICE_COUNT)
    return failure(ERROR_INVALID_DEVICE, "there is no device %d; the emulator has %d", device, DEVICE_COUNT);
  return STATUS_OK;
}

Status check_context(CUcontext context) {
  TRY(check_started());
  for (int i = 0; i < DEVICE_COUNT; i++)
    if (context == &contexts[i] && context->retained > 0)
      return STATUS_OK;
  return failure(ERROR_INVALID_CONTEXT, "%p is not a retained context", (void *)context);
}

Status current_context(Context **context) { return check_context(*context = current); }

Status require_current(int device, const char *call) {
  if (current == &contexts[device])
    return STATUS_OK;
  return failure(ERROR_INVALID_CONTEXT, "%s needs device %d's context to be current on this thread", call, device);
}

EXPORT Status cuGetErrorString(Status code, const char **text) {
  return text && (*text = describe_status(code)) ? STATUS_OK : ERROR_INVALID_VALUE;
}

EXPORT Status cuGetErrorName(Status code, const char **name) {
  return name && (*name = status_name(code)) ? STATUS_OK : ERROR_INVALID_VALUE;
}

EXPORT Status cuDriverGetVersion(int *version) {
  REQUIRE(version);
  *version = 12080;
  return STATUS_OK;
}

EXPORT Status cuDeviceGetCount(int *device_count) {
  TRY(check_started());
  REQUIRE(device_count);
  *device_count = DEVICE_COUNT;
  return STATUS_OK;
}

EXPORT Status cuDeviceGet(CUdevice *device, int ordinal) {
  TRY(check_device(ordinal));
  REQUIRE(device);
  *device = ordinal;
  return STATUS_OK;
}

EXPORT Status cuDeviceGetName(char *name, int capacity, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(name && capacity > 0);
  snprintf(name, capacity, "llvm-offload emulator %d", device);
  return STATUS_OK;
}

EXPORT Status cuDeviceGetUuid(char uuid[16], CUdevice device) {
  TRY(check_device(device));
  REQUIRE(uuid);
  memcpy(uuid, "llvm-offload-cpu", 15);
  uuid[15] = (char)('0' + device);
  return STATUS_OK;
}
ALSO_AS_V2(cuDeviceGetUuid);

EXPORT Status cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(bytes);
  *bytes = device_memory_bytes;
  return STATUS_OK;
}
ALSO_AS_V2(cuDeviceTotalMem);

EXPORT Status cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
  enum { MULTIPROCESSOR_COUNT = 16, CONCURRENT_MANAGED_ACCESS = 89, ATTRIBUTE_COUNT = 148 };
  // By CUdevice_attribute. Every other one is a feature that the emulator lacks, and reads 0.
  static const int values[ATTRIBUTE_COUNT] = {
      [1] = MAX_GROUP_THREADS,        // MAX_THREADS_PER_BLOCK
      [2] = MAX_GROUP_THREADS,        // MAX_BLOCK_DIM_X
      [3] = MAX_GROUP_THREADS,        // MAX_BLOCK_DIM_Y
      [4] = MAX_GROUP_DEPTH,          // MAX_BLOCK_DIM_Z
      [5] = MAX_GRID_WIDTH,           // MAX_GRID_DIM_X
      [6] = MAX_GRID_HEIGHT,          // MAX_GRID_DIM_Y
      [7] = MAX_GRID_HEIGHT,          // MAX_GRID_DIM_Z
      [8] = MAX_SHARED_BYTES,         // MAX_SHARED_MEMORY_PER_BLOCK
      [9] = 64 << 10,                 // TOTAL_CONSTANT_MEMORY
      [10] = WARP_SIZE,               // WARP_SIZE
      [11] = INT32_MAX,               // MAX_PITCH
      [12] = 64 << 10,                // MAX_REGISTERS_PER_BLOCK
      [13] = 1000000,                 // CLOCK_RATE in kHz: a kernel's clock counts nanoseconds
      [14] = 512,                     // TEXTURE_ALIGNMENT
      [15] = 1,                       // GPU_OVERLAP
      [19] = 1,                       // CAN_MAP_HOST_MEMORY
      [31] = 1,                       // CONCURRENT_KERNELS
      [36] = 1000000,                 // MEMORY_CLOCK_RATE in kHz
      [37] = 64,                      // GLOBAL_MEMORY_BUS_WIDTH
      [38] = 1 << 20,                 // L2_CACHE_SIZE
      [39] = MAX_GROUP_THREADS,       // MAX_THREADS_PER_MULTIPROCESSOR
      [40] = 2,                       // ASYNC_ENGINE_COUNT
      [41] = 1,                       // UNIFIED_ADDRESSING
      [75] = 9,                       // COMPUTE_CAPABILITY_MAJOR
      [81] = MAX_OPT_IN_SHARED_BYTES, // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
      [83] = 1,                       // MANAGED_MEMORY
      [90] = 1,                       // COMPUTE_PREEMPTION_SUPPORTED
      [95] = 1,                       // COOPERATIVE_LAUNCH
      [97] = MAX_OPT_IN_SHARED_BYTES, // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
      [106] = MAX_GROUPS_PER_CORE,    // MAX_BLOCKS_PER_MULTIPROCESSOR
  };
  TRY(check_device(device));
  REQUIRE(value && attribute > 0 && attribute < ATTRIBUTE_COUNT);
  *value = attribute == MULTIPROCESSOR_COUNT ? (int)core_count() : values[attribute];
  // Tests set this variable to be told what a GPU under WSL2, or a Jetson, tells.
  if (attribute == CONCURRENT_MANAGED_ACCESS)
    *value = !getenv("LLVM_OFFLOAD_EMULATE_NO_CONCURRENT_MANAGED");
  return STATUS_OK;
}

// The devices are not peers, so that neither's kernels may touch the other's memory. Copies between them work.
EXPORT Status cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) {
  TRY(check_device(device));
  TRY(check_device(peer));
  REQUIRE(can_access);
  *can_access = 0;
  return STATUS_OK;
}

EXPORT Status cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  TRY(check_context(current));
  TRY(check_context(peer));
  REQUIRE(flags == 0);
  return failure(ERROR_PEER_ACCESS_UNSUPPORTED, "the emulator's devices are not peers");
}

EXPORT Status cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(context);
  // Tests set this variable to a device whose memory other processes have taken.
  const char *full = getenv("LLVM_OFFLOAD_EMULATE_FULL_DEVICE");
  if (full && atoi(full) == device)
    return failure(ERROR_OUT_OF_MEMORY, "device %d has no room for a context", device);
  *context = &contexts[device];
  contexts[device].retained++;
  return STATUS_OK;
}

EXPORT Status cuDevicePrimaryCtxRelease(CUdevice device) {
  TRY(check_device(device));
  TRY(check_context(&contexts[device]));
  if (--contexts[device].retained > 0)
    return STATUS_OK;
  flush_printed(device);
  if (!is_exiting())
    free_device_memory(device);
  return STATUS_OK;
}
ALSO_AS_V2(cuDevicePrimaryCtxRelease);

EXPORT Status cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  TRY(check_device(device));
  REQUIRE(flags && active);
  *flags = contexts[device].flags;
  *active = contexts[device].retained > 0;
  return STATUS_OK;
}

EXPORT Status cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  TRY(check_device(device));
  REQUIRE(flags <= CU_CTX_FLAGS_MASK && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  contexts[device].flags = flags;
  return STATUS_OK;
}
ALSO_AS_V2(cuDevicePrimaryCtxSetFlags);

EXPORT Status cuCtxSetCurrent(CUcontext context) {
  TRY(context ? check_context(context) : check_started());
  current = context;
  return STATUS_OK;
}

EXPORT Status cuCtxGetCurrent(CUcontext *context) {
  TRY(check_started());
  REQUIRE(context);
  *context = current;
  return STATUS_OK;
}

EXPORT Status cuCtxPushCurrent(CUcontext context) {
  TRY(check_context(context));
  REQUIRE(pushed_count < sizeof pushed / sizeof *pushed);
  pushed[pushed_count++] = current;
  current = context;
  return STATUS_OK;
}
ALSO_AS_V2(cuCtxPushCurrent);

EXPORT Status cuCtxPopCurrent(CUcontext *context) {
  TRY(check_context(current));
  if (context)
    *context = current;
  current = pushed_count > 0 ? pushed[--pushed_count] : NULL;
  return STATUS_OK;
}
ALSO_AS_V2(cuCtxPopCurrent);

EXPORT Status cuCtxGetDevice(CUdevice *device) {
  TRY(check_context(current));
  REQUIRE(device);
  *device = current->device;
  return STATUS_OK;
}

static Status check_limit(unsigned limit) {
  TRY(check_context(current));
  return limit < LIMIT_COUNT ? STATUS_OK : failure(ERROR_UNSUPPORTED_LIMIT, "limit %u", limit);
}

EXPORT Status cuCtxGetLimit(size_t *value, unsigned limit) {
  TRY(check_limit(limit));
  REQUIRE(value);
  *value = current->limits[limit];
  return STATUS_OK;
}

EXPORT Status cuCtxSetLimit(unsigned limit, size_t value) {
  TRY(check_limit(limit));
  current->limits[limit] = value;
  return STATUS_OK;
}
