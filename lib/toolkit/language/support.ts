// The C functions behind JavaScript's meanings. A kernel's source gets those that it uses, and so stands alone.
import { SCALARS, type Scalar } from '../../core/scalars';
import { C_SCALARS } from './layout';
import { PRINTING } from './support-printing';

// Each text is a list of definitions, set apart by empty lines. A definition comes after those that it uses.

const THREADS = `
extern __gpu_local char js_dynamic_shared[] __attribute__((aligned(16)));

// Each group has its own address for a shared array, so clang must not make a global constant of it.
SUPPORT void *js_shared(__gpu_local void *array) { return (void *)array; }

SUPPORT void js_barrier(void) {
#ifdef __AMDGPU__
  // __gpu_sync_threads has a fence only after its barrier, too late for this thread's writes.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
#endif
  __gpu_sync_threads();
}
${['x', 'y', 'z']
  .map(
    (axis) => `
SUPPORT int64_t js_global_id_${axis}(void) {
  return (int64_t)__gpu_block_id_${axis}() * __gpu_num_threads_${axis}() + __gpu_thread_id_${axis}();
}
`,
  )
  .join('')}
__attribute__((noreturn)) SUPPORT void js_fail(const char *problem, const char *statement, int line) {
  __offload_fail(problem, statement, line, "");
}

SUPPORT uint32_t js_index_in_group(void) {
  return (__gpu_thread_id_z() * __gpu_num_threads_y() + __gpu_thread_id_y()) * __gpu_num_threads_x() + __gpu_thread_id_x();
}

// Most arrays have an element for each thread, and then no thread pays for a loop.
#define js_clear(data, length) do { \\
  uint32_t js_at = js_index_in_group(), js_step = __gpu_num_threads_x() * __gpu_num_threads_y() * __gpu_num_threads_z(); \\
  if (js_at < (length)) __builtin_memset(&(data)[js_at], 0, sizeof *(data)); \\
  if ((length) <= js_step) break; \\
  _Pragma("nounroll") while ((js_at += js_step) < (length)) __builtin_memset(&(data)[js_at], 0, sizeof *(data)); \\
} while (0)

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

__attribute__((noreturn, noinline, cold)) static void js_report_index(double index, int64_t length, const char *array,
                                                                      const char *statement, int line) {
  char problem[160];
  char *end = js_append(problem, index < 0 ? "index -" : "index ", 7);
  double size = __builtin_fabs(index);
  if (size < 0x1p63) {
    end = js_append_digits(end, size);
    size -= __builtin_trunc(size);
    if (size != 0) *end++ = '.';
    for (int digits = 0; size != 0 && digits < 6; digits++, size -= (int)size) *end++ = '0' + (int)(size *= 10);
  } else {
    end = js_append(end, size != size ? "NaN" : size == __builtin_inf() ? "Infinity" : "2^63 or more", 12);
  }
  end = js_append(js_append(end, " is out of range for ", 21), array, 64);
  *js_append_digits(js_append(end, ", whose length is ", 18), length) = 0;
  js_fail(problem, statement, line);
}

SUPPORT int64_t js_checked_index(double index, int64_t length, const char *array, const char *statement, int line) {
  if (!(index >= 0 && index < length && index == __builtin_trunc(index))) js_report_index(index, length, array, statement, line);
  return index;
}
`;

// Where an AMD wavefront has 64 lanes, each half of it is a warp.
const WARPS = `
SUPPORT int32_t js_lane(void) { return __gpu_lane_id() % 32; }

SUPPORT int32_t js_lane_at(uint32_t lane) { return lane % 32; }

SUPPORT int32_t js_lane_below(uint32_t count) { return count <= (uint32_t)js_lane() ? js_lane() - count : js_lane(); }

SUPPORT int32_t js_lane_above(uint32_t count) { return count < 32u - js_lane() ? js_lane() + count : js_lane(); }

SUPPORT int32_t js_lane_xor(uint32_t mask) { return (js_lane() ^ mask) % 32; }

SUPPORT uint32_t js_ballot(_Bool condition) {
#ifdef __AMDGPU__
  return __builtin_amdgcn_ballot_w64(condition) >> (__gpu_lane_id() & 32);
#else
  return __nvvm_vote_ballot_sync(~0u, condition);
#endif
}

SUPPORT uint32_t js_shuffle_32(uint32_t value, int32_t lane) {
#ifdef __AMDGPU__
  return __builtin_amdgcn_ds_bpermute(4 * ((__gpu_lane_id() & 32) | lane), value);
#else
  return __nvvm_shfl_sync_idx_i32(~0u, value, lane, 31);
#endif
}

SUPPORT uint64_t js_shuffle_64(uint64_t value, int32_t lane) {
  uint64_t high = js_shuffle_32(value >> 32, lane);
  return high << 32 | js_shuffle_32(value, lane);
}

SUPPORT __int128 js_shuffle_128(__int128 value, int32_t lane) {
  unsigned __int128 high = js_shuffle_64(value >> 64, lane);
  return high << 64 | js_shuffle_64(value, lane);
}

SUPPORT float js_shuffle_float(float value, int32_t lane) {
  return __builtin_bit_cast(float, js_shuffle_32(__builtin_bit_cast(uint32_t, value), lane));
}

SUPPORT double js_shuffle_double(double value, int32_t lane) {
  return __builtin_bit_cast(double, js_shuffle_64(__builtin_bit_cast(uint64_t, value), lane));
}
`;

