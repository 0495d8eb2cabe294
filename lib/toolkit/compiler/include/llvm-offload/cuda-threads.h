// A thread's place in the grid, barriers and fences.
#pragma once

#include <llvm-offload/cuda-vectors.h>

#ifdef __AMDGPU__
#define __OFFLOAD_threadIdx(axis) __builtin_amdgcn_workitem_id_##axis()
#define __OFFLOAD_blockIdx(axis) __builtin_amdgcn_workgroup_id_##axis()
#define __OFFLOAD_blockDim(axis) __builtin_amdgcn_workgroup_size_##axis()
#define __OFFLOAD_gridDim(axis) (__builtin_amdgcn_grid_size_##axis() / __builtin_amdgcn_workgroup_size_##axis())
#else
#define __OFFLOAD_threadIdx(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define __OFFLOAD_blockIdx(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
#define __OFFLOAD_blockDim(axis) __nvvm_read_ptx_sreg_ntid_##axis()
#define __OFFLOAD_gridDim(axis) __nvvm_read_ptx_sreg_nctaid_##axis()
#endif

// Reading a property calls a function. The functions are static, so the variable needs no address.
#define __OFFLOAD_AXIS(name, axis)                                                                                     \
  __declspec(property(get = __read_##axis)) unsigned axis;                                                             \
  __OFFLOAD_DEVICE unsigned __read_##axis() { return __OFFLOAD_##name(axis); }

#define __OFFLOAD_COORDINATES(name)                                                                                    \
  struct __offload_##name {                                                                                            \
    __OFFLOAD_AXIS(name, x)                                                                                            \
    __OFFLOAD_AXIS(name, y)                                                                                            \
    __OFFLOAD_AXIS(name, z)                                                                                            \
    __device__ __forceinline__ operator uint3() const { return {__read_x(), __read_y(), __read_z()}; }                 \
    __device__ __forceinline__ operator dim3() const { return {__read_x(), __read_y(), __read_z()}; }                  \
  };                                                                                                                   \
  static constexpr __offload_##name name;

__OFFLOAD_COORDINATES(threadIdx)
__OFFLOAD_COORDINATES(blockIdx)
__OFFLOAD_COORDINATES(blockDim)
__OFFLOAD_COORDINATES(gridDim)

#ifdef __AMDGPU__

__OFFLOAD_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__OFFLOAD_DEVICE int __syncthreads_count(int __predicate) {
  __shared__ int __count;
  // Any thread may have returned already, so each that is left clears the count.
  __scoped_atomic_store_n(&__count, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  __scoped_atomic_fetch_add(&__count, __predicate != 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  int __result = __count;
  __syncthreads();
  return __result;
}
__OFFLOAD_DEVICE int __syncthreads_and(int __predicate) { return __syncthreads_count(!__predicate) == 0; }
__OFFLOAD_DEVICE int __syncthreads_or(int __predicate) { return __syncthreads_count(__predicate) != 0; }

__OFFLOAD_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__OFFLOAD_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__OFFLOAD_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

__OFFLOAD_DEVICE long long clock64() { return __builtin_readcyclecounter(); }

#else

// __syncthreads itself is one of clang's builtins.
__OFFLOAD_DEVICE int __syncthreads_count(int __predicate) { return __nvvm_bar0_popc(__predicate); }
__OFFLOAD_DEVICE int __syncthreads_and(int __predicate) { return __nvvm_bar0_and(__predicate); }
__OFFLOAD_DEVICE int __syncthreads_or(int __predicate) { return __nvvm_bar0_or(__predicate); }

__OFFLOAD_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
__OFFLOAD_DEVICE void __threadfence() { __nvvm_membar_gl(); }
__OFFLOAD_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }

__OFFLOAD_DEVICE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

#endif

__OFFLOAD_DEVICE __attribute__((noreturn)) void __trap() { __builtin_trap(); }

// A hint about caches, which the compiler works out from const and __restrict__.
template <class __T> __OFFLOAD_DEVICE __T __ldg(const __T *__address) { return *__address; }

// A host function with kernel<<<...>>>() in it is never compiled, but it must parse, and it instantiates templates.
typedef struct CUstream_st *cudaStream_t;
extern "C" {
int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
int hipConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
unsigned __hipPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
}
