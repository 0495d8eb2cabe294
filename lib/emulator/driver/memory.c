// Allocations, counted against each device's memory.
#include "memory.h"
#include "checker.h"
#include "devices.h"

// The last entry is pinned memory's.
static atomic_size_t used_bytes[DEVICE_COUNT + 1];

static atomic_size_t *usage_of(MemoryKind kind, int device) {
  return &used_bytes[kind == MEMORY_PINNED ? DEVICE_COUNT : device];
}

size_t free_bytes_of(int device) { return device_memory_bytes - used_bytes[device]; }

const char *memory_kind_name(MemoryKind kind) {
  static const char *const names[] = {"device", "managed", "pinned", "heap", "program", "shared or local"};
  return names[kind];
}

Status allocate_memory(size_t size, MemoryKind kind, int device, void **start) {
  count(ALLOCATION_CALLS, 1);
  atomic_size_t *usage = usage_of(kind, device);
  size_t used = *usage;
  do {
    if (size > device_memory_bytes - used)
      return failure(ERROR_OUT_OF_MEMORY, "%zu bytes of %s memory were asked for, and %zu of %zu are free", size,
                     memory_kind_name(kind), device_memory_bytes - used, device_memory_bytes);
  } while (!atomic_compare_exchange_weak(usage, &used, used + size));
  Allocation *allocation = arena_allocate(size, kind, device);
  if (!allocation) {
    *usage -= size;
    return failure(ERROR_OUT_OF_MEMORY, "the system refused the emulator %zu bytes", size);
  }
  count(LIVE_ALLOCATIONS, 1);
  count(LIVE_BYTES, size);
  *start = allocation->start;
  return STATUS_OK;
}

bool free_memory(Allocation *allocation) {
  if (!atomic_exchange(&allocation->live, false))
    return false;
  *usage_of(allocation->kind, allocation->device) -= allocation->size;
  count(LIVE_ALLOCATIONS, -1);
  count(LIVE_BYTES, -(int64_t)allocation->size);
  note_freed(allocation->start, allocation->size);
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

Status find_range(uintptr_t address, size_t length, Allocation **found) {
  Allocation *allocation = *found = allocation_near(address);
  if (!allocation || !allocation->live || allocation->kind == MEMORY_SCRATCH)
    return failure(ERROR_INVALID_VALUE, "%#zx is in no live allocation", address);
  if (!range_holds(allocation->start, allocation->size, address, length))
    return failure(ERROR_INVALID_VALUE, "%zu bytes at %#zx do not fit the allocation of %zu bytes at %p", length,
                   address, allocation->size, (void *)allocation->start);
  return STATUS_OK;
}
