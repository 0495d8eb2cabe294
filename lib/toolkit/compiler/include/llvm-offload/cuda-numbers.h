// CUDA's additions to C's math: min and max, bit counts, conversions and the fast forms.
#pragma once

#include <llvm-offload/cuda-rounding.h>

#define __OFFLOAD_EXTREMES(result, first, second)                                                                      \
  __OFFLOAD_INLINE result min(first __a, second __b) { return (result)__a < (result)__b ? __a : __b; }                 \
  __OFFLOAD_INLINE result max(first __a, second __b) { return (result)__a > (result)__b ? __a : __b; }

#define __OFFLOAD_INTEGER_EXTREMES(type)                                                                               \
  __OFFLOAD_EXTREMES(type, type, type)                                                                                 \
  __OFFLOAD_EXTREMES(unsigned type, unsigned type, unsigned type)                                                      \
  __OFFLOAD_EXTREMES(unsigned type, unsigned type, type)                                                               \
  __OFFLOAD_EXTREMES(unsigned type, type, unsigned type)
__OFFLOAD_INTEGER_EXTREMES(int)
__OFFLOAD_INTEGER_EXTREMES(long)
__OFFLOAD_INTEGER_EXTREMES(long long)

#define __OFFLOAD_FLOAT_EXTREMES(result, first, second)                                                                \
  __OFFLOAD_INLINE result min(first __a, second __b) { return fmin((result)__a, (result)__b); }                        \
  __OFFLOAD_INLINE result max(first __a, second __b) { return fmax((result)__a, (result)__b); }
__OFFLOAD_FLOAT_EXTREMES(float, float, float)
__OFFLOAD_FLOAT_EXTREMES(double, double, double)
__OFFLOAD_FLOAT_EXTREMES(double, float, double)
__OFFLOAD_FLOAT_EXTREMES(double, double, float)

__OFFLOAD_C_INLINE float rsqrtf(float __x) { return 1 / sqrtf(__x); }
__OFFLOAD_INLINE float rsqrt(float __x) { return rsqrtf(__x); }
__OFFLOAD_C_INLINE double rsqrt(double __x) { return 1 / sqrt(__x); }
__OFFLOAD_INLINE float normcdff(float __x) { return erfcf(__x * (float)-M_SQRT1_2) / 2; }
__OFFLOAD_INLINE double normcdf(double __x) { return erfc(__x * -M_SQRT1_2) / 2; }
__OFFLOAD_INLINE float fdividef(float __x, float __y) { return __x / __y; }

// CUDA allows its fast forms to be less exact. These are the exact ones, so every device agrees.
__OFFLOAD_C_INLINE float __sinf(float __x) { return sinf(__x); }
__OFFLOAD_C_INLINE float __cosf(float __x) { return cosf(__x); }
__OFFLOAD_C_INLINE float __tanf(float __x) { return tanf(__x); }
__OFFLOAD_C_INLINE float __expf(float __x) { return expf(__x); }
__OFFLOAD_C_INLINE float __exp10f(float __x) { return exp10f(__x); }
__OFFLOAD_C_INLINE float __logf(float __x) { return logf(__x); }
__OFFLOAD_C_INLINE float __log2f(float __x) { return log2f(__x); }
__OFFLOAD_C_INLINE float __log10f(float __x) { return log10f(__x); }
__OFFLOAD_C_INLINE float __powf(float __x, float __y) { return powf(__x, __y); }
__OFFLOAD_DEVICE float __fdividef(float __x, float __y) { return __x / __y; }
__OFFLOAD_C_INLINE void __sincosf(float __x, float *__sine, float *__cosine) { sincosf(__x, __sine, __cosine); }
__OFFLOAD_DEVICE float __saturatef(float __x) { return fminf(fmaxf(__x, 0), 1); }

// Each of these rounds by itself, and is never fused with its neighbour.
#define __OFFLOAD_ROUNDED(name, type, value)                                                                           \
  __OFFLOAD_DEVICE type name(type __x, type __y) { _Pragma("clang fp contract(off)") return value; }
