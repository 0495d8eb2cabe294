// CUDA's 8-bit floats. E4M3 reaches 448 and has no infinity; E5M2 is the upper byte of a half.
// The guard is the toolkit's own, since the toolkit's other headers may find its copy of this one.
#ifndef __CUDA_FP8_H__
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__

#include <cuda_bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned int __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

__OFFLOAD_INLINE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float __x, __nv_saturation_t __saturation,
                                                          __nv_fp8_interpretation_t __format) {
  bool __isE4M3 = __format == __NV_E4M3;
  int __fractionBits = __isE4M3 ? 3 : 2, __leastExponent = __isE4M3 ? -6 : -14, __largest = __isE4M3 ? 0x7e : 0x7b;
  if (__x != __x)
    return 0x7f;
  float __magnitude = fminf(fabsf(__x), 0x1p20f);
  int __exponent = max((__builtin_bit_cast(int, __magnitude) >> 23) - 127, __leastExponent);
  int __significand = rintf(__magnitude * __builtin_bit_cast(float, (127 + __fractionBits - __exponent) << 23));
  // The significand's leading 1 carries into the exponent's field. After the largest number comes infinity, or NaN.
  int __bits =
      min(((__exponent - __leastExponent) << __fractionBits) + __significand, __largest + (__saturation == __NV_NOSAT));
  return __bits | (__builtin_signbit(__x) ? 0x80 : 0);
}

__OFFLOAD_INLINE __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t __bits, __nv_fp8_interpretation_t __format) {
  int __magnitude = __bits & 0x7f;
  if (__magnitude > (__format == __NV_E4M3 ? 0x7e : 0x7c))
    return {0x7fff};
  if (__format == __NV_E5M2)
    return {(unsigned short)(__bits << 8)};
  // In a half's fields, the exponent is 8 too small.
  return __half(256 * __offload_half_value((__bits & 0x80) << 8 | __magnitude << 7));
}

__OFFLOAD_INLINE __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t __bits,
                                                        __nv_fp8_interpretation_t __format) {
  return {__nv_cvt_fp8_to_halfraw(__bits, __format).x, __nv_cvt_fp8_to_halfraw(__bits >> 8, __format).x};
}

#define __OFFLOAD_TO_FP8(name, type, value)                                                                            \
  __OFFLOAD_INLINE __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(type __x, __nv_saturation_t __saturation,               \
                                                               __nv_fp8_interpretation_t __format) {                   \
    return __nv_cvt_float_to_fp8(value, __saturation, __format);                                                       \
  }
__OFFLOAD_TO_FP8(double, double, __offload_to_odd_float(__x))
__OFFLOAD_TO_FP8(halfraw, __half_raw, __offload_half_value(__x.x))
__OFFLOAD_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __offload_bfloat16_value(__x.x))

#define __OFFLOAD_TO_FP8_PAIR(name, pair, type)                                                                        \
  __OFFLOAD_INLINE __nv_fp8x2_storage_t __nv_cvt_##name##2_to_fp8x2(pair __x, __nv_saturation_t __saturation,          \
                                                                    __nv_fp8_interpretation_t __format) {              \
    return __nv_cvt_##name##_to_fp8(type{__x.x}, __saturation, __format) |                                             \
           __nv_cvt_##name##_to_fp8(type{__x.y}, __saturation, __format) << 8;                                         \
  }
__OFFLOAD_TO_FP8_PAIR(float, float2, float)
__OFFLOAD_TO_FP8_PAIR(double, double2, double)
__OFFLOAD_TO_FP8_PAIR(halfraw, __half2_raw, __half_raw)
__OFFLOAD_TO_FP8_PAIR(bfloat16raw, __nv_bfloat162_raw, __nv_bfloat16_raw)

// The types' constructors saturate. Their conversions give what those of a half with the same value give.
#define __OFFLOAD_FP8_TYPES(one, two, four, format)                                                                    \
  struct one {                                                                                                         \
    __nv_fp8_storage_t __x;                                                                                            \
    one() = default;                                                                                                   \
    __OFFLOAD_METHOD explicit one(float __value) : __x(__nv_cvt_float_to_fp8(__value, __NV_SATFINITE, format)) {}      \
    template <class __T>                                                                                               \
      requires(__is_arithmetic(__T))                                                                                   \
    __OFFLOAD_METHOD explicit one(__T __value) : one(__offload_to_odd_float(__value)) {}                               \
    __OFFLOAD_METHOD explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); }                 \
    __OFFLOAD_METHOD explicit operator __nv_bfloat16() const { return (float)operator __half(); }                      \
    template <class __T>                                                                                               \
      requires(__is_arithmetic(__T))                                                                                   \
    __OFFLOAD_METHOD explicit operator __T() const {                                                                   \
      return (__T) operator __half();                                                                                  \
    }                                                                                                                  \
  };                                                                                                                   \
  struct two {                                                                                                         \
    __nv_fp8x2_storage_t __x;                                                                                          \
    two() = default;                                                                                                   \
    template <class __Pair>                                                                                            \
      requires requires(__Pair __value) { __value.y; }                                                                 \
    __OFFLOAD_METHOD explicit two(__Pair __value) : __x(one(__value.x).__x | one(__value.y).__x << 8) {}               \
    __OFFLOAD_METHOD explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); }             \
    __OFFLOAD_METHOD explicit operator float2() const { return __half22float2(operator __half2()); }                   \
  };                                                                                                                   \
  struct four {                                                                                                        \
    __nv_fp8x4_storage_t __x;                                                                                          \
    four() = default;                                                                                                  \
    template <class __Pair>                                                                                            \
    __OFFLOAD_METHOD explicit four(__Pair __low, __Pair __high)                                                        \
        : __x(two(__low).__x | (unsigned)two(__high).__x << 16) {}                                                     \
    template <class __Vector>                                                                                          \
      requires requires(__Vector __value) { __value.w; }                                                               \
    __OFFLOAD_METHOD explicit four(__Vector __value)                                                                   \
        : __x(two(__value).__x | one(__value.z).__x << 16 | (unsigned)one(__value.w).__x << 24) {}                     \
    __OFFLOAD_METHOD explicit operator float4() const {                                                                \
      __half2 __low = __nv_cvt_fp8x2_to_halfraw2(__x, format), __high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format); \
      return {__low.x, __low.y, __high.x, __high.y};                                                                   \
    }                                                                                                                  \
  };
__OFFLOAD_FP8_TYPES(__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, __NV_E4M3)
__OFFLOAD_FP8_TYPES(__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2, __NV_E5M2)

#endif
