// The functions of C's math that need no library of their own. It follows our <math.h>, or the system's.
#pragma once

// clang-format off
#define __OFFLOAD_EACH_INSTRUCTION(define) \
  define(ceil, 1) define(floor, 1) define(trunc, 1) define(round, 1)    define(rint, 1) define(nearbyint, 1) \
  define(fabs, 1) define(sqrt, 1)  define(fma, 3)   define(copysign, 2) define(fmin, 2) define(fmax, 2)
// clang-format on

#define __OFFLOAD_INSTRUCTION(name, count)                                                                             \
  __OFFLOAD_C_INLINE float name##f __OFFLOAD_PARAMETERS_##count(float) {                                               \
    return __builtin_##name##f __OFFLOAD_ARGUMENTS_##count;                                                            \
  }                                                                                                                    \
  __OFFLOAD_C_INLINE double name __OFFLOAD_PARAMETERS_##count(double) {                                                \
    return __builtin_##name __OFFLOAD_ARGUMENTS_##count;                                                               \
  }
__OFFLOAD_EACH_INSTRUCTION(__OFFLOAD_INSTRUCTION)

#define __OFFLOAD_DERIVED(type, f)                                                                                     \
  __OFFLOAD_C_INLINE type fdim##f(type __x, type __y) { return __x <= __y ? 0 : __x - __y; }                           \
  __OFFLOAD_C_INLINE type ldexp##f(type __x, int __power) { return __builtin_ldexp##f(__x, __power); }                 \
  __OFFLOAD_C_INLINE type scalbn##f(type __x, int __power) { return __builtin_ldexp##f(__x, __power); }                \
  __OFFLOAD_C_INLINE type frexp##f(type __x, int *__power) { return __builtin_frexp##f(__x, __power); }                \
  __OFFLOAD_C_INLINE long lrint##f(type __x) { return (long)rint##f(__x); }                                            \
  __OFFLOAD_C_INLINE long lround##f(type __x) { return (long)round##f(__x); }                                          \
  __OFFLOAD_C_INLINE long long llrint##f(type __x) { return (long long)rint##f(__x); }                                 \
  __OFFLOAD_C_INLINE long long llround##f(type __x) { return (long long)round##f(__x); }                               \
  __OFFLOAD_C_INLINE type nan##f(const char *) { return __builtin_nan##f(""); }                                        \
  __OFFLOAD_C_INLINE type modf##f(type __x, type *__whole) {                                                           \
    *__whole = trunc##f(__x);                                                                                          \
    return copysign##f(__builtin_isinf(__x) ? 0 : __x - *__whole, __x);                                                \
  }                                                                                                                    \
  __OFFLOAD_C_INLINE void sincos##f(type __x, type *__sine, type *__cosine) {                                          \
    *__sine = sin##f(__x);                                                                                             \
    *__cosine = cos##f(__x);                                                                                           \
  }
__OFFLOAD_DERIVED(float, f)
__OFFLOAD_DERIVED(double, )
