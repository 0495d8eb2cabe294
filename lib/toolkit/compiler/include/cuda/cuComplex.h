// CUDA's complex numbers: a float2 or a double2 that holds the real part, then the imaginary one.
// The guard is the toolkit's own, since the toolkit's other headers may find its copy of this one.
#ifndef CU_COMPLEX_H_
#define CU_COMPLEX_H_

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define __OFFLOAD_COMPLEX(complex, real, f)                                                                            \
  __OFFLOAD_INLINE complex make_##complex(real __x, real __y) { return {__x, __y}; }                                   \
  __OFFLOAD_INLINE real cuCreal##f(complex __a) { return __a.x; }                                                      \
  __OFFLOAD_INLINE real cuCimag##f(complex __a) { return __a.y; }                                                      \
  __OFFLOAD_INLINE complex cuConj##f(complex __a) { return {__a.x, -__a.y}; }                                          \
  __OFFLOAD_INLINE complex cuCadd##f(complex __a, complex __b) { return {__a.x + __b.x, __a.y + __b.y}; }              \
  __OFFLOAD_INLINE complex cuCsub##f(complex __a, complex __b) { return {__a.x - __b.x, __a.y - __b.y}; }              \
  __OFFLOAD_INLINE complex cuCmul##f(complex __a, complex __b) {                                                       \
    return {__a.x * __b.x - __a.y * __b.y, __a.x * __b.y + __a.y * __b.x};                                             \
  }                                                                                                                    \
  __OFFLOAD_INLINE complex cuCfma##f(complex __a, complex __b, complex __c) {                                          \
    return cuCadd##f(cuCmul##f(__a, __b), __c);                                                                        \
  }                                                                                                                    \
  __OFFLOAD_INLINE complex cuCdiv##f(complex __a, complex __b) {                                                       \
    _Complex real __quotient = __builtin_complex(__a.x, __a.y) / __builtin_complex(__b.x, __b.y);                      \
    return {__real__ __quotient, __imag__ __quotient};                                                                 \
  }                                                                                                                    \
  __OFFLOAD_INLINE real cuCabs##f(complex __a) {                                                                       \
    /* Dividing by the larger part keeps the squares in range, and needs no math library. */                           \
    real __large = max(fabs(__a.x), fabs(__a.y)), __ratio = min(fabs(__a.x), fabs(__a.y)) / __large;                   \
    return __large == 0 || isinf(__large) ? fabs(__a.x) + fabs(__a.y) : __large * sqrt(1 + __ratio * __ratio);         \
  }
__OFFLOAD_COMPLEX(cuFloatComplex, float, f)
__OFFLOAD_COMPLEX(cuDoubleComplex, double, )

__OFFLOAD_INLINE cuComplex make_cuComplex(float __x, float __y) { return {__x, __y}; }
__OFFLOAD_INLINE cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex __a) { return {__a.x, __a.y}; }
__OFFLOAD_INLINE cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex __a) { return {(float)__a.x, (float)__a.y}; }

#endif
