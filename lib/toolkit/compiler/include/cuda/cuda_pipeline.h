// Copies from global to shared memory that run while the thread goes on. Before sm_80, and on AMD, they are done at once.
#pragma once

#if defined(__OFFLOAD_TOOLKIT) && defined(__OFFLOAD_HOSTED) && defined(__CUDA_ARCH__)

// The toolkit's header has C++ classes too.
#include_next <cuda_pipeline.h>

#elif __CUDA_ARCH__ >= 800

__OFFLOAD_DEVICE void __pipeline_memcpy_async(void *__to, const void *__from, size_t __bytes, size_t __zeros = 0) {
  unsigned __shared = (size_t)(__attribute__((address_space(3))) void *)__to, __copied = __bytes - __zeros;
#define __OFFLOAD_COPY(level, bytes)                                                                                   \
  asm volatile("cp.async." #level ".shared.global [%0], [%1], " #bytes ", %2;" ::"r"(__shared), "l"(__from),           \
               "r"(__copied)                                                                                           \
               : "memory")
  if (__bytes == 16)
    __OFFLOAD_COPY(cg, 16);
  else if (__bytes == 8)
    __OFFLOAD_COPY(ca, 8);
  else if (__bytes == 4)
    __OFFLOAD_COPY(ca, 4);
  else
    __offload_fail("__pipeline_memcpy_async copies 4, 8 or 16 bytes", __FILE__, __LINE__, __func__);
}
__OFFLOAD_DEVICE void __pipeline_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// The instruction needs a constant. Waiting until fewer are pending than was asked for is safe.
template <int __Most = 8> __OFFLOAD_DEVICE void __pipeline_wait_prior(size_t __pending) {
  if (__pending >= __Most)
    asm volatile("cp.async.wait_group %0;" ::"n"(__Most) : "memory");
  else if constexpr (__Most > 0)
    __pipeline_wait_prior<__Most - 1>(__pending);
}

#else

__OFFLOAD_DEVICE void __pipeline_memcpy_async(void *__to, const void *__from, size_t __bytes, size_t __zeros = 0) {
  __builtin_memcpy(__to, __from, __bytes - __zeros);
  __builtin_memset((char *)__to + __bytes - __zeros, 0, __zeros);
}
__OFFLOAD_DEVICE void __pipeline_commit() {}
__OFFLOAD_DEVICE void __pipeline_wait_prior(size_t) {}

#endif
