// CUDA's bfloat16, which is the upper half of a float: __nv_bfloat16 and __nv_bfloat162.
// The guard is the toolkit's own, since the toolkit's other headers may find its copy of this one.
#ifndef __CUDA_BF16_H__
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__

#include <cuda_fp16.h>

__OFFLOAD_INLINE uint16_t __offload_bfloat16_bits(float __x) {
#ifdef __LLVM_OFFLOAD_EMULATOR__
  // Most CPUs would call a function for the cast.
  uint32_t __bits = __builtin_bit_cast(uint32_t, __x);
  return __x != __x ? 0x7fff : (__bits + 0x7fff + (__bits >> 16 & 1)) >> 16;
#else
  return __builtin_bit_cast(uint16_t, (__bf16)__x);
#endif
}
__OFFLOAD_INLINE float __offload_bfloat16_value(uint16_t __bits) {
  return __builtin_bit_cast(float, (uint32_t)__bits << 16);
}

#define __OFFLOAD_HALF __nv_bfloat16
#define __OFFLOAD_PAIR __nv_bfloat162
#define __OFFLOAD_HALF_RAW __nv_bfloat16_raw
#define __OFFLOAD_PAIR_RAW __nv_bfloat162_raw
#define __OFFLOAD_NATIVE __bf16
#define __OFFLOAD_HAS_FMA (__CUDA_ARCH__ >= 800 && !__LLVM_OFFLOAD_EMULATOR__)
#define __OFFLOAD_NAMED(before, after) before##bfloat16##after
#ifdef __CUDA_NO_BFLOAT16_OPERATORS__
#define __OFFLOAD_NO_HALF_OPERATORS
#endif
#ifdef __CUDA_NO_BFLOAT162_OPERATORS__
#define __OFFLOAD_NO_PAIR_OPERATORS
#endif
#include <llvm-offload/cuda-halves.h>

__OFFLOAD_INLINE __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 __x) { return {__x, __x}; }

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)

#endif
