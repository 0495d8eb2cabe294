// A launch in one call from JavaScript. koffi converts every argument of every call, so what stays the same from one
// launch to the next waits here in a struct. launch.ts fills it.
#include "addon.h"
#include <stddef.h>

typedef struct {
  // olLaunchKernel, of which one is null. LLVM 22's takes the values as one buffer, and later ones a pointer to each.
  void *(*launch_packed)(void *queue, void *device, void *kernel, void *values, size_t values_length, void *shape);
  void *(*launch_listed)(void *queue, void *device, void *kernel, void *shape, void *properties, size_t count,
                         void **pointers, size_t *sizes);
  // cuCtxSetCurrent and the device's context, or null if the device is not NVIDIA's.
  int (*set_context)(void *context);
  void *context;
  void *device, *shape, *values;
  size_t values_length, count;
  void **pointers;
  size_t *sizes;
} LaunchCall;

EXPORT void *llvm_offload_launch(const LaunchCall *call, void *queue, void *kernel, void *properties) {
  // LLVM's plugin launches in the thread's context, which any call for another GPU, from any library, has changed.
  if (call->set_context)
    call->set_context(call->context);
  if (call->launch_packed)
    return call->launch_packed(queue, call->device, kernel, call->values, call->values_length, call->shape);
  return call->launch_listed(queue, call->device, kernel, call->shape, properties, call->count, call->pointers,
                             call->sizes);
}
