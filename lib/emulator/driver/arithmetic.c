// Arithmetic that a GPU has instructions for, and that compiled code here calls a function for.
#include "arithmetic.h"
#include <fenv.h>
#include <math.h>
#include <stdbool.h>

double compute_rounded(RoundedOperation operation, Rounding rounding, double a, double b, double c) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  // Being volatile keeps the arithmetic between the two changes of mode.
  volatile double x = a, result;
  fesetround(modes[rounding]);
  result = operation == ROUNDED_ADD        ? x + b
           : operation == ROUNDED_SUBTRACT ? x - b
           : operation == ROUNDED_MULTIPLY ? x * b
           : operation == ROUNDED_DIVIDE   ? x / b
           : operation == ROUNDED_FMA      ? fma(x, b, c)
                                           : sqrt(x);
  fesetround(FE_TONEAREST);
  return result;
}

double narrow_float(double value, int precision, int exponent_bits, Rounding rounding) {
  static double (*const to_whole[])(double) = {nearbyint, trunc, floor, ceil, round};
  if (value == 0 || !isfinite(value))
    return value;
  int bias = (1 << (exponent_bits - 1)) - 1, exponent = ilogb(value);
  int last_place = (exponent > 1 - bias ? exponent : 1 - bias) - (precision - 1);
  double result = scalbn(to_whole[rounding](scalbn(value, -last_place)), last_place);
  double largest = scalbn(2 - scalbn(1, 1 - precision), bias);
  bool is_inward = rounding == ROUND_TO_ZERO || rounding == (value > 0 ? ROUND_DOWN : ROUND_UP);
  return fabs(result) <= largest ? result : copysign(is_inward ? largest : INFINITY, value);
}

__bf16 float_to_bfloat(float value) {
  uint32_t bits = REINTERPRET(uint32_t, float, value);
  uint32_t rounded = isnan(value) ? bits | 1 << 22 : bits + 0x7fff + (bits >> 16 & 1);
  return REINTERPRET(__bf16, uint16_t, rounded >> 16);
}

__bf16 double_to_bfloat(double value) { return float_to_bfloat(narrow_float(value, 8, 8, ROUND_TO_EVEN)); }

// Times this, a half is a float with the same exponent field, also if it is subnormal.
#define HALF_SCALE 0x1p-112f

_Float16 double_to_half(double value) {
  uint32_t bits = REINTERPRET(uint32_t, float, (float)narrow_float(value, 11, 5, ROUND_TO_EVEN) * HALF_SCALE);
  return REINTERPRET(_Float16, uint16_t, (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff));
}

_Float16 float_to_half(float value) { return double_to_half(value); }

float half_to_float(_Float16 value) {
  uint32_t bits = REINTERPRET(uint16_t, _Float16, value), special = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return REINTERPRET(float, uint32_t, (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | special) / HALF_SCALE;
}