const HALVES = `
// The last bit remembers whether any were dropped, so that rounding the result to a half rounds only once.
SUPPORT float js_round_to_odd(double value) {
  float nearest = value;
  if (nearest == value || value != value) return nearest;
  uint32_t truncated = __builtin_bit_cast(uint32_t, nearest) - (__builtin_fabsf(nearest) > __builtin_fabs(value));
  return __builtin_bit_cast(float, truncated | 1);
}

SUPPORT float js_from_bf16(uint32_t bits) { return __builtin_bit_cast(float, bits << 16); }

SUPPORT uint16_t js_to_bf16(float value) {
  uint32_t bits = __builtin_bit_cast(uint32_t, value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
`;

const INTEGERS = `
SUPPORT int64_t js_add(uint64_t a, uint64_t b) { return a + b; }

SUPPORT int64_t js_subtract(uint64_t a, uint64_t b) { return a - b; }

SUPPORT int64_t js_multiply(uint64_t a, uint64_t b) { return a * b; }

SUPPORT int64_t js_divide_floor(int64_t a, int64_t positive) { return a / positive - (a % positive < 0); }

SUPPORT int64_t js_divide_ceil(int64_t a, int64_t positive) { return a / positive + (a % positive > 0); }

SUPPORT int64_t js_min_integer(int64_t a, int64_t b) { return a < b ? a : b; }

SUPPORT int64_t js_max_integer(int64_t a, int64_t b) { return a > b ? a : b; }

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
`;

const floats = (type: string, f: string, bits: number): string => `
SUPPORT ${type} js_round${f}(${type} value) {
  ${type} below = __builtin_floor${f}(value);
  return __builtin_copysign${f}(value - below >= 0.5${f} ? below + 1 : below, value);
}

SUPPORT ${type} js_sign${f}(${type} value) { return value > 0 ? 1 : value < 0 ? -1 : value; }

// Exact, which the GPUs' own remainder is not. Each quotient is kept small enough for the fma to lose nothing.
SUPPORT ${type} js_remainder${f}(${type} a, ${type} b) {
  ${type} rest = __builtin_fabs${f}(a), divisor = __builtin_fabs${f}(b);
  if (!__builtin_isfinite(rest) || !(divisor > 0)) return __builtin_nan${f}("");
  while (rest >= divisor) {
    ${type} step = divisor;
    while (rest >= step * 0x1p${bits}${f}) step *= 0x1p${bits - 1}${f};
    rest = __builtin_fma${f}(-__builtin_trunc${f}(rest / step), step, rest);
    if (rest < 0) rest += step;
  }
  return __builtin_copysign${f}(rest, a);
}

SUPPORT ${type} js_pow_integer${f}(${type} base, int64_t exponent) {
  ${type} result = 1;
  if (exponent < 0) base = 1 / base;
  for (; exponent != 0; exponent /= 2, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

// C has 1 for these.
SUPPORT ${type} js_pow${f}(${type} base, ${type} exponent) {
  return __builtin_fabs${f}(base) == 1 && !__builtin_isfinite(exponent) ? __builtin_nan${f}("") : pow${f}(base, exponent);
}
`;

