// Copies and fills. They are deferred, except that a copy to or from pageable memory waits for the stream and is
// made by its caller, which is the worst that NVIDIA's reference allows.
#include "devices.h"
#include "errors.h"
#include "faults.h"
#include "memory.h"
#include "streams.h"
#include <string.h>

typedef struct {
  Operation operation;
  char *destination;
  const char *source;
  size_t size;
} Copy;

typedef struct {
  Operation operation;
  char *destination;
  size_t pitch, element_bytes, width, height;
  uint32_t value;
} Fill;

static CUresult run_on_memory(void (*action)(void *), Operation *operation, const char *what) {
  Ending ending = run_guarded(action, operation);
  if (ending.how == ENDED_NORMALLY)
    return CUDA_SUCCESS;
  return failure(CUDA_ERROR_ILLEGAL_ADDRESS, "a queued %s found its memory at %#zx freed", what, ending.address);
}

static void copy_bytes(void *argument) {
  Copy *copy = argument;
  memmove(copy->destination, copy->source, copy->size);
}

static CUresult run_copy(Operation *operation) { return run_on_memory(copy_bytes, operation, "copy"); }

static CUresult check_side(uintptr_t address, size_t size, bool may_be_pageable, bool *pageable) {
  Allocation *allocation;
  REQUIRE(address != 0);
  if (!may_be_pageable || in_arena(address))
    return find_range(address, size, &allocation);
  *pageable = true;
  return CUDA_SUCCESS;
}

static CUresult copy(uintptr_t destination, uintptr_t source, size_t size, CUstream stream, Counter direction) {
  TRY(resolve_stream(&stream));
  if (size == 0)
    return CUDA_SUCCESS;
  bool pageable = false;
  TRY(check_side(destination, size, direction == BYTES_TO_HOST || direction == BYTES_WITHIN_HOST, &pageable));
  TRY(check_side(source, size, direction == BYTES_TO_DEVICE || direction == BYTES_WITHIN_HOST, &pageable));
  count(COPY_CALLS, 1);
  count(direction, size);
  Copy model = {{.run = run_copy}, (char *)destination, (const char *)source, size}, *queued;
  if (pageable)
    return run_in_turn(stream, copy_bytes, &model);
  TRY(new_operation(sizeof *queued, run_copy, &queued));
  *queued = model;
  enqueue(stream, &queued->operation);
  return CUDA_SUCCESS;
}

static CUresult copy_and_wait(uintptr_t destination, uintptr_t source, size_t size, Counter direction) {
  CUstream stream = NULL;
  TRY(resolve_stream(&stream));
  TRY(copy(destination, source, size, stream, direction));
  Mark end = end_of_stream(stream);
  wait_until_reached(end);
  return take_fault(end);
}

EXPORT CUresult cuMemcpyHtoD(CUdeviceptr destination, const void *source, size_t size) {
  return copy_and_wait(destination, (uintptr_t)source, size, BYTES_TO_DEVICE);
}
ALSO_AS_V2(cuMemcpyHtoD);

EXPORT CUresult cuMemcpyDtoH(void *destination, CUdeviceptr source, size_t size) {
  return copy_and_wait((uintptr_t)destination, source, size, BYTES_TO_HOST);
}
ALSO_AS_V2(cuMemcpyDtoH);

EXPORT CUresult cuMemcpyHtoDAsync(CUdeviceptr destination, const void *source, size_t size, CUstream stream) {
  return copy(destination, (uintptr_t)source, size, stream, BYTES_TO_DEVICE);
}
ALSO_AS_V2(cuMemcpyHtoDAsync);

EXPORT CUresult cuMemcpyDtoHAsync(void *destination, CUdeviceptr source, size_t size, CUstream stream) {
  return copy((uintptr_t)destination, source, size, stream, BYTES_TO_HOST);
}
ALSO_AS_V2(cuMemcpyDtoHAsync);

EXPORT CUresult cuMemcpyDtoDAsync(CUdeviceptr destination, CUdeviceptr source, size_t size, CUstream stream) {
  return copy(destination, source, size, stream, BYTES_BETWEEN_DEVICES);
}
ALSO_AS_V2(cuMemcpyDtoDAsync);

static bool is_on_device(uintptr_t address) {
  const Allocation *allocation = allocation_near(address);
  return allocation && allocation->kind != MEMORY_PINNED;
}

// The addresses tell the direction.
EXPORT CUresult cuMemcpyAsync(CUdeviceptr destination, CUdeviceptr source, size_t size, CUstream stream) {
  Counter from_device = is_on_device(destination) ? BYTES_BETWEEN_DEVICES : BYTES_TO_HOST;
  Counter from_host = is_on_device(destination) ? BYTES_TO_DEVICE : BYTES_WITHIN_HOST;
  return copy(destination, source, size, stream, is_on_device(source) ? from_device : from_host);
}

EXPORT CUresult cuMemcpyPeerAsync(CUdeviceptr destination, CUcontext destination_context, CUdeviceptr source,
                                  CUcontext source_context, size_t size, CUstream stream) {
  TRY(check_context(destination_context));
  TRY(check_context(source_context));
  return copy(destination, source, size, stream, BYTES_BETWEEN_DEVICES);
}

static void fill_rows(void *argument) {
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
  }
}

static CUresult run_fill(Operation *operation) { return run_on_memory(fill_rows, operation, "fill"); }

static CUresult fill(CUdeviceptr destination, size_t pitch, uint32_t value, size_t element_bytes, size_t width,
                     size_t height, CUstream stream) {
  TRY(resolve_stream(&stream));
  if (width == 0 || height == 0)
    return CUDA_SUCCESS;
  if (destination % element_bytes != 0 || pitch % element_bytes != 0)
    return failure(CUDA_ERROR_INVALID_VALUE, "a fill of %zu-byte elements at %#zx, %zu bytes a row, is misaligned",
                   element_bytes, destination, pitch);
  size_t row_bytes, extent;
  bool overflows = __builtin_mul_overflow(width, element_bytes, &row_bytes) ||
                   __builtin_mul_overflow(height - 1, pitch, &extent) ||
                   __builtin_add_overflow(extent, row_bytes, &extent);
  REQUIRE(!overflows && (height == 1 || pitch >= row_bytes));
  Allocation *allocation;
  TRY(find_range(destination, extent, &allocation));
  Fill *queued;
  TRY(new_operation(sizeof *queued, run_fill, &queued));
  *queued = (Fill){queued->operation, (char *)destination, pitch, element_bytes, width, height, value};
  enqueue(stream, &queued->operation);
  return CUDA_SUCCESS;
}

#define FILLS(bits)                                                                                                    \
  EXPORT CUresult cuMemsetD##bits##Async(CUdeviceptr destination, uint##bits##_t value, size_t length,                 \
                                         CUstream stream) {                                                            \
    return fill(destination, 0, value, sizeof value, length, 1, stream);                                               \
  }                                                                                                                    \
  EXPORT CUresult cuMemsetD2D##bits##Async(CUdeviceptr destination, size_t pitch, uint##bits##_t value, size_t width,  \
                                           size_t height, CUstream stream) {                                           \
    return fill(destination, pitch, value, sizeof value, width, height, stream);                                       \
  }
FILLS(8)
FILLS(16)
FILLS(32)
