// The math functions that CUDA has and C's library lacks, made from those that it has.
#pragma once

#define __OFFLOAD_GEOMETRY(type, f)                                                                                    \
  __OFFLOAD_C_INLINE void sincospi##f(type __x, type *__sine, type *__cosine) {                                        \
    /* Taking off whole quarter turns is exact, so whole and half numbers give exactly 0 or 1. */                      \
    type __turn = __x - 2 * trunc(__x / 2), __quarters = rint(2 * __turn),                                             \
         __angle = (__turn - __quarters / 2) * (type)M_PI;                                                             \
    int __quadrant = __offload_to_integer<int>(__quarters, __offload_rz) & 3;                                          \
    type __cycle[] = {sin(__angle), cos(__angle), 0 - sin(__angle), -cos(__angle)};                                    \
    *__sine = __cycle[__quadrant] == 0 ? copysign((type)0, __x) : __cycle[__quadrant];                                 \
    *__cosine = __cycle[(__quadrant + 1) & 3];                                                                         \
  }                                                                                                                    \
  __OFFLOAD_C_INLINE type sinpi##f(type __x) {                                                                         \
    type __sine, __cosine;                                                                                             \
    return sincospi##f(__x, &__sine, &__cosine), __sine;                                                               \
  }                                                                                                                    \
  __OFFLOAD_C_INLINE type cospi##f(type __x) {                                                                         \
    type __sine, __cosine;                                                                                             \
    return sincospi##f(__x, &__sine, &__cosine), __cosine;                                                             \
  }                                                                                                                    \
  __OFFLOAD_INLINE type rcbrt##f(type __x) { return 1 / cbrt(__x); }                                                   \
  __OFFLOAD_INLINE type rhypot##f(type __x, type __y) { return 1 / hypot(__x, __y); }                                  \
  __OFFLOAD_INLINE type norm3d##f(type __x, type __y, type __z) { return hypot(hypot(__x, __y), __z); }                \
  __OFFLOAD_INLINE type rnorm3d##f(type __x, type __y, type __z) { return 1 / norm3d##f(__x, __y, __z); }              \
  __OFFLOAD_INLINE type norm4d##f(type __x, type __y, type __z, type __w) {                                            \
    return hypot(hypot(__x, __y), hypot(__z, __w));                                                                    \
  }                                                                                                                    \
  __OFFLOAD_INLINE type rnorm4d##f(type __x, type __y, type __z, type __w) {                                           \
    return 1 / norm4d##f(__x, __y, __z, __w);                                                                          \
  }                                                                                                                    \
  __OFFLOAD_DEVICE type norm##f(int __count, const type *__values) {                                                   \
    type __length = 0;                                                                                                 \
    for (int __index = 0; __index < __count; __index++)                                                                \
      __length = hypot(__length, __values[__index]);                                                                   \
    return __length;                                                                                                   \
  }                                                                                                                    \
  __OFFLOAD_DEVICE type rnorm##f(int __count, const type *__values) { return 1 / norm##f(__count, __values); }         \
  __OFFLOAD_C_INLINE type scalbln##f(type __x, long __power) {                                                         \
    return ldexp##f(__x, min(max(__power, -9999l), 9999l));                                                            \
  }                                                                                                                    \
  __OFFLOAD_C_INLINE type remquo##f(type __x, type __y, int *__quotient) {                                             \
    /* Only the quotient's lowest three bits are promised. */                                                          \
    type __reduced = fmod(__x, 8 * __y), __rest = remainder(__reduced, __y);                                           \
    *__quotient = __offload_to_integer<int>(__reduced / __y - __rest / __y, __offload_rn) % 8;                         \
    return __rest;                                                                                                     \
  }
__OFFLOAD_GEOMETRY(float, f)
__OFFLOAD_GEOMETRY(double, )

/// exp(x * x) * erfc(x).
__OFFLOAD_INLINE double erfcx(double __x) {
  if (__x < -27)
    return INFINITY;
  if (__x < 8) {
    // exp would magnify the rounding error of the square, so that error is carried along.
    _Pragma("clang fp contract(off)") double __square = __x * __x;
    return exp(__square) * erfc(__x) * (1 + fma(__x, __x, -__square));
  }
  // Laplace's continued fraction, where erfc would underflow.
  double __fraction = __x;
  for (int __term = 16; __term > 0; __term--)
    __fraction = __x + __term / 2.0 / __fraction;
  return M_2_SQRTPI / 2 / __fraction;
}

/// The x at which erfc is `tail`, for a tail up to 1/2. Newton's method on log(erfc(x)) converges from any start.
__OFFLOAD_INLINE double __offload_erfc_root(double __tail) {
  if (__tail == 0)
    return INFINITY;
  double __logarithm = log(__tail), __x = sqrt(-__logarithm);
  for (int __step = 0; __step < 6; __step++) {
    double __scaled = erfcx(__x);
    __x += (log(__scaled) - __x * __x - __logarithm) * __scaled / M_2_SQRTPI;
  }
  return __x;
}

