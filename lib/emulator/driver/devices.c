// Start-up, the devices' properties, and their contexts.
#include "devices.h"
#include "arena.h"
#include "errors.h"
#include "memory.h"
#include "streams.h"
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static Device devices[DEVICE_COUNT];
static _Thread_local Device *current;
static atomic_bool started;
static unsigned cores;
static _Atomic int64_t counters[COUNTER_COUNT];

void count(Counter counter, int64_t change) {
  atomic_fetch_add_explicit(&counters[counter], change, memory_order_relaxed);
}

// Reads the counters. Its presence also tells this driver from NVIDIA's.
EXPORT void llvmOffloadEmulator(double values[COUNTER_COUNT]) {
  for (int i = 0; i < COUNTER_COUNT; i++)
    values[i] = (double)counters[i];
}

unsigned core_count(void) { return cores; }

static void start(void) {
  cpu_set_t allowed;
  cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (int i = 0; i < DEVICE_COUNT; i++) {
    devices[i].ordinal = i;
    devices[i].limits[CU_LIMIT_STACK_SIZE] = 1 << 10;
    devices[i].limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20;
    devices[i].limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
  }
  started = reserve_arena();
}

EXPORT CUresult cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  REQUIRE(flags == 0);
  pthread_once(&once, start);
  if (!started)
    return failure(CUDA_ERROR_OUT_OF_MEMORY, "the emulator could not reserve address space; raise ulimit -v");
  watch_for_exit();
  return CUDA_SUCCESS;
}

CUresult check_started(void) {
  return started ? CUDA_SUCCESS : failure(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

static CUresult check_device(CUdevice device) {
  TRY(check_started());
  if (device < 0 || device >= DEVICE_COUNT)
    return failure(CUDA_ERROR_INVALID_DEVICE, "there is no device %d; the emulator has %d", device, DEVICE_COUNT);
  return CUDA_SUCCESS;
}

CUresult check_context(CUcontext context) {
  TRY(check_started());
  for (int i = 0; i < DEVICE_COUNT; i++)
    if (context == &devices[i] && context->retained > 0)
      return CUDA_SUCCESS;
  return failure(CUDA_ERROR_INVALID_CONTEXT, "%p is not a retained context", (void *)context);
}

CUresult current_device(Device **device) { return check_context(*device = current); }

EXPORT CUresult cuDriverGetVersion(int *version) {
  REQUIRE(version);
  *version = 12080;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetCount(int *device_count) {
  TRY(check_started());
  REQUIRE(device_count);
  *device_count = DEVICE_COUNT;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  TRY(check_device(ordinal));
  REQUIRE(device);
  *device = ordinal;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(name && capacity > 0);
  snprintf(name, capacity, "llvm-offload emulator %d", device);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetUuid(char uuid[16], CUdevice device) {
  TRY(check_device(device));
  REQUIRE(uuid);
  memcpy(uuid, "llvm-offload-cpu", 15);
  uuid[15] = (char)('0' + device);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(bytes);
  *bytes = DEVICE_MEMORY_BYTES;
  return CUDA_SUCCESS;
}
ALSO_AS_V2(cuDeviceTotalMem);

EXPORT CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
  enum { MULTIPROCESSOR_COUNT = 16, ATTRIBUTE_COUNT = 148 };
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
      [89] = 1,                       // CONCURRENT_MANAGED_ACCESS
      [90] = 1,                       // COMPUTE_PREEMPTION_SUPPORTED
      [95] = 1,                       // COOPERATIVE_LAUNCH
      [97] = MAX_OPT_IN_SHARED_BYTES, // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
      [106] = 1,                      // MAX_BLOCKS_PER_MULTIPROCESSOR
  };
  TRY(check_device(device));
  REQUIRE(value && attribute > 0 && attribute < ATTRIBUTE_COUNT);
  *value = attribute == MULTIPROCESSOR_COUNT ? (int)cores : values[attribute];
  return CUDA_SUCCESS;
}

// The devices are not peers, so that neither's kernels may touch the other's memory. Copies between them work.
EXPORT CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) {
  TRY(check_device(device));
  TRY(check_device(peer));
  REQUIRE(can_access);
  *can_access = 0;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  TRY(check_context(current));
  TRY(check_context(peer));
  REQUIRE(flags == 0);
  return failure(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "the emulator's devices are not peers");
}

EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  TRY(check_device(device));
  REQUIRE(context);
  *context = &devices[device];
  devices[device].retained++;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  TRY(check_device(device));
  TRY(check_context(&devices[device]));
  if (--devices[device].retained == 0 && !is_exiting())
    free_device_memory(device);
  return CUDA_SUCCESS;
}
ALSO_AS_V2(cuDevicePrimaryCtxRelease);

EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  TRY(check_device(device));
  REQUIRE(flags && active);
  *flags = devices[device].flags;
  *active = devices[device].retained > 0;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  TRY(check_device(device));
  REQUIRE(flags <= CU_CTX_FLAGS_MASK && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  devices[device].flags = flags;
  return CUDA_SUCCESS;
}
ALSO_AS_V2(cuDevicePrimaryCtxSetFlags);

EXPORT CUresult cuCtxSetCurrent(CUcontext context) {
  TRY(context ? check_context(context) : check_started());
  current = context;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetDevice(CUdevice *device) {
  TRY(check_context(current));
  REQUIRE(device);
  *device = current->ordinal;
  return CUDA_SUCCESS;
}

static CUresult check_limit(unsigned limit) {
  TRY(check_context(current));
  return limit < LIMIT_COUNT ? CUDA_SUCCESS : failure(CUDA_ERROR_UNSUPPORTED_LIMIT, "limit %u", limit);
}

EXPORT CUresult cuCtxGetLimit(size_t *value, unsigned limit) {
  TRY(check_limit(limit));
  REQUIRE(value);
  *value = current->limits[limit];
  return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxSetLimit(unsigned limit, size_t value) {
  TRY(check_limit(limit));
  current->limits[limit] = value;
  return CUDA_SUCCESS;
}
