// HIP's device language, which is CUDA's with some names of its own.
#pragma once

#if !defined(__CUDA__) && !defined(__HIP__)
#error "This header is for HIP. Pass { language: 'cuda' }, or name the file .hip."
#endif

#include <hip/hip_runtime_api.h>

#undef __HIPCC__
#define __HIPCC__ 1
#undef __HIP_DEVICE_COMPILE__
#define __HIP_DEVICE_COMPILE__ 1

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name

#define __OFFLOAD_HIP_LAUNCH(kernel, groups, threads, bytes, stream, ...)                                              \
  kernel<<<(groups), (threads), (bytes), (stream)>>>(__VA_ARGS__)
#define hipLaunchKernelGGL(kernel, ...) __OFFLOAD_HIP_LAUNCH((kernel), __VA_ARGS__)

#include <llvm-offload/hip-vectors.h>
#include <llvm-offload/hip-waves.h>

// AMD's unsafe atomics may be dropped on some kinds of memory. These never are.
#define __OFFLOAD_HIP_ATOMICS(type)                                                                                    \
  __OFFLOAD_DEVICE type unsafeAtomicAdd(type *__address, type __value) { return atomicAdd(__address, __value); }       \
  __OFFLOAD_DEVICE type safeAtomicAdd(type *__address, type __value) { return atomicAdd(__address, __value); }
__OFFLOAD_HIP_ATOMICS(float)
__OFFLOAD_HIP_ATOMICS(double)

// These are templates, so that a source which also runs under CUDA may bring its own.
#define __OFFLOAD_HIP_EXTREME(name, operation)                                                                         \
  template <class __T, class __Value>                                                                                  \
    requires(__is_floating_point(__T))                                                                                 \
  __OFFLOAD_DEVICE __T name(__T *__address, __Value __value) {                                                         \
    return __scoped_atomic_##operation(__address, (__T)__value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);              \
  }
__OFFLOAD_HIP_EXTREME(atomicMin, fetch_min)
__OFFLOAD_HIP_EXTREME(atomicMax, fetch_max)
