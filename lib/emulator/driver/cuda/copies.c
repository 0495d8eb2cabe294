// Copies and fills. They are deferred, except that a copy to or from pageable memory waits for the stream and is
// made by its caller, which is the worst that NVIDIA's reference allows.
#include "../copies.h"
#include "../memory.h"
#include "streams.h"

typedef struct {
  Operation operation;
  Copy copy;
} QueuedCopy;

typedef struct {
  Operation operation;
  Fill fill;
} QueuedFill;

static Status run_copy(Operation *queued) { return run_queued(copy_bytes, &((QueuedCopy *)queued)->copy, "copy"); }

static Status run_fill(Operation *queued) { return run_queued(fill_rows, &((QueuedFill *)queued)->fill, "fill"); }

// The addresses tell the direction.
EXPORT Status cuMemcpyAsync(void *destination, const void *source, size_t size, CUstream stream) {
  TRY(resolve_stream(&stream));
  if (size == 0)
    return STATUS_OK;
  Copy copy = {destination, source, size};
  TRY(accept_copy(copy));
  if (!in_arena((uintptr_t)destination) || !in_arena((uintptr_t)source)) {
    count(BLOCKING_CALLS, 1);
    return run_in_turn(stream, copy_bytes, &copy);
  }
  QueuedCopy *queued;
  TRY(new_operation(sizeof *queued, run_copy, &queued));
  queued->copy = copy;
  enqueue(stream, &queued->operation);
  return STATUS_OK;
}

// The other calls name the sides that are the device's, and those cannot be pageable memory.
static Status check_device_side(const void *address, size_t size) {
  Allocation *allocation;
  return size == 0 ? STATUS_OK : find_range((uintptr_t)address, size, &allocation);
}

EXPORT Status cuMemcpyHtoDAsync(void *destination, const void *source, size_t size, CUstream stream) {
  TRY(check_device_side(destination, size));
  return cuMemcpyAsync(destination, source, size, stream);
}
ALSO_AS_V2(cuMemcpyHtoDAsync);

EXPORT Status cuMemcpyDtoHAsync(void *destination, const void *source, size_t size, CUstream stream) {
  TRY(check_device_side(source, size));
  return cuMemcpyAsync(destination, source, size, stream);
}
ALSO_AS_V2(cuMemcpyDtoHAsync);

EXPORT Status cuMemcpyDtoDAsync(void *destination, const void *source, size_t size, CUstream stream) {
  TRY(check_device_side(destination, size));
  return cuMemcpyDtoHAsync(destination, source, size, stream);
}
ALSO_AS_V2(cuMemcpyDtoDAsync);

EXPORT Status cuMemcpyPeerAsync(void *destination, CUcontext destination_context, const void *source,
                                CUcontext source_context, size_t size, CUstream stream) {
  TRY(check_context(destination_context));
  TRY(check_context(source_context));
  return cuMemcpyDtoDAsync(destination, source, size, stream);
}

#define BLOCKING_COPY(name)                                                                                            \
  EXPORT Status name(void *destination, const void *source, size_t size) {                                             \
    TRY(name##Async(destination, source, size, NULL));                                                                 \
    return cuStreamSynchronize(NULL);                                                                                  \
  }                                                                                                                    \
  ALSO_AS_V2(name);
BLOCKING_COPY(cuMemcpy)
BLOCKING_COPY(cuMemcpyHtoD)
BLOCKING_COPY(cuMemcpyDtoH)
BLOCKING_COPY(cuMemcpyDtoD)

static Status enqueue_fill(Fill fill, CUstream stream) {
  TRY(resolve_stream(&stream));
  if (fill.width == 0 || fill.height == 0)
    return STATUS_OK;
  TRY(check_fill(fill));
  QueuedFill *queued;
  TRY(new_operation(sizeof *queued, run_fill, &queued));
  queued->fill = fill;
  enqueue(stream, &queued->operation);
  return STATUS_OK;
}

#define FILLS(bits)                                                                                                    \
  EXPORT Status cuMemsetD##bits##Async(void *destination, uint##bits##_t value, size_t length, CUstream stream) {      \
    return enqueue_fill((Fill){destination, 0, sizeof value, length, 1, value}, stream);                               \
  }                                                                                                                    \
  EXPORT Status cuMemsetD##bits(void *destination, uint##bits##_t value, size_t length) {                              \
    return cuMemsetD##bits##Async(destination, value, length, NULL);                                                   \
  }                                                                                                                    \
  ALSO_AS_V2(cuMemsetD##bits);                                                                                         \
  EXPORT Status cuMemsetD2D##bits##Async(void *destination, size_t pitch, uint##bits##_t value, size_t width,          \
                                         size_t height, CUstream stream) {                                             \
    return enqueue_fill((Fill){destination, pitch, sizeof value, width, height, value}, stream);                       \
  }
FILLS(8)
FILLS(16)
FILLS(32)
