#pragma once
#include "abi.h"
#include <string.h>

#define REINTERPRET(to, from, value) (*(to *)memcpy(&(to){0}, &(from){value}, sizeof(to)))

// One operation on doubles, in any rounding but ROUND_AWAY. It uses as many of the operands as it needs.
double compute_rounded(RoundedOperation operation, Rounding rounding, double a, double b, double c);
// The value that a narrower format would hold. Its precision counts the leading bit.
double narrow_float(double value, int precision, int exponent_bits, Rounding rounding);

// The conversions that LLVM calls where the CPU has none. Only recent versions of GCC's support library have them.
__bf16 float_to_bfloat(float value);
__bf16 double_to_bfloat(double value);
_Float16 float_to_half(float value);
_Float16 double_to_half(double value);
float half_to_float(_Float16 value);
