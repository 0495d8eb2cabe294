#include "copies.h"
#include "checker.h"
#include "devices.h"
#include "faults.h"
#include "memory.h"
#include <string.h>

bool is_on_device(const void *address) {
  const Allocation *allocation = allocation_near((uintptr_t)address);
  return allocation && allocation->kind != MEMORY_PINNED;
}

static Status check_side(const void *address, size_t size) {
  Allocation *allocation;
  REQUIRE(address);
  return in_arena((uintptr_t)address) ? find_range((uintptr_t)address, size, &allocation) : STATUS_OK;
}

Status accept_copy(Copy copy) {
  TRY(check_side(copy.destination, copy.size));
  TRY(check_side(copy.source, copy.size));
  count(COPY_CALLS, 1);
  if (is_on_device(copy.destination))
    count(is_on_device(copy.source) ? BYTES_BETWEEN_DEVICES : BYTES_TO_DEVICE, copy.size);
  else if (is_on_device(copy.source))
    count(BYTES_TO_HOST, copy.size);
  return STATUS_OK;
}

Status check_fill(Fill fill) {
  if ((uintptr_t)fill.destination % fill.element_bytes != 0 || fill.pitch % fill.element_bytes != 0)
    return failure(ERROR_INVALID_VALUE, "a fill of %zu-byte elements at %p, %zu bytes a row, is misaligned",
                   fill.element_bytes, (void *)fill.destination, fill.pitch);
  size_t row_bytes, extent;
  bool overflows = __builtin_mul_overflow(fill.width, fill.element_bytes, &row_bytes) ||
                   __builtin_mul_overflow(fill.height - 1, fill.pitch, &extent) ||
                   __builtin_add_overflow(extent, row_bytes, &extent);
  REQUIRE(!overflows && (fill.height == 1 || fill.pitch >= row_bytes));
  Allocation *allocation;
  return find_range((uintptr_t)fill.destination, extent, &allocation);
}

void copy_bytes(void *argument) {
  Copy *copy = argument;
  memmove(copy->destination, copy->source, copy->size);
  note_copied(copy->destination, copy->source, copy->size);
}

void fill_rows(void *argument) {
  const Fill fill = *(Fill *)argument;
  for (size_t y = 0; y < fill.height; y++) {
    void *row = fill.destination + y * fill.pitch;
    if (fill.element_bytes == 1)
      memset(row, (uint8_t)fill.value, fill.width);
    else if (fill.element_bytes == 2)
      for (size_t x = 0; x < fill.width; x++)
        ((uint16_t *)row)[x] = (uint16_t)fill.value;
    else
      for (size_t x = 0; x < fill.width; x++)
        ((uint32_t *)row)[x] = fill.value;
    note_written(row, fill.width * fill.element_bytes);
  }
}

Status run_queued(void (*action)(void *), void *argument, const char *what) {
  Ending ending = run_guarded(action, argument);
  if (ending.how == ENDED_NORMALLY)
    return STATUS_OK;
  return failure(ERROR_ILLEGAL_ADDRESS, "a queued %s found its memory at %#zx freed", what, ending.address);
}
