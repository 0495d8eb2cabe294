// C's math for kernels. What a GPU has an instruction for is inline; the rest comes from a device math library.
#pragma once

#include <llvm-offload/linkage.h>

typedef float float_t;
typedef double double_t;

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define fpclassify(x) __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x)

#ifdef __cplusplus
#define __OFFLOAD_CLASSIFY(name)                                                                                       \
  __OFFLOAD_INLINE bool name(float __x) { return __builtin_##name(__x); }                                              \
  __OFFLOAD_INLINE bool name(double __x) { return __builtin_##name(__x); }
__OFFLOAD_CLASSIFY(isnan)
__OFFLOAD_CLASSIFY(isinf)
__OFFLOAD_CLASSIFY(isfinite)
__OFFLOAD_CLASSIFY(isnormal)
__OFFLOAD_CLASSIFY(signbit)

// C++ also has each function for floats under its plain name. Any other mix of arguments is taken as doubles.
#define __OFFLOAD_OVERLOAD(name, parameters, arguments)                                                                \
  __OFFLOAD_INLINE auto name parameters { return name##f arguments; }                                                  \
  template <class... __T> __OFFLOAD_INLINE auto name(__T... __values) -> decltype(name((double)__values...)) {         \
    return name((double)__values...);                                                                                  \
  }
#else
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

#define __OFFLOAD_OVERLOAD(name, parameters, arguments)
#endif

#define __OFFLOAD_LIBRARY(name, count)                                                                                 \
  __OFFLOAD_EXTERN __attribute__((const, nothrow)) float name##f __OFFLOAD_PARAMETERS_##count(float);                  \
  __OFFLOAD_EXTERN __attribute__((const, nothrow)) double name __OFFLOAD_PARAMETERS_##count(double);                   \
  __OFFLOAD_OVERLOAD(name, __OFFLOAD_PARAMETERS_##count(float), __OFFLOAD_ARGUMENTS_##count)

// clang-format off
__OFFLOAD_LIBRARY(sin, 1)   __OFFLOAD_LIBRARY(cos, 1)       __OFFLOAD_LIBRARY(tan, 1)
__OFFLOAD_LIBRARY(asin, 1)  __OFFLOAD_LIBRARY(acos, 1)      __OFFLOAD_LIBRARY(atan, 1)   __OFFLOAD_LIBRARY(atan2, 2)
__OFFLOAD_LIBRARY(sinh, 1)  __OFFLOAD_LIBRARY(cosh, 1)      __OFFLOAD_LIBRARY(tanh, 1)
__OFFLOAD_LIBRARY(asinh, 1) __OFFLOAD_LIBRARY(acosh, 1)     __OFFLOAD_LIBRARY(atanh, 1)
__OFFLOAD_LIBRARY(exp, 1)   __OFFLOAD_LIBRARY(exp2, 1)      __OFFLOAD_LIBRARY(exp10, 1)  __OFFLOAD_LIBRARY(expm1, 1)
__OFFLOAD_LIBRARY(log, 1)   __OFFLOAD_LIBRARY(log2, 1)      __OFFLOAD_LIBRARY(log10, 1)  __OFFLOAD_LIBRARY(log1p, 1)
__OFFLOAD_LIBRARY(pow, 2)   __OFFLOAD_LIBRARY(cbrt, 1)      __OFFLOAD_LIBRARY(hypot, 2)  __OFFLOAD_LIBRARY(logb, 1)
__OFFLOAD_LIBRARY(erf, 1)   __OFFLOAD_LIBRARY(erfc, 1)      __OFFLOAD_LIBRARY(lgamma, 1) __OFFLOAD_LIBRARY(tgamma, 1)
__OFFLOAD_LIBRARY(fmod, 2)  __OFFLOAD_LIBRARY(remainder, 2) __OFFLOAD_LIBRARY(nextafter, 2)

__OFFLOAD_EXTERN __attribute__((const, nothrow)) int ilogbf(float);
// clang-format on
__OFFLOAD_EXTERN __attribute__((const, nothrow)) int ilogb(double);

// It calls the functions above.
#include <llvm-offload/math-inline.h>

#ifdef __cplusplus
#define __OFFLOAD_OVERLOAD_INSTRUCTION(name, count)                                                                    \
  __OFFLOAD_OVERLOAD(name, __OFFLOAD_PARAMETERS_##count(float), __OFFLOAD_ARGUMENTS_##count)
__OFFLOAD_EACH_INSTRUCTION(__OFFLOAD_OVERLOAD_INSTRUCTION)
__OFFLOAD_OVERLOAD(fdim, (float __x, float __y), (__x, __y))
__OFFLOAD_OVERLOAD(lrint, (float __x), (__x))
__OFFLOAD_OVERLOAD(lround, (float __x), (__x))
__OFFLOAD_INLINE float ldexp(float __x, int __power) { return ldexpf(__x, __power); }
__OFFLOAD_INLINE float scalbn(float __x, int __power) { return ldexpf(__x, __power); }
__OFFLOAD_INLINE float frexp(float __x, int *__power) { return frexpf(__x, __power); }
__OFFLOAD_INLINE float modf(float __x, float *__whole) { return modff(__x, __whole); }
__OFFLOAD_INLINE void sincos(float __x, float *__sine, float *__cosine) { sincosf(__x, __sine, __cosine); }
__OFFLOAD_INLINE float abs(float __x) { return fabsf(__x); }
__OFFLOAD_INLINE double abs(double __x) { return fabs(__x); }
#endif