// No GPU has the library routines that divide or convert 128-bit integers, so these do without.
const BIGINTS = `
typedef unsigned __int128 js_bits;

SUPPORT __int128 js_bigint_add(js_bits a, js_bits b) { return a + b; }

SUPPORT __int128 js_bigint_subtract(js_bits a, js_bits b) { return a - b; }

SUPPORT __int128 js_bigint_multiply(js_bits a, js_bits b) { return a * b; }

SUPPORT __int128 js_bigint_shift_left(__int128 value, __int128 count) {
  if (count < 0) return value >> (count < -127 ? 127 : (int)-count);
  return count > 127 ? 0 : (js_bits)value << (int)count;
}

SUPPORT __int128 js_bigint_shift_right(__int128 value, __int128 count) { return js_bigint_shift_left(value, -count); }

SUPPORT js_bits js_magnitude(__int128 value) { return value < 0 ? -(js_bits)value : value; }

SUPPORT __int128 js_bigint_divide(__int128 a, __int128 b, const char *statement, int line) {
  if (b == 0) js_fail("a bigint is divided by zero", statement, line);
  js_bits dividend = js_magnitude(a), divisor = js_magnitude(b), quotient = 0, rest = 0;
  if ((dividend | divisor) >> 64 == 0) {
    quotient = (uint64_t)dividend / (uint64_t)divisor;
  } else {
    for (int bit = 0; bit < 128; bit++, dividend <<= 1) {
      rest = rest << 1 | dividend >> 127;
      quotient = quotient << 1 | (rest >= divisor);
      if (rest >= divisor) rest -= divisor;
    }
  }
  return (a < 0) != (b < 0) ? -quotient : quotient;
}

SUPPORT __int128 js_bigint_remainder(__int128 a, __int128 b, const char *statement, int line) {
  return a - (js_bits)js_bigint_divide(a, b, statement, line) * b;
}

SUPPORT __int128 js_bigint_pow(js_bits base, __int128 exponent, const char *statement, int line) {
  if (exponent < 0) js_fail("a bigint has a negative exponent", statement, line);
  js_bits result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

SUPPORT double js_from_bigint(__int128 value) {
  js_bits size = js_magnitude(value);
  double scale = value < 0 ? -1 : 1;
  // The lowest bit remembers whether any were dropped, so that the one rounding is right.
  for (; size >> 64 != 0; scale *= 2) size = size >> 1 | (size & 1);
  return (uint64_t)size * scale;
}

SUPPORT __int128 js_truncate_to_bigint(double value) {
  double size = __builtin_fabs(value), high = __builtin_trunc(size * 0x1p-64);
  js_bits bits = (js_bits)(uint64_t)js_remainder(high, 0x1p64) << 64 | (uint64_t)(size - high * 0x1p64);
  return value < 0 ? -bits : bits;
}

SUPPORT __int128 js_to_bigint(double value, const char *statement, int line) {
  if (!js_is_integer(value)) js_fail("BigInt() is given a number that is not an integer", statement, line);
  return js_truncate_to_bigint(value);
}

// Negative, 0, positive or NaN, as a - b is.
SUPPORT double js_bigint_compare(__int128 a, double b) {
  double rounded = js_from_bigint(a);
  return rounded != b ? rounded - b : (int64_t)(a - (js_bits)js_truncate_to_bigint(b));
}
`;

function atomics(scalar: Scalar): string {
  const type = C_SCALARS[scalar];
  const order = '__ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE';
  const head = (operation: string): string =>
    `SUPPORT ${type} js_atomic_${operation}_${scalar}(${type} *element, ${type} value)`;
  const update = (operation: string): string =>
    scalar.startsWith('f') && /^m/.test(operation)
      ? `// The hardware's own would skip NaN, which Math.${operation} does not.
${head(`fetch_${operation}`)} {
  ${type} old = js_atomic_load_${scalar}(element), next;
  do next = __builtin_elementwise_${operation}imum(old, value);
  while (!__scoped_atomic_compare_exchange(element, &old, &next, 0, __ATOMIC_RELAXED, ${order}));
  return old;
}`
      : `${head(`fetch_${operation}`)} {\n  return __scoped_atomic_fetch_${operation}(element, value, ${order});\n}`;
  return `
SUPPORT ${type} js_atomic_load_${scalar}(const ${type} *element) {
  ${type} value;
  __scoped_atomic_load(element, &value, ${order});
  return value;
}

SUPPORT void js_atomic_store_${scalar}(${type} *element, ${type} value) {
  __scoped_atomic_store(element, &value, ${order});
}

${head('exchange')} {
  ${type} old;
  __scoped_atomic_exchange(element, &value, &old, ${order});
  return old;
}

SUPPORT ${type} js_atomic_compare_exchange_${scalar}(${type} *element, ${type} expected, ${type} value) {
  __scoped_atomic_compare_exchange(element, &expected, &value, 0, __ATOMIC_RELAXED, ${order});
  return expected;
}

${['add', 'sub', 'min', 'max', 'and', 'or', 'xor'].map(update).join('\n\n')}
`;
}

const PREAMBLE = `#include <assert.h>
#include <gpuintrin.h>
#include <math.h>

// JavaScript rounds a product before it adds to it.
#pragma clang fp contract(off)

// Without debug information of its own, a function's faults are reported at its caller.
#define SUPPORT static inline __attribute__((always_inline, nodebug))`;

const NAME = /\bjs_\w+/g;

/** What must stand before this C: the functions that it uses, and those of `tables`, which holds definitions by name. */
export function supportFor(code: string, tables: ReadonlyMap<string, string>): string {
  const scalars = (Object.keys(SCALARS) as Scalar[]).filter((scalar) => code.includes(`_${scalar}(`));
  const texts = [
    THREADS,
    WARPS,
    HALVES,
    INTEGERS,
    floats('double', '', 52),
    floats('float', 'f', 23),
    BIGINTS,
    PRINTING,
    ...scalars.map(atomics),
    ...tables.values(),
  ];
  const needed = new Set(code.match(NAME));
  const used: string[] = [];
  for (const definition of texts.flatMap((text) => text.trim().split('\n\n')).reverse()) {
    const names = definition.match(NAME) as string[];
    // The name that it defines is the first that is not its result's type.
    if (!needed.has(names.find((name) => name !== 'js_bits') ?? 'js_bits')) continue;
    used.unshift(definition);
    for (const name of names) needed.add(name);
  }
  return [PREAMBLE, ...used].join('\n\n');
}
