/** The C behind `console.log`, in the form that support.ts describes. */
export const PRINTING = `
SUPPORT char *js_append(char *end, const char *text, int most) {
  while (*text && most--) *end++ = *text++;
  return end;
}

SUPPORT char *js_append_digits(char *end, uint64_t value) {
  uint64_t unit = 1;
  while (value / unit >= 10) unit *= 10;
  for (; unit > 0; unit /= 10) *end++ = '0' + value / unit % 10;
  return end;
}

// A long integer has this many 32-bit words, the lowest first. That is room for ten times 2^1076.
enum { js_long_words = 35 };

// a = a * factor - b * count
SUPPORT void js_long_update(uint32_t *a, uint32_t factor, const uint32_t *b, int count) {
  int64_t carry = 0;
#pragma nounroll
  for (int i = 0; i < js_long_words; i++, carry >>= 32) a[i] = carry += (int64_t)a[i] * factor - (int64_t)b[i] * count;
}

// The sign of a + b * count - c.
SUPPORT int js_long_sign(const uint32_t *a, const uint32_t *b, int count, const uint32_t *c) {
  int64_t carry = 0;
  uint32_t any = 0;
#pragma nounroll
  for (int i = 0; i < js_long_words; i++, carry >>= 32) any |= carry += a[i] + (int64_t)b[i] * count - c[i];
  return carry < 0 ? -1 : carry > 0 || any != 0;
}

// Writes the fewest digits that read back as this positive number, which is then 0.DIGITS times 10 to the *power.
// The number is rest / scale, and the midpoints to its neighbours lie above / scale and below / scale away.
SUPPORT int js_shortest_digits(double value, char *digits, int *power) {
  uint64_t bits = __builtin_bit_cast(uint64_t, value), fraction = bits & 0xfffffffffffff;
  int exponent = bits >> 52, includes_midpoints = !(bits & 1), count = 0;
  uint64_t quarters = (exponent == 0 ? fraction : fraction | 1ul << 52) * 4;
  uint32_t rest[js_long_words] = {quarters, quarters >> 32}, scale[js_long_words] = {4};
  uint32_t above[js_long_words] = {2}, below[js_long_words] = {fraction == 0 && exponent > 1 ? 1 : 2};
  for (exponent = (exponent == 0 ? 1 : exponent) - 1075; exponent < 0; exponent++) js_long_update(scale, 2, scale, 0);
  for (; exponent > 0; exponent--) js_long_update(rest, 2, rest, 0), js_long_update(above, 2, above, 0), js_long_update(below, 2, below, 0);
  for (*power = 0; js_long_sign(rest, above, 1, scale) + includes_midpoints > 0; ++*power) js_long_update(scale, 10, scale, 0);
  for (;;) {
    js_long_update(rest, 10, rest, 0), js_long_update(above, 10, above, 0), js_long_update(below, 10, below, 0);
    int digit = 0;
    for (; js_long_sign(rest, rest, 0, scale) >= 0; digit++) js_long_update(rest, 1, scale, 1);
    _Bool may_round_down = js_long_sign(rest, rest, 0, below) - includes_midpoints < 0;
    _Bool may_round_up = js_long_sign(rest, above, 1, scale) + includes_midpoints > 0;
    if (may_round_up && (!may_round_down || js_long_sign(rest, rest, 1, scale) + digit % 2 > 0)) digit++;
    if (digit == 0 && count == 0) --*power;
    else digits[count++] = '0' + digit;
    if (may_round_down || may_round_up) return count;
  }
}

SUPPORT char *js_append_number(char *end, double value) {
  if (value != value) return js_append(end, "NaN", 3);
  if (__builtin_signbit(value)) *end++ = '-';
  value = __builtin_fabs(value);
  if (value == __builtin_inf()) return js_append(end, "Infinity", 8);
  if (value < 0x1p53 && value == __builtin_trunc(value)) return js_append_digits(end, value);
  char digits[17];
  int power, count = js_shortest_digits(value, digits, &power);
  _Bool is_plain = power > -6 && power <= 21;
  int point = is_plain ? power : 1;
#pragma nounroll
  for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++) {
    if (i == point) *end++ = '.';
    *end++ = i >= 0 && i < count ? digits[i] : '0';
  }
  return is_plain ? end : js_append_digits(js_append(end, power > 0 ? "e+" : "e-", 2), power > 0 ? power - 1 : 1 - power);
}

SUPPORT char *js_append_bigint(char *end, _Bool is_negative, js_bits bits) {
  char digits[40];
  int count = 0;
  if (is_negative) *end++ = '-', bits = -bits;
  do {
    js_bits tens = js_divide_bits(bits, 10);
    digits[count++] = '0' + (bits - tens * 10);
    bits = tens;
  } while (bits != 0);
  while (count > 0) *end++ = digits[--count];
  return end;
}

// In the text, the bytes 0xfd, 0xfe and 0xff, which UTF-8 never has, stand for the next boolean, bigint and double.
#include <stdio.h>
__attribute__((noinline, cold, nodebug)) static void js_print(char *line, const char *text, const js_bigint *values) {
  char *end = line;
  for (; *text; text++) {
    if (*text == '\\xfd') end = js_append(end, values++->bits ? "true" : "false", 5);
    else if (*text == '\\xfe') end = js_append_bigint(end, values->is_negative, values->bits), values++;
    else if (*text == '\\xff') end = js_append_number(end, __builtin_bit_cast(double, (uint64_t)values++->bits));
    else *end++ = *text;
  }
  *end = 0;
  printf("%s\\n", line);
}
`;