__OFFLOAD_ROUNDED(__fadd_rn, float, (__x + __y))
__OFFLOAD_ROUNDED(__fsub_rn, float, (__x - __y))
__OFFLOAD_ROUNDED(__fmul_rn, float, (__x * __y))
__OFFLOAD_ROUNDED(__fdiv_rn, float, (__x / __y))
__OFFLOAD_ROUNDED(__dadd_rn, double, (__x + __y))
__OFFLOAD_ROUNDED(__dsub_rn, double, (__x - __y))
__OFFLOAD_ROUNDED(__dmul_rn, double, (__x * __y))
__OFFLOAD_ROUNDED(__ddiv_rn, double, (__x / __y))
__OFFLOAD_DEVICE float __fmaf_rn(float __x, float __y, float __z) { return fmaf(__x, __y, __z); }
__OFFLOAD_DEVICE double __fma_rn(double __x, double __y, double __z) { return fma(__x, __y, __z); }
__OFFLOAD_DEVICE float __frcp_rn(float __x) { return 1 / __x; }
__OFFLOAD_DEVICE float __fsqrt_rn(float __x) { return sqrtf(__x); }
__OFFLOAD_DEVICE double __dsqrt_rn(double __x) { return sqrt(__x); }

__OFFLOAD_DEVICE int __popc(unsigned __x) { return __builtin_popcount(__x); }
__OFFLOAD_DEVICE int __popcll(unsigned long long __x) { return __builtin_popcountll(__x); }
__OFFLOAD_DEVICE int __clz(int __x) { return __x == 0 ? 32 : __builtin_clz(__x); }
__OFFLOAD_DEVICE int __clzll(long long __x) { return __x == 0 ? 64 : __builtin_clzll(__x); }
__OFFLOAD_DEVICE int __ffs(int __x) { return __builtin_ffs(__x); }
__OFFLOAD_DEVICE int __ffsll(long long __x) { return __builtin_ffsll(__x); }
__OFFLOAD_DEVICE unsigned __brev(unsigned __x) { return __builtin_bitreverse32(__x); }
__OFFLOAD_DEVICE unsigned long long __brevll(unsigned long long __x) { return __builtin_bitreverse64(__x); }

__OFFLOAD_DEVICE int __mulhi(int __x, int __y) { return (long long)__x * __y >> 32; }
__OFFLOAD_DEVICE unsigned __umulhi(unsigned __x, unsigned __y) { return (unsigned long long)__x * __y >> 32; }
__OFFLOAD_DEVICE long long __mul64hi(long long __x, long long __y) { return (__int128)__x * __y >> 64; }
__OFFLOAD_DEVICE unsigned long long __umul64hi(unsigned long long __x, unsigned long long __y) {
  return (unsigned __int128)__x * __y >> 64;
}
__OFFLOAD_DEVICE int __mul24(int __x, int __y) { return (unsigned)(__x << 8 >> 8) * (unsigned)(__y << 8 >> 8); }
__OFFLOAD_DEVICE unsigned __umul24(unsigned __x, unsigned __y) { return (__x & 0xffffff) * (__y & 0xffffff); }

__OFFLOAD_DEVICE unsigned __funnelshift_l(unsigned __low, unsigned __high, unsigned __shift) {
  return ((unsigned long long)__high << 32 | __low) << (__shift & 31) >> 32;
}
__OFFLOAD_DEVICE unsigned __funnelshift_r(unsigned __low, unsigned __high, unsigned __shift) {
  return ((unsigned long long)__high << 32 | __low) >> (__shift & 31);
}
__OFFLOAD_DEVICE unsigned __byte_perm(unsigned __low, unsigned __high, unsigned __selectors) {
  unsigned long long __bytes = (unsigned long long)__high << 32 | __low;
  unsigned __result = 0;
  for (int __index = 0; __index < 4; __index++)
    __result |= (__bytes >> 8 * (__selectors >> 4 * __index & 7) & 0xff) << 8 * __index;
  return __result;
}

__OFFLOAD_DEVICE int __float_as_int(float __x) { return __builtin_bit_cast(int, __x); }
__OFFLOAD_DEVICE unsigned __float_as_uint(float __x) { return __builtin_bit_cast(unsigned, __x); }
__OFFLOAD_DEVICE float __int_as_float(int __x) { return __builtin_bit_cast(float, __x); }
__OFFLOAD_DEVICE float __uint_as_float(unsigned __x) { return __builtin_bit_cast(float, __x); }
__OFFLOAD_DEVICE long long __double_as_longlong(double __x) { return __builtin_bit_cast(long long, __x); }
__OFFLOAD_DEVICE double __longlong_as_double(long long __x) { return __builtin_bit_cast(double, __x); }

__OFFLOAD_DEVICE float __int2float_rn(int __x) { return __x; }
__OFFLOAD_DEVICE float __uint2float_rn(unsigned __x) { return __x; }
__OFFLOAD_DEVICE float __double2float_rn(double __x) { return __x; }

__OFFLOAD_TO_INTEGER(__float2int, float, int)
__OFFLOAD_TO_INTEGER(__float2uint, float, unsigned)
__OFFLOAD_TO_INTEGER(__double2int, double, int)