__OFFLOAD_INLINE double erfinv(double __y) {
  if (!(fabs(__y) < 0.5))
    return copysign(__offload_erfc_root(1 - fabs(__y)), __y);
  double __x = __y / M_2_SQRTPI;
  for (int __step = 0; __step < 4; __step++)
    __x -= (erf(__x) - __y) * exp(__x * __x) / M_2_SQRTPI;
  return copysign(__x, __y);
}
__OFFLOAD_INLINE double erfcinv(double __y) { return __y < 0.5 ? __offload_erfc_root(__y) : erfinv(1 - __y); }
__OFFLOAD_INLINE double normcdfinv(double __p) { return 0 - M_SQRT2 * erfcinv(2 * __p); }

/// The modified Bessel function of order 0 or 1, by its power series, whose terms all have one sign.
__OFFLOAD_INLINE double __offload_bessel_i(int __order, double __x) {
  double __term = __order == 0 ? 1 : __x / 2, __sum = __term;
  for (int __k = 1; fabs(__term) > DBL_EPSILON / 4 * fabs(__sum); __k++)
    __sum += __term *= __x * __x / (4.0 * __k * (__k + __order));
  return __sum;
}
__OFFLOAD_DEVICE double cyl_bessel_i0(double __x) { return __offload_bessel_i(0, __x); }
__OFFLOAD_DEVICE double cyl_bessel_i1(double __x) { return __offload_bessel_i(1, __x); }

/// The Bessel functions of any order, from those of orders 0 and 1. As in CUDA, a negative order gives NaN.
__OFFLOAD_INLINE double __offload_bessel_upward(int __order, double __x, double __current, double __next) {
  for (int __k = 1; __k <= __order; __k++) {
    double __after = isinf(__next) ? __next : 2.0 * __k / __x * __next - __current;
    __current = __next, __next = __after;
  }
  return __order < 0 ? NAN : __current;
}
__OFFLOAD_INLINE double __offload_yn(int __order, double __x) {
  return __offload_bessel_upward(__order, __x, y0(__x), y1(__x));
}
__OFFLOAD_INLINE double __offload_jn(int __order, double __x) {
  if (!(fabs(__x) < __order))
    return __offload_bessel_upward(__order, __x, j0(__x), j1(__x));
  // Going upward is unstable here. The ratios of neighbouring orders are stable downward, from any start far enough up.
  double __ratio = 0, __product = 1;
  for (long __k = __order + 20 + (long)sqrt(60.0 * __order); __k > fabs(__x); __k--) {
    __ratio = __x / (2 * __k - __x * __ratio);
    __product *= __k <= __order ? __ratio : 1;
  }
  return __product * __offload_bessel_upward((int)fabs(__x), __x, j0(__x), j1(__x));
}

// ROCm's math library has only the orders 0 and 1.
#ifdef __AMDGPU__
__OFFLOAD_C_INLINE double jn(int __order, double __x) { return __offload_jn(__order, __x); }
__OFFLOAD_C_INLINE double yn(int __order, double __x) { return __offload_yn(__order, __x); }
__OFFLOAD_C_INLINE float jnf(int __order, float __x) { return __offload_jn(__order, __x); }
__OFFLOAD_C_INLINE float ynf(int __order, float __x) { return __offload_yn(__order, __x); }
#endif

#define __OFFLOAD_THROUGH_DOUBLE(linkage, name)                                                                        \
  linkage float name##f(float __x) { return name((double)__x); }                                                       \
  template <class __T>                                                                                                 \
    requires std::is_same_v<__T, float>                                                                                \
  linkage float name(__T __x) {                                                                                        \
    return name##f(__x);                                                                                               \
  }
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_INLINE, erfcx)
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_INLINE, erfinv)
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_INLINE, erfcinv)
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_INLINE, normcdfinv)
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_DEVICE, cyl_bessel_i0)
__OFFLOAD_THROUGH_DOUBLE(__OFFLOAD_DEVICE, cyl_bessel_i1)

// CUDA's C++ overloads for floats, where the standard library has none.
#define __OFFLOAD_FOR_FLOAT(name)                                                                                      \
  template <class __T>                                                                                                 \
    requires std::is_same_v<__T, float>                                                                                \
  __OFFLOAD_INLINE float name(__T __x) {                                                                               \
    return name##f(__x);                                                                                               \
  }
__OFFLOAD_FOR_FLOAT(sinpi)
__OFFLOAD_FOR_FLOAT(cospi)
__OFFLOAD_FOR_FLOAT(rcbrt)
__OFFLOAD_FOR_FLOAT(exp10)
__OFFLOAD_INLINE void sincos(float __x, float *__sine, float *__cosine) { sincosf(__x, __sine, __cosine); }
__OFFLOAD_INLINE void sincospi(float __x, float *__sine, float *__cosine) { sincospif(__x, __sine, __cosine); }

__OFFLOAD_C_INLINE float __tanhf(float __x) { return tanhf(__x); }
__OFFLOAD_INLINE double fdivide(double __x, double __y) { return __x / __y; }

#define __OFFLOAD_CLASSIFICATIONS(type, f)                                                                             \
  __OFFLOAD_C_INLINE int __finite##f(type __x) { return isfinite(__x); }                                               \
  __OFFLOAD_C_INLINE int __isinf##f(type __x) { return isinf(__x); }                                                   \
  __OFFLOAD_C_INLINE int __isnan##f(type __x) { return isnan(__x); }                                                   \
  __OFFLOAD_C_INLINE int __signbit##f(type __x) { return signbit(__x); }
__OFFLOAD_CLASSIFICATIONS(float, f)
__OFFLOAD_CLASSIFICATIONS(double, )
