// CUDA's half precision: __half and __half2.
// The guard is the toolkit's own, since the toolkit's other headers may find its copy of this one.
#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

__OFFLOAD_INLINE uint16_t __offload_half_bits(float __x) { return __builtin_bit_cast(uint16_t, (_Float16)__x); }
__OFFLOAD_INLINE float __offload_half_value(uint16_t __bits) { return __builtin_bit_cast(_Float16, __bits); }

#define __OFFLOAD_HALF __half
#define __OFFLOAD_PAIR __half2
#define __OFFLOAD_HALF_RAW __half_raw
#define __OFFLOAD_PAIR_RAW __half2_raw
#define __OFFLOAD_NATIVE _Float16
#if defined(__LLVM_OFFLOAD_EMULATOR__) || defined(__GFX6__) || defined(__GFX7__)
#define __OFFLOAD_HAS_FMA 0
#else
#define __OFFLOAD_HAS_FMA (__AMDGPU__ || __CUDA_ARCH__ >= 530)
#endif
#define __OFFLOAD_NAMED(before, after) before##half##after
#ifdef __CUDA_NO_HALF_OPERATORS__
#define __OFFLOAD_NO_HALF_OPERATORS
#endif
#ifdef __CUDA_NO_HALF2_OPERATORS__
#define __OFFLOAD_NO_PAIR_OPERATORS
#endif
#include <llvm-offload/cuda-halves.h>

__OFFLOAD_INLINE __half2 __half2half2(__half __x) { return {__x, __x}; }

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)

#endif
