// The calls that allocate, free and describe memory.
#include "memory.h"
#include "devices.h"
#include "errors.h"
#include "streams.h"
#include <string.h>

// The last entry is pinned memory's.
static atomic_size_t used_bytes[DEVICE_COUNT + 1];

static atomic_size_t *usage_of(MemoryKind kind, int device) {
  return &used_bytes[kind == MEMORY_PINNED ? DEVICE_COUNT : device];
}

const char *memory_kind_name(MemoryKind kind) {
  static const char *const names[] = {"device", "managed", "pinned", "heap", "program", "shared or local"};
  return names[kind];
}

CUresult allocate_memory(size_t size, MemoryKind kind, int device, void **start) {
  count(ALLOCATION_CALLS, 1);
  atomic_size_t *usage = usage_of(kind, device);
  size_t used = *usage;
  do {
    if (size > DEVICE_MEMORY_BYTES - used)
      return failure(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes of %s memory were asked for, and %zu of %zu are free", size,
                     memory_kind_name(kind), DEVICE_MEMORY_BYTES - used, DEVICE_MEMORY_BYTES);
  } while (!atomic_compare_exchange_weak(usage, &used, used + size));
  Allocation *allocation = arena_allocate(size, kind, device);
  if (!allocation) {
    *usage -= size;
    return failure(CUDA_ERROR_OUT_OF_MEMORY, "the system refused the emulator %zu bytes", size);
  }
  count(LIVE_ALLOCATIONS, 1);
  count(LIVE_BYTES, size);
  *start = allocation->start;
  return CUDA_SUCCESS;
}

bool free_memory(Allocation *allocation) {
  if (!atomic_exchange(&allocation->live, false))
    return false;
  *usage_of(allocation->kind, allocation->device) -= allocation->size;
  count(LIVE_ALLOCATIONS, -1);
  count(LIVE_BYTES, -(int64_t)allocation->size);
  // At exit, work that is still running keeps its memory.
  if (!is_exiting())
    arena_free(allocation);
  return true;
}

static void free_if_on_device(Allocation *allocation, int device) {
  if (allocation->device == device && (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_HEAP))
    free_memory(allocation);
}

void free_device_memory(int device) { each_live_allocation(free_if_on_device, device); }

CUresult find_range(uintptr_t address, size_t length, Allocation **found) {
  Allocation *allocation = *found = allocation_near(address);
  if (!allocation || !allocation->live || allocation->kind == MEMORY_SCRATCH)
    return failure(CUDA_ERROR_INVALID_VALUE, "%#zx is in no live allocation", address);
  if (!range_holds(allocation->start, allocation->size, address, length))
    return failure(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#zx do not fit the allocation of %zu bytes at %p", length,
                   address, allocation->size, (void *)allocation->start);
  return CUDA_SUCCESS;
}

static CUresult allocate_here(void *result, size_t size, MemoryKind kind) {
  Device *device;
  TRY(current_device(&device));
  REQUIRE(result && size > 0);
  return allocate_memory(size, kind, device->ordinal, result);
}

static CUresult free_at(uintptr_t address, bool pinned) {
  TRY(check_started());
  if (address == 0)
    return CUDA_SUCCESS;
  Allocation *allocation;
  TRY(find_range(address, 1, &allocation));
  MemoryKind kind = allocation->kind;
  bool right_kind = pinned ? kind == MEMORY_PINNED : kind == MEMORY_DEVICE || kind == MEMORY_MANAGED;
  if (!right_kind || address != (uintptr_t)allocation->start || !free_memory(allocation))
    return failure(CUDA_ERROR_INVALID_VALUE, "%#zx is not the start of an allocation of %s memory", address,
                   pinned ? "pinned" : "device or managed");
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { return allocate_here(address, size, MEMORY_DEVICE); }
ALSO_AS_V2(cuMemAlloc);

EXPORT CUresult cuMemAllocHost(void **address, size_t size) { return allocate_here(address, size, MEMORY_PINNED); }
ALSO_AS_V2(cuMemAllocHost);

EXPORT CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate_here(address, size, MEMORY_MANAGED);
}

EXPORT CUresult cuMemFree(CUdeviceptr address) { return free_at(address, false); }
ALSO_AS_V2(cuMemFree);

EXPORT CUresult cuMemFreeHost(void *address) { return free_at((uintptr_t)address, true); }

EXPORT CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  Device *device;
  TRY(current_device(&device));
  REQUIRE(free_bytes && total_bytes);
  *free_bytes = DEVICE_MEMORY_BYTES - used_bytes[device->ordinal];
  *total_bytes = DEVICE_MEMORY_BYTES;
  return CUDA_SUCCESS;
}
ALSO_AS_V2(cuMemGetInfo);

// The plugin takes this for the greatest alignment that an allocation may ask for.
EXPORT CUresult cuMemGetAllocationGranularity(size_t *granularity, const void *properties, unsigned option) {
  TRY(check_started());
  REQUIRE(granularity && properties && option <= 1);
  *granularity = 2 << 20;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address) {
  Allocation *allocation;
  TRY(check_started());
  REQUIRE(value);
  TRY(find_range(address, 1, &allocation));
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)value = allocation->kind == MEMORY_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    *(unsigned *)value = allocation->kind == MEMORY_MANAGED;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)value = allocation->device;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(void **)value = allocation->start;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    *(size_t *)value = allocation->size;
    return CUDA_SUCCESS;
  default:
    return failure(CUDA_ERROR_INVALID_VALUE, "the emulator has no pointer attribute %d", attribute);
  }
}

// Unlike the single query, this one answers for memory that the driver does not know: with zeros.
EXPORT CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address) {
  Allocation *allocation;
  TRY(check_started());
  REQUIRE(count == 0 || (attributes && values));
  bool known = find_range(address, 1, &allocation) == CUDA_SUCCESS;
  for (unsigned i = 0; i < count; i++) {
    bool is_word = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE || attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ||
                   attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    if (known)
      TRY(cuPointerGetAttribute(values[i], attributes[i], address));
    else
      memset(values[i], 0, is_word ? sizeof(int) : sizeof(size_t));
  }
  return CUDA_SUCCESS;
}

// Managed memory has one home here, so a valid prefetch has nothing to move.
EXPORT CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice destination, CUstream stream) {
  Allocation *allocation;
  TRY(resolve_stream(&stream));
  TRY(find_range(address, size, &allocation));
  REQUIRE(allocation->kind == MEMORY_MANAGED);
  if (destination < CU_DEVICE_CPU || destination >= DEVICE_COUNT)
    return failure(CUDA_ERROR_INVALID_DEVICE, "there is no device %d to prefetch to", destination);
  return CUDA_SUCCESS;
}

// The plugin finds no devices unless these exist. They belong to memory pools and virtual memory management,
// which the devices' attributes say that they lack, and which this package never reaches.
#define UNSUPPORTED(name)                                                                                              \
  EXPORT CUresult name(void) { return failure(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no " #name); }
UNSUPPORTED(cuMemAllocAsync)
UNSUPPORTED(cuMemFreeAsync)
UNSUPPORTED(cuMemAddressReserve)
UNSUPPORTED(cuMemAddressFree)
UNSUPPORTED(cuMemCreate)
UNSUPPORTED(cuMemRelease)
UNSUPPORTED(cuMemMap)
UNSUPPORTED(cuMemUnmap)
UNSUPPORTED(cuMemSetAccess)
