/**
 * The C behind bigints, in the form that support.ts describes.
 *
 * A bigint is held as its low 128 bits and its sign, so any product of two 64-bit values is exact. One that has grown
 * past that remembers where. Its low bits are still right, so a store, a mask or `asUintN` can take it, and anything
 * else fails the launch. LLVM drops all work on what is never looked at, which leaves a hash its plain 64-bit arithmetic.
 *
 * No GPU has the library routines that divide or convert 128-bit integers, so these do without.
 */
export const BIGINTS = `
typedef unsigned __int128 js_bits;

// \`overflow\` is 0, or 1 more than the number of the check that reports it.
typedef struct { js_bits bits; _Bool is_negative; int32_t overflow; } js_bigint;

SUPPORT js_bigint js_bigint_of(__int128 value) { return (js_bigint){value, value < 0}; }

SUPPORT js_bigint js_bigint_of_words(_Bool is_negative, uint64_t high, uint64_t low) {
  return (js_bigint){(js_bits)high << 64 | low, is_negative};
}

SUPPORT uint64_t js_bigint_low_bits(js_bigint value) { return value.bits; }

SUPPORT js_bigint js_bigint_as_int(js_bigint value, int unused) { return js_bigint_of((__int128)(value.bits << unused) >> unused); }

SUPPORT js_bigint js_bigint_as_uint(js_bigint value, int unused) { return (js_bigint){value.bits << unused >> unused}; }

SUPPORT js_bigint js_exact(js_bigint value) {
  if (value.overflow) js_fail(value.overflow - 1, 0, 0);
  return value;
}

// The number top * 2^128 + bits.
SUPPORT js_bigint js_result(int32_t top, js_bits bits, int32_t inherited, int32_t check) {
  _Bool fits = top == 0 | (top == -1 & bits != 0);
  return (js_bigint){bits, top < 0, inherited ? inherited : fits ? 0 : check + 1};
}

SUPPORT js_bits js_magnitude(js_bigint value) { return value.is_negative ? -value.bits : value.bits; }

SUPPORT js_bigint js_with_sign(js_bits magnitude, _Bool is_negative) {
  return (js_bigint){is_negative ? -magnitude : magnitude, is_negative & magnitude != 0};
}

SUPPORT js_bigint js_bigint_add(js_bigint a, js_bigint b, int32_t check) {
  js_bits sum = a.bits + b.bits;
  return js_result((sum < a.bits) - a.is_negative - b.is_negative, sum, a.overflow ?: b.overflow, check);
}

SUPPORT js_bigint js_bigint_subtract(js_bigint a, js_bigint b, int32_t check) {
  return js_result(b.is_negative - a.is_negative - (a.bits < b.bits), a.bits - b.bits, a.overflow ?: b.overflow, check);
}

SUPPORT js_bigint js_bigint_multiply(js_bigint a, js_bigint b, int32_t check) {
  js_bits x = js_magnitude(a), y = js_magnitude(b), large = x < y ? y : x, small = x < y ? x : y;
  js_bits high = (large >> 64) * (uint64_t)small + ((js_bits)(uint64_t)large * (uint64_t)small >> 64);
  int32_t top = (small | high) >> 64 != 0 ? 1 : -(a.is_negative != b.is_negative & small != 0);
  return js_result(top, a.bits * b.bits, a.overflow ?: b.overflow, check);
}

// A mask that is not negative makes any number exact again.
SUPPORT js_bigint js_bigint_and(js_bigint a, js_bigint b, int32_t check) {
  _Bool has_mask = !(a.overflow | a.is_negative) | !(b.overflow | b.is_negative);
  return has_mask ? (js_bigint){a.bits & b.bits} : js_result(-1, a.bits & b.bits, a.overflow ?: b.overflow, check);
}

SUPPORT js_bigint js_bigint_or(js_bigint a, js_bigint b, int32_t check) {
  return js_result(-(a.is_negative | b.is_negative), a.bits | b.bits, a.overflow ?: b.overflow, check);
}

SUPPORT js_bigint js_bigint_xor(js_bigint a, js_bigint b, int32_t check) {
  return js_result(-(a.is_negative ^ b.is_negative), a.bits ^ b.bits, a.overflow ?: b.overflow, check);
}

SUPPORT js_bigint js_shift(js_bigint value, js_bits count, _Bool goes_left, int32_t check) {
  int32_t places = count > 127 ? 127 : count;
  if (goes_left) {
    js_bits size = js_magnitude(value), kept = count > 127 ? 0 : size << places >> places;
    return js_result(kept != size ? 1 : -value.is_negative, count > 127 ? 0 : value.bits << places, value.overflow, check);
  }
  js_bits sign = -(js_bits)js_exact(value).is_negative;
  return (js_bigint){count > 127 ? sign : (value.bits ^ sign) >> places ^ sign, value.is_negative};
}

SUPPORT js_bigint js_bigint_shift_left(js_bigint value, js_bigint count, int32_t check) {
  return js_shift(value, js_magnitude(js_exact(count)), !count.is_negative, check);
}

SUPPORT js_bigint js_bigint_shift_right(js_bigint value, js_bigint count, int32_t check) {
  return js_shift(value, js_magnitude(js_exact(count)), count.is_negative, check);
}

SUPPORT js_bits js_divide_bits(js_bits dividend, js_bits divisor) {
  if ((dividend | divisor) >> 64 == 0) return (uint64_t)dividend / (uint64_t)divisor;
  js_bits quotient = 0, rest = 0;
#pragma nounroll
  for (int bit = 0; bit < 128; bit++, dividend <<= 1) {
    rest = rest << 1 | dividend >> 127;
    quotient = quotient << 1 | (rest >= divisor);
    if (rest >= divisor) rest -= divisor;
  }
  return quotient;
}

SUPPORT js_bigint js_bigint_divide(js_bigint a, js_bigint b, int32_t check) {
  if (js_exact(b).bits == 0) js_fail(check, 0, 0);
  return js_with_sign(js_divide_bits(js_magnitude(js_exact(a)), js_magnitude(b)), a.is_negative != b.is_negative);
}

SUPPORT js_bigint js_bigint_remainder(js_bigint a, js_bigint b, int32_t check) {
  return js_with_sign(js_magnitude(a) - js_magnitude(js_bigint_divide(a, b, check)) * js_magnitude(b), a.is_negative);
}

SUPPORT js_bigint js_bigint_pow(js_bigint base, js_bigint exponent, int32_t check, int32_t size_check) {
  if (js_exact(exponent).is_negative) js_fail(check, 0, 0);
  js_bigint result = js_bigint_of(1);
  for (js_bits left = exponent.bits; left != 0; left >>= 1, base = js_bigint_multiply(base, base, size_check))
    if (left & 1) result = js_bigint_multiply(result, base, size_check);
  return result;
}

SUPPORT _Bool js_bigint_is_true(js_bigint value) { return js_exact(value).bits != 0; }

SUPPORT _Bool js_bigint_differs(js_bigint a, js_bigint b) {
  return js_exact(a).bits != js_exact(b).bits | a.is_negative != b.is_negative;
}

SUPPORT _Bool js_bigint_is_less(js_bigint a, js_bigint b) {
  return js_exact(a).is_negative != js_exact(b).is_negative ? a.is_negative : a.bits < b.bits;
}

SUPPORT double js_bigint_to_double(js_bigint value) {
  js_bits size = js_magnitude(js_exact(value));
  double scale = value.is_negative ? -1 : 1;
  // The lowest bit remembers whether any were dropped, so that the one rounding is right.
  for (; size >> 64 != 0; scale *= 2) size = size >> 1 | (size & 1);
  return (uint64_t)size * scale;
}

SUPPORT int32_t js_bigint_to_int32(js_bigint value) {
  return js_magnitude(js_exact(value)) >> 53 == 0 ? (int32_t)value.bits : js_to_int32(js_bigint_to_double(value));
}

// The low 128 bits of a whole number's size.
SUPPORT js_bits js_bits_of_double(double value) {
  double size = __builtin_fabs(value), high = __builtin_trunc(size * 0x1p-64);
  return (js_bits)(uint64_t)(high - __builtin_trunc(high * 0x1p-64) * 0x1p64) << 64 | (uint64_t)(size - high * 0x1p64);
}

SUPPORT js_bigint js_bigint_of_double(double value, int32_t check, int32_t size_check) {
  if (!js_is_integer(value)) js_fail(check, 0, 0);
  js_bigint result = js_with_sign(js_bits_of_double(value), value < 0);
  result.overflow = __builtin_fabs(value) < 0x1p128 ? 0 : size_check + 1;
  return result;
}

SUPPORT js_bigint js_bigint_of_wide(int64_t wide, int32_t check, int32_t size_check) {
  return js_is_safe(wide) ? js_bigint_of(wide) : js_bigint_of_double(js_wide_to_double(wide), check, size_check);
}

// Negative, 0, positive or NaN, as a - b is.
SUPPORT double js_bigint_compare(js_bigint a, double b) {
  double rounded = js_bigint_to_double(a);
  if (rounded != b) return rounded - b;
  __int128 gap = a.bits - js_with_sign(js_bits_of_double(b), b < 0).bits;
  return (gap > 0) - (gap < 0);
}

SUPPORT js_bigint js_shuffle_bigint(js_bigint value, int32_t lane) {
  uint64_t high = js_shuffle_64(value.bits >> 64, lane), low = js_shuffle_64(value.bits, lane);
  uint32_t marks = js_shuffle_32(value.overflow << 1 | value.is_negative, lane);
  return (js_bigint){(js_bits)high << 64 | low, marks & 1, marks >> 1};
}
`;
