// The calls that allocate, free and describe memory.
#include "../memory.h"
#include "streams.h"
#include <string.h>

static Status allocate_here(void *result, size_t size, MemoryKind kind) {
  Context *context;
  TRY(current_context(&context));
  REQUIRE(result && size > 0);
  return allocate_memory(size, kind, context->device, result);
}

static Status free_at(uintptr_t address, bool pinned) {
  TRY(check_started());
  if (address == 0)
    return STATUS_OK;
  Allocation *allocation;
  TRY(find_range(address, 1, &allocation));
  MemoryKind kind = allocation->kind;
  bool right_kind = pinned ? kind == MEMORY_PINNED : kind == MEMORY_DEVICE || kind == MEMORY_MANAGED;
  if (!right_kind || address != (uintptr_t)allocation->start || !free_memory(allocation))
    return failure(ERROR_INVALID_VALUE, "%#zx is not the start of an allocation of %s memory", address,
                   pinned ? "pinned" : "device or managed");
  return STATUS_OK;
}

EXPORT Status cuMemAlloc(CUdeviceptr *address, size_t size) { return allocate_here(address, size, MEMORY_DEVICE); }
ALSO_AS_V2(cuMemAlloc);

EXPORT Status cuMemAllocHost(void **address, size_t size) { return allocate_here(address, size, MEMORY_PINNED); }
ALSO_AS_V2(cuMemAllocHost);

// Pinned memory is always portable and mapped here.
EXPORT Status cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  REQUIRE(flags <= 7);
  return cuMemAllocHost(address, size);
}

EXPORT Status cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return allocate_here(address, size, MEMORY_MANAGED);
}

EXPORT Status cuMemFree(CUdeviceptr address) { return free_at(address, false); }
ALSO_AS_V2(cuMemFree);

EXPORT Status cuMemFreeHost(void *address) { return free_at((uintptr_t)address, true); }

EXPORT Status cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  Context *context;
  TRY(current_context(&context));
  REQUIRE(free_bytes && total_bytes);
  *free_bytes = free_bytes_of(context->device);
  *total_bytes = device_memory_bytes;
  return STATUS_OK;
}
ALSO_AS_V2(cuMemGetInfo);

// The plugin takes this for the greatest alignment that an allocation may ask for.
EXPORT Status cuMemGetAllocationGranularity(size_t *granularity, const void *properties, unsigned option) {
  TRY(check_started());
  REQUIRE(granularity && properties && option <= 1);
  *granularity = 2 << 20;
  return STATUS_OK;
}

EXPORT Status cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address) {
  Allocation *allocation;
  TRY(check_started());
  REQUIRE(value);
  TRY(find_range(address, 1, &allocation));
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)value = allocation->kind == MEMORY_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return STATUS_OK;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    *(unsigned *)value = allocation->kind == MEMORY_MANAGED;
    return STATUS_OK;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)value = allocation->device;
    return STATUS_OK;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    *(void **)value = allocation->start;
    return STATUS_OK;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    *(size_t *)value = allocation->size;
    return STATUS_OK;
  default:
    return failure(ERROR_INVALID_VALUE, "the emulator has no pointer attribute %d", attribute);
  }
}

// Unlike the single query, this one answers for memory that the driver does not know: with zeros.
EXPORT Status cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address) {
  Allocation *allocation;
  TRY(check_started());
  REQUIRE(count == 0 || (attributes && values));
  bool known = find_range(address, 1, &allocation) == STATUS_OK;
  for (unsigned i = 0; i < count; i++) {
    bool is_word = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                   attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ||
                   attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    if (known)
      TRY(cuPointerGetAttribute(values[i], attributes[i], address));
    else
      memset(values[i], 0, is_word ? sizeof(int) : sizeof(size_t));
  }
  return STATUS_OK;
}

// Managed memory has one home here, so a valid prefetch has nothing to move.
EXPORT Status cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice destination, CUstream stream) {
  Allocation *allocation;
  TRY(resolve_stream(&stream));
  TRY(find_range(address, size, &allocation));
  REQUIRE(allocation->kind == MEMORY_MANAGED);
  if (destination < CU_DEVICE_CPU || destination >= DEVICE_COUNT)
    return failure(ERROR_INVALID_DEVICE, "there is no device %d to prefetch to", destination);
  return STATUS_OK;
}

// The plugin finds no devices unless these exist. They belong to memory pools and virtual memory management,
// which the devices' attributes say that they lack, and which this package never reaches.
#define UNSUPPORTED(name)                                                                                              \
  EXPORT Status name(void) { return failure(ERROR_NOT_SUPPORTED, "the emulator has no " #name); }
UNSUPPORTED(cuMemAllocAsync)
UNSUPPORTED(cuMemFreeAsync)
UNSUPPORTED(cuMemAddressReserve)
UNSUPPORTED(cuMemAddressFree)
UNSUPPORTED(cuMemCreate)
UNSUPPORTED(cuMemRelease)
UNSUPPORTED(cuMemMap)
UNSUPPORTED(cuMemUnmap)
UNSUPPORTED(cuMemSetAccess)
