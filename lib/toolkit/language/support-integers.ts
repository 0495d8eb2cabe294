/** The C behind integers and indices, in the form that support.ts describes. For wide integers, see integers.ts. */
export const INTEGERS = `
SUPPORT int64_t js_divide_trunc(int64_t a, int64_t b) { return a / b; }

SUPPORT int64_t js_divide_floor(int64_t a, int64_t b) { return a / b - (b > 0 ? a % b < 0 : a % b > 0); }

SUPPORT int64_t js_divide_ceil(int64_t a, int64_t b) { return a / b + (b > 0 ? a % b > 0 : a % b < 0); }

SUPPORT int64_t js_min_integer(int64_t a, int64_t b) { return a < b ? a : b; }

SUPPORT int64_t js_max_integer(int64_t a, int64_t b) { return a > b ? a : b; }

SUPPORT uint8_t js_clamp_integer(int64_t value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

SUPPORT int32_t js_sign_integer(int64_t value) { return (value > 0) - (value < 0); }

SUPPORT int32_t js_clz32(uint32_t value) { return value == 0 ? 32 : __builtin_clz(value); }

SUPPORT int32_t js_to_int32(double value) {
  if (__builtin_fabs(value) < 0x1p63) return (int64_t)value;
  return __builtin_isfinite(value) ? (int64_t)(value - __builtin_trunc(value * 0x1p-32) * 0x1p32) : 0;
}

// A greater float is a multiple of 2^32.
SUPPORT int32_t js_to_int32f(float value) { return __builtin_fabsf(value) < 0x1p63f ? (int64_t)value : 0; }

SUPPORT _Bool js_is_integer(double value) { return __builtin_isfinite(value) && value == __builtin_trunc(value); }

SUPPORT _Bool js_is_safe_integer(double value) { return __builtin_fabs(value) < 0x1p53 && js_is_integer(value); }

SUPPORT _Bool js_is_safe(int64_t value) { return __builtin_expect(value > -(1l << 53) && value < 1l << 53, 1); }

SUPPORT int64_t js_safe(int64_t value, int32_t check) {
  if (!js_is_safe(value)) js_fail(check, 0, 0);
  return value;
}

SUPPORT int64_t js_nonzero(int64_t divisor, int32_t check) {
  if (divisor == 0) js_fail(check, 0, 0);
  return divisor;
}

SUPPORT int64_t js_wrapping_multiply(uint64_t a, uint64_t b) { return a * b; }

SUPPORT int64_t js_saturating_multiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

// How far the bits of a double from 2^53 on lie above its wide integer.
#define js_wide_offset (__builtin_bit_cast(int64_t, 0x1p53) - (1l << 53))

SUPPORT double js_wide_to_double(int64_t wide) {
  if (js_is_safe(wide)) return wide;
  double size = __builtin_bit_cast(double, __builtin_elementwise_abs(wide) + js_wide_offset);
  return wide < 0 ? -size : size;
}

SUPPORT float js_wide_to_float(int64_t wide) { return js_is_safe(wide) ? (float)wide : (float)js_wide_to_double(wide); }

// A large one is its 53 bits of mantissa, shifted to the left.
SUPPORT int32_t js_wide_to_int32(int64_t wide) {
  if (js_is_safe(wide)) return wide;
  int64_t bits = __builtin_elementwise_abs(wide) + js_wide_offset, shift = (bits >> 52) - 1075;
  uint32_t low = shift < 32 ? (uint32_t)bits << shift : 0;
  return wide < 0 ? -low : low;
}

// Every double past 2^53 is even, and takes any base but 0, 1 and -1 out of range.
SUPPORT int64_t js_wide_exponent(int64_t wide) { return js_is_safe(wide) ? wide : wide < 0 ? -(1l << 53) : 1l << 53; }

SUPPORT int64_t js_wide_of(double whole, int32_t check) {
  if (whole != whole) js_fail(check, 0, 0);
  if (__builtin_fabs(whole) < 0x1p53) return whole;
  int64_t size = __builtin_bit_cast(int64_t, __builtin_fabs(whole)) - js_wide_offset;
  return whole < 0 ? -size : size;
}

SUPPORT int64_t js_wide_add(int64_t a, int64_t b, int32_t check) {
  if (js_is_safe(a) && js_is_safe(b) && js_is_safe(a + b)) return a + b;
  return js_wide_of(js_wide_to_double(a) + js_wide_to_double(b), check);
}

SUPPORT int64_t js_wide_subtract(int64_t a, int64_t b, int32_t check) { return js_wide_add(a, -b, check); }

SUPPORT int64_t js_wide_multiply(int64_t a, int64_t b, int32_t check) {
  int64_t product = js_saturating_multiply(a, b);
  return js_is_safe(a) && js_is_safe(b) && js_is_safe(product) ? product : js_wide_of(js_wide_to_double(a) * js_wide_to_double(b), check);
}

SUPPORT int64_t js_wide_remainder(int64_t a, int64_t b, int32_t check) {
  return js_is_safe(a) ? a % b : js_wide_of(js_remainder(js_wide_to_double(a), js_wide_to_double(b)), check);
}
${['trunc', 'floor', 'ceil']
  .map(
    (rounding) => `
SUPPORT int64_t js_wide_divide_${rounding}(int64_t a, int64_t b, int32_t check) {
  if (js_is_safe(a) && js_is_safe(b)) return js_divide_${rounding}(a, b);
  return js_wide_of(__builtin_${rounding}(js_wide_to_double(a) / js_wide_to_double(b)), check);
}
`,
  )
  .join('')}
SUPPORT void js_check_apart(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes, int32_t check) {
  if ((const char *)a < (const char *)b + b_bytes && (const char *)b < (const char *)a + a_bytes) js_fail(check, 0, 0);
}

SUPPORT int64_t js_index(int64_t index, int64_t length, int32_t check) {
  if ((uint64_t)index >= (uint64_t)length) js_fail(check, index, length);
  return index;
}

// For an index that is not negative. This is the comparison that guards make, so LLVM can tell when one has made it.
SUPPORT int64_t js_index_below(int64_t index, int64_t length, int32_t check) {
  if (index >= length) js_fail(check, index, length);
  return index;
}
${[
  ['double', ''],
  ['float', 'f'],
]
  .map(
    ([type, f]) => `
SUPPORT int64_t js_index_of_${type}(${type} index, int64_t length, int32_t check) {
  if (!(index >= 0 && index < 0x1p62${f} && index == __builtin_trunc${f}(index) && (int64_t)index < length))
    js_fail(check, __builtin_bit_cast(int64_t, (double)index), length);
  return index;
}
`,
  )
  .join('')}`;
