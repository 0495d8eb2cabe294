// The C functions behind JavaScript's meanings. A kernel's source gets those that it uses, and so stands alone.
import { SCALARS, type Scalar } from '../../core/scalars';
import { C_SCALARS } from './layout';
import { BIGINTS } from './support-bigints';
import { INTEGERS } from './support-integers';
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
__attribute__((noreturn)) SUPPORT void js_fail(int32_t check, int64_t index, int64_t length) {
  __offload_fail_check(js_checks, check, index, length);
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

typedef struct __attribute__((aligned(16))) { char bytes[16]; } js_block;

// An array that starts at a multiple of 16 bytes is cleared that many at a time.
#define js_clear_aligned(array) do { \\
  js_clear((js_block *)(array), sizeof(array) / 16); \\
  js_clear((char *)(array) + sizeof(array) / 16 * 16, sizeof(array) % 16); \\
} while (0)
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

const floats = (type: string, f: string, bits: number): string => `
SUPPORT ${type} js_round${f}(${type} value) {
  ${type} below = __builtin_floor${f}(value);
  return __builtin_copysign${f}(value - below >= 0.5${f} ? below + 1 : below, value);
}

// NaN gives 0, and a tie goes to the even side.
SUPPORT uint8_t js_clamp${f}(${type} value) { return value > 0 ? __builtin_rint${f}(value < 255 ? value : 255) : 0; }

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

const PREAMBLE = `#include <gpuintrin.h>
#include <math.h>

// JavaScript rounds a product before it adds to it.
#pragma clang fp contract(off)

// Without debug information of its own, a function's faults are reported at its caller.
#define SUPPORT static inline __attribute__((always_inline, nodebug))`;

const NAME = /\bjs_\w+/g;
/** The name that a definition defines: a function's, an array's, a macro's, an enumerator's or a type's. */
const DEFINED = /(?<=#define |enum \{ )js_\w+|\bjs_\w+(?=[([;])/;

/** What must stand before this C: the functions that it uses, and those of `tables`, which are definitions of data. */
export function supportFor(code: string, tables: Iterable<string>): string {
  const scalars = (Object.keys(SCALARS) as Scalar[]).filter((scalar) => code.includes(`_${scalar}(`));
  const texts = [
    ...tables,
    THREADS,
    WARPS,
    HALVES,
    floats('double', '', 52),
    floats('float', 'f', 23),
    INTEGERS,
    BIGINTS,
    PRINTING,
    ...scalars.map(atomics),
  ];
  const needed = new Set(code.match(NAME));
  const used: string[] = [];
  for (const definition of texts.flatMap((text) => text.trim().split('\n\n')).reverse()) {
    if (!needed.has((DEFINED.exec(definition) as string[])[0])) continue;
    used.push(definition);
    for (const name of definition.match(NAME) as string[]) needed.add(name);
  }
  return [PREAMBLE, ...used.reverse()].join('\n\n');
}
