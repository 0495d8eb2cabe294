// CUDA's keywords, as clang's attributes.
#pragma once

#define __CUDACC__ 1

// Sources choose between old and new functions by these. The toolkit's headers define the last two again, with this value.
#define __CUDACC_VER_MAJOR__ (__OFFLOAD_CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (__OFFLOAD_CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#ifndef CUDA_VERSION
#define CUDA_VERSION __OFFLOAD_CUDA_VERSION
#endif
#ifndef CUDART_VERSION
#define CUDART_VERSION __OFFLOAD_CUDA_VERSION
#endif

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef __AMDGPU__
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __grid_constant__
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __grid_constant__ __attribute__((grid_constant))
#endif

// For the functions and methods of our own headers. Like __OFFLOAD_INLINE, they leave their caller's line in reports.
#define __OFFLOAD_DEVICE static inline __attribute__((always_inline, nodebug, device))
#define __OFFLOAD_DEVICE_METHOD __attribute__((always_inline, nodebug, device))
#define __OFFLOAD_METHOD __attribute__((always_inline, nodebug, host, device))
