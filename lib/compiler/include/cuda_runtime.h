// CUDA C++'s everyday device language, from clang's builtins alone, for NVIDIA, AMD and the emulator.
// Every CUDA source gets this header first, as it does under nvcc.
#pragma once

#if !defined(__CUDA__) && !defined(__HIP__)
#error "This header is for CUDA C++. Pass { language: 'cuda' }, or name the file .cu."
#endif

#define __CUDACC__ 1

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

#define __OFFLOAD_DEVICE static inline __attribute__((always_inline, nodebug, device))

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <llvm-offload/cuda-atomics.h>
#include <llvm-offload/cuda-numbers.h>
#include <llvm-offload/cuda-threads.h>
#include <llvm-offload/cuda-vectors.h>
#include <llvm-offload/cuda-warps.h>
