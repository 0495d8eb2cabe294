// The functions of <complex.h> for regions on a GPU or the emulator, whose math libraries have only real ones.
// It is added to the sources of a library that calls one. The inverse functions use Kahan's formulas, which keep the
// sign of zero on a branch cut.
#if defined(__NVPTX__) || defined(__AMDGPU__)
#include <math.h>

#pragma omp begin declare target

typedef double _Complex Complex;
#define COMPLEX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#define RE(z) __real__(z)
#define IM(z) __imag__(z)

// Defines the function for floats too, and begins the definition for doubles. A source may have its own.
#define FUNCTION(Result, FloatResult, name)                                                                            \
  __attribute__((weak)) Result name(Complex z);                                                                        \
  __attribute__((weak)) FloatResult name##f(float _Complex z) { return name(z); }                                      \
  Result name(Complex z)
#define TO_REAL(name) FUNCTION(double, float, name)
#define TO_COMPLEX(name) FUNCTION(Complex, float _Complex, name)

static Complex times_i(Complex z) { return COMPLEX(-IM(z), RE(z)); }
static Complex over_i(Complex z) { return COMPLEX(IM(z), -RE(z)); }

// Zero times anything is zero here, so that a real argument has a real result even if that overflows.
static double scaled(double factor, double by) { return factor == 0 ? factor * copysign(1, by) : factor * by; }

TO_REAL(cabs) { return hypot(RE(z), IM(z)); }
TO_REAL(carg) { return atan2(IM(z), RE(z)); }
TO_COMPLEX(cproj) {
  return fabs(RE(z)) == INFINITY || fabs(IM(z)) == INFINITY ? COMPLEX(INFINITY, copysign(0, IM(z))) : z;
}
TO_COMPLEX(cexp) { return COMPLEX(cos(IM(z)) * exp(RE(z)), scaled(sin(IM(z)), exp(RE(z)))); }

TO_COMPLEX(clog) {
  double large = fmax(fabs(RE(z)), fabs(IM(z))), small = fmin(fabs(RE(z)), fabs(IM(z))), radius = cabs(z);
  _Bool is_near_one = radius > 0.5 && radius < 2;
  return COMPLEX(is_near_one ? log1p(fma(small, small, (large - 1) * (large + 1))) / 2 : log(radius), carg(z));
}

TO_COMPLEX(csqrt) {
  if (fabs(IM(z)) == INFINITY)
    return COMPLEX(INFINITY, IM(z));
  // The sum must neither overflow nor underflow.
  double scale = cabs(z) > 1 ? 0.25 : 0x1p108;
  double large = sqrt((fabs(RE(z)) * scale + hypot(RE(z) * scale, IM(z) * scale)) / 2) / sqrt(scale);
  double small = large == 0 ? 0 : fabs(IM(z)) / large / 2;
  return RE(z) >= 0 ? COMPLEX(large, copysign(small, IM(z))) : COMPLEX(small, copysign(large, IM(z)));
}

__attribute__((weak)) Complex cpow(Complex base, Complex power) {
  if (power == 0 || (base == 0 && RE(power) > 0))
    return power == 0;
  // A product of two complex numbers would call a function that only <complex.h> gives a GPU.
  Complex logarithm = clog(base);
  return cexp(RE(power) * logarithm + IM(power) * times_i(logarithm));
}
__attribute__((weak)) float _Complex cpowf(float _Complex base, float _Complex power) { return cpow(base, power); }

TO_COMPLEX(csinh) { return COMPLEX(sinh(RE(z)) * cos(IM(z)), scaled(sin(IM(z)), cosh(RE(z)))); }
TO_COMPLEX(ccosh) { return COMPLEX(cosh(RE(z)) * cos(IM(z)), scaled(sin(IM(z)), sinh(RE(z)))); }

TO_COMPLEX(ctanh) {
  // Beyond this the real part rounds to 1, and soon the squares below overflow.
  if (fabs(RE(z)) > 22)
    return COMPLEX(copysign(1, RE(z)), 4 * sin(IM(z)) * cos(IM(z)) * exp(-2 * fabs(RE(z))));
  double sine = sinh(RE(z)), cosine = cos(IM(z)), divisor = sine * sine + cosine * cosine;
  return COMPLEX(sine * cosh(RE(z)) / divisor, sin(IM(z)) * cosine / divisor);
}

TO_COMPLEX(csin) { return over_i(csinh(times_i(z))); }
TO_COMPLEX(ccos) { return ccosh(times_i(z)); }
TO_COMPLEX(ctan) { return over_i(ctanh(times_i(z))); }

TO_COMPLEX(casin) {
  Complex below = csqrt(COMPLEX(1 - RE(z), -IM(z))), above = csqrt(COMPLEX(1 + RE(z), IM(z)));
  return COMPLEX(atan2(RE(z), RE(below) * RE(above) - IM(below) * IM(above)),
                 asinh(RE(below) * IM(above) - IM(below) * RE(above)));
}

TO_COMPLEX(cacos) {
  Complex below = csqrt(COMPLEX(1 - RE(z), -IM(z))), above = csqrt(COMPLEX(1 + RE(z), IM(z)));
  return COMPLEX(2 * atan2(RE(below), RE(above)), asinh(RE(above) * IM(below) - IM(above) * RE(below)));
}

TO_COMPLEX(catanh) {
  double x = fabs(RE(z)), y = IM(z), distance = hypot(1 - x, y);
  double real = distance < 0.5 ? log(hypot(1 + x, y) / distance) / 2 : log1p(x / distance / distance * 4) / 4;
  return COMPLEX(copysign(real, RE(z)), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

TO_COMPLEX(casinh) { return over_i(casin(times_i(z))); }
TO_COMPLEX(catan) { return over_i(catanh(times_i(z))); }

TO_COMPLEX(cacosh) {
  Complex angle = cacos(z);
  return COMPLEX(fabs(IM(angle)), copysign(RE(angle), IM(z)));
}

#pragma omp end declare target
#endif
