// Halves, bfloat16 and fp8. The reference lists every value of a format and searches the list, and shifts no bits.
import { compileImage, offload, pack, unpack } from '../../lib';
import { readImage } from '../../lib/image';
import { expectValues, kernelFor } from './expressions';
import { compileCuda, USES_NVCC } from './nvcc';

// In a jest test each use of a global takes a microsecond, and these are used millions of times.
const [{ abs, ceil, floor, max, min, round, trunc }, { is }, { isNaN }, bigintOf] = [Math, Object, Number, BigInt];

const MODES = ['rn', 'rz', 'ru', 'rd'];
const INTEGERS = {
  short: 'short',
  ushort: 'unsigned short',
  int: 'int',
  uint: 'unsigned',
  ll: 'long long',
  ull: 'unsigned long long',
};

/** `magnitudes` ends with the value that would follow the largest finite one, where rounding overflows. */
function format(width, fractionBits, finiteCount, hasInfinity = true) {
  const [steps, bias] = [2 ** fractionBits, 2 ** (width - fractionBits - 2) - 1];
  const magnitudes = Array.from({ length: finiteCount + 1 }, (_, index) =>
    index < steps
      ? (index / steps) * 2 ** (1 - bias)
      : (1 + (index % steps) / steps) * 2 ** (floor(index / steps) - bias),
  );
  const beyond = hasInfinity ? Infinity : NaN;
  const valueAt = (index) => (index < finiteCount ? magnitudes[index] : index === finiteCount ? beyond : NaN);
  const signBit = 2 ** (width - 1);
  return {
    magnitudes,
    values: Array.from({ length: 2 * signBit }, (_, bits) =>
      bits < signBit ? valueAt(bits) : -valueAt(bits - signBit),
    ),
    /** `x` is a number or a bigint. The mode 'sat' is 'rn' that stops at the largest finite value. */
    round(x, mode) {
      if (isNaN(x)) return NaN;
      const isNegative = x < 0 || is(x, -0);
      const size = isNegative ? -x : x;
      let low = 0;
      for (let step = signBit / 2; step >= 1; step /= 2)
        if (low + step < finiteCount && magnitudes[low + step] <= size) low += step;
      const middle = (magnitudes[low] + magnitudes[low + 1]) / 2;
      const nearestIsUp = size > middle || (size >= middle && low % 2 === 1);
      const isUp =
        mode === 'rn' || mode === 'sat'
          ? nearestIsUp
          : size === 1 / 0 || (size > magnitudes[low] && mode === (isNegative ? 'rd' : 'ru'));
      const index = min(low + +isUp, finiteCount - +(mode === 'sat'));
      return isNegative ? -valueAt(index) : valueAt(index);
    },
  };
}

const HALVES = { half: format(16, 10, 0x7c00), bfloat16: format(16, 7, 0x7f80) };
const FP8 = { e4m3: format(8, 3, 0x7f, false), e5m2: format(8, 2, 0x7c) };
const typeOf = (name) => (name === 'half' ? '__half' : '__nv_bfloat16');

/** The float or double before each of these, itself, and the one after. */
function withNeighbours(values, Reals, Bits) {
  const bits = new Bits(Reals.from(values).buffer);
  const one = Bits === Uint32Array ? 1 : 1n;
  return [...new Reals(Bits.from([...bits].flatMap((each) => [each - (one as never), each, each + one])).buffer)];
}

/** Every value of a format, every point halfway between two, and their neighbours: all places where rounding changes. */
function boundaries({ magnitudes }, Reals, Bits) {
  const points = magnitudes.slice(1).flatMap((value, index) => [(magnitudes[index] + value) / 2, value]);
  const sizes = [0, Number.MIN_VALUE, 1e-45, 1e300, Infinity, NaN, ...withNeighbours(points, Reals, Bits)];
  return Reals.from([...sizes, ...sizes.map((size) => -size)]);
}

/** Each kernel applies a list of conversions to `in[i]`, which they call `x`. */
const CONVERSIONS = new Map<string, { from: string; to: string; expressions: string[] }>();
const define = (name, from, to, expressions) => CONVERSIONS.set(name, { from, to, expressions });
for (const name of Object.keys(HALVES)) {
  const type = typeOf(name);
  const inEachMode = (stem) => MODES.map((mode) => `${stem}_${mode}(x)`);
  define(`${name}ToFloat`, type, 'float', [`__${name}2float(x)`, `__${name}22float2({x, x}).y`]);
  define(`floatTo${name}`, 'float', type, [...inEachMode(`__float2${name}`), 'x']);
  define(`doubleTo${name}`, 'double', type, [`__double2${name}(x)`]);
  for (const [integer, spelling] of Object.entries(INTEGERS)) {
    define(`${name}To${integer}`, type, integer[0] === 'u' ? 'uint64_t' : 'int64_t', [
      ...inEachMode(`__${name}2${integer}`),
      `(${spelling})x`,
    ]);
    define(`${integer}To${name}`, 'int64_t', type, [...inEachMode(`__${integer}2${name}`), `(${spelling})x`]);
  }
  define(`${name}ToChar`, type, 'int', [`__${name}2char_rz(x)`, `__${name}2uchar_rz(x)`]);
}
for (const name of Object.keys(FP8)) {
  const own = `__builtin_bit_cast(__nv_fp8_${name}, x)`;
  define(
    `${name}ToFloat`,
    'uint8_t',
    'float',
    ['float', 'double', '__half', '__nv_bfloat16'].map((type) => `${type}(${own})`),
  );
  for (const [from, raw] of Object.entries({
    float: 'float',
    double: 'double',
    __half: 'halfraw',
    __nv_bfloat16: 'bfloat16raw',
  })) {
    const unsaturated = `__nv_cvt_${raw}_to_fp8(x, __NV_NOSAT, __NV_${name.toUpperCase()})`;
    define(`${from}To${name}`, from, 'uint8_t', [`__nv_fp8_${name}(x).__x`, unsaturated]);
  }
}

const EXPRESSIONS = {
  '__half2float(__float2half(2049.f + t))': 2048,
  // This type is clang's own.
  ...(USES_NVCC ? {} : { '(float)(__bf16)(259.f + t)': 260 }),
  'float(__nv_fp8_e4m3(1000.f + t))': 448,
  'static_cast<float4>(__nv_fp8x4_e5m2(make_float4(1, 2, 3, t + 9.1f))).w + static_cast<float2>(__nv_fp8x2_e4m3(__half2(t, -0.3))).y': 9.6875,
  '({ half cell; *(volatile half *)&cell = half(t + 3); half copy; copy = __half_raw(cell); copy; })': 3,
  'half(t + 2048) + half(1) + half(1)': 2048,
  '({ __nv_bfloat16 sum = t + 255; sum += 3; sum *= 0.5f; --sum; -sum / __nv_bfloat16(4); })': -32,
  // The product lies halfway between two bfloat16s, so the tiny addend decides.
  '__hfma(__nv_bfloat16(t + 17), 17, 1e-30f)': 290,
  '__hfma(half(t + 1025), 1025, -INFINITY)': -Infinity,
  '__hfma(half(t + 47), 47, -2208) + __hadd_sat(half(t), 3) + __hfma_relu(half(-1), 1, t)': 2,
  '__high2float(__hmul2(__floats2half2_rn(2, 3), __lowhigh2highlow(make_half2(5, t + 7))))': 15,
  '__hcmadd(half2(t + 1, 2), half2(3, 4), half2(1, 1)).y': 11,
  '__hmin(half(t), CUDART_NEG_ZERO_FP16)': -0,
  '__hmax(half(t + 2), CUDART_NAN_FP16)': 2,
  '__hmax_nan(half(t + 2), CUDART_NAN_FP16)': NaN,
  '__hne(CUDART_NAN_BF16, t) + 2 * (CUDART_NAN_BF16 != __nv_bfloat16(t)) + 4 * __hltu(CUDART_NAN_BF16, t) + 8 * __hisinf(-CUDART_INF_BF16)':
    -2,
  '__hgt2_mask(half2(t, 2), half2(1, 1)) + __hbge2(half2(1, 2), half2(1, 1))': 0xffff0001,
  'hsqrt(half(t + 2)) + h2rcp(half2(1, 4)).y + hrint(half(2.5))': 3.6640625,
};

const WARP_EXPRESSIONS = {
  '__shfl_xor_sync(~0u, __nv_bfloat162(0, t), 1).y': (t) => t ^ 1,
  '__shfl_down_sync(~0u, half(t), 1)': (t) => min(t + 1, 31),
  '({ __shared__ half2 sum; sum = {0, 0}; __syncthreads(); atomicAdd(&sum, half2(1, t)); __syncthreads(); sum.y - sum.x; })': 464,
  '({ __shared__ nv_bfloat16 sum; sum = 0; __syncthreads(); atomicAdd(&sum, 2); __syncthreads(); sum; })': 64,
};

const SOURCE = `#include <cstdint>
  #include <cuda_fp8.h>
  ${[...CONVERSIONS]
    .map(
      ([name, { from, to, expressions }]) => `__global__ void ${name}(int n, const ${from} *in, ${to} *out) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n) return;
        ${from} x = in[i];
        ${expressions.map((expression, index) => `out[${index} * n + i] = ${expression};`).join('\n')}
      }`,
    )
    .join('\n')}
  ${kernelFor('expressions', EXPRESSIONS)}
  ${kernelFor('warp', WARP_EXPRESSIONS)}
  __global__ void scale(half factor, nv_bfloat16 *values) { values[0] = (float)factor * (float)values[0]; }`;

let program;
beforeAll(async () => void (program = await compileCuda(SOURCE)));
afterAll(() => program?.dispose());

/** Runs a kernel's conversions. `expected` gets an input's index and a conversion's; `read` decodes an output. */
async function expectConversions(name, inputs, Outputs, expected, read = (output) => output) {
  const { expressions } = CONVERSIONS.get(name);
  const outputs = new Outputs(expressions.length * inputs.length);
  await offload(program.kernel(name), [inputs.length, inputs, outputs], { threads: inputs.length });
  const wrong = [];
  for (let position = 0; position < outputs.length && wrong.length < 5; position++) {
    const [index, which] = [position % inputs.length, floor(position / inputs.length)];
    const [got, right] = [read(outputs[position]), expected(index, which)];
    if (!is(got, right)) wrong.push(`${expressions[which]} of ${inputs[index]} is ${got}, not ${right}`);
  }
  expect(wrong).toEqual([]);
}

const ALL_BITS = Uint16Array.from({ length: 65536 }, (_, bits) => bits);
const TO_WHOLE = [(x) => (abs(x % 1) === 0.5 ? 2 * round(x / 2) : round(x)), trunc, ceil, floor, trunc];

describe.each(Object.entries(HALVES))('%s', (name, own) => {
  const read = (bits) => own.values[bits];

  it('every bit pattern becomes the right float', () =>
    expectConversions(`${name}ToFloat`, ALL_BITS, Float32Array, (bits) => own.values[bits]));

  it('every bit pattern becomes the right integer of each type, in each rounding mode', async () => {
    for (const integer of Object.keys(INTEGERS)) {
      const [isSigned, width] = [integer[0] !== 'u', { short: 16n, int: 32n, ll: 64n }[integer.replace(/^u/, '')]];
      const [lowest, highest] = isSigned
        ? [-(1n << (width - 1n)), (1n << (width - 1n)) - 1n]
        : [0n, (1n << width) - 1n];
      const forNaN = width < 64n ? 0n : isSigned ? lowest : 1n << 63n;
      await expectConversions(
        `${name}To${integer}`,
        ALL_BITS,
        isSigned ? BigInt64Array : BigUint64Array,
        (bits, mode) => {
          const whole = TO_WHOLE[mode](own.values[bits]);
          return isNaN(whole) ? forNaN : whole < lowest ? lowest : whole > highest ? highest : bigintOf(whole);
        },
      );
    }
    await expectConversions(`${name}ToChar`, ALL_BITS, Int32Array, (bits, unsigned) =>
      unsigned ? min(max(own.values[bits], 0), 255) | 0 : min(max(own.values[bits], -128), 127) | 0,
    );
  });

  it('floats and doubles round rightly on both sides of every boundary', async () => {
    const [floats, doubles] = [
      boundaries(own, Float32Array, Uint32Array),
      boundaries(own, Float64Array, BigUint64Array),
    ];
    await expectConversions(
      `floatTo${name}`,
      floats,
      Uint16Array,
      (index, mode) => own.round(floats[index], MODES[mode] ?? 'rn'),
      read,
    );
    await expectConversions(`doubleTo${name}`, doubles, Uint16Array, (index) => own.round(doubles[index], 'rn'), read);
  });

  it('so do integers of each type', async () => {
    const points = own.magnitudes.slice(1).flatMap((value, index) => [(own.magnitudes[index] + value) / 2, value]);
    const sizes = points.filter((size) => Number.isInteger(size) && size <= 2 ** 64).map(BigInt);
    const inputs = BigInt64Array.from(sizes.flatMap((size) => [size - 1n, size, size + 1n, -size, -size - 1n]));
    for (const integer of Object.keys(INTEGERS)) {
      const width = { short: 16, int: 32, ll: 64 }[integer.replace(/^u/, '')];
      const wrap = integer[0] === 'u' ? BigInt.asUintN : BigInt.asIntN;
      await expectConversions(
        `${integer}To${name}`,
        inputs,
        Uint16Array,
        (index, mode) => own.round(wrap(width, inputs[index]), MODES[mode] ?? 'rn'),
        read,
      );
    }
  });
});

describe.each(Object.entries(FP8))('%s', (name, own) => {
  it('every bit pattern becomes the right float, double, half and bfloat16', () =>
    expectConversions(`${name}ToFloat`, Uint8Array.from(own.values.keys()), Float32Array, (bits) => own.values[bits]));

  it('every half, every bfloat16, and floats and doubles at every boundary round rightly, saturating or not', async () => {
    const [floats, doubles] = [
      boundaries(own, Float32Array, Uint32Array),
      boundaries(own, Float64Array, BigUint64Array),
    ];
    for (const [from, inputs, values] of [
      ['float', floats, floats],
      ['double', doubles, doubles],
      ['__half', ALL_BITS, HALVES.half.values],
      ['__nv_bfloat16', ALL_BITS, HALVES.bfloat16.values],
    ]) {
      const expected = (index, which) => own.round(values[index], which === 0 ? 'sat' : 'rn');
      await expectConversions(`${from}To${name}`, inputs, Uint8Array, expected, (bits) => own.values[bits]);
    }
  });
});

it('arithmetic rounds once, and comparisons treat NaN as CUDA does', () =>
  expectValues(program, 'expressions', EXPRESSIONS));
it('shuffles and atomics take halves', () => expectValues(program, 'warp', WARP_EXPRESSIONS, 32));

it('a half parameter takes a number, and a pointer to halves takes packed ones', async () => {
  const values = pack('bf16', [3]);
  await offload(program.kernel('scale'), [1.5, values]);
  expect([...unpack('bf16', values)]).toEqual([4.5]);
});

it.each(['sm_75', 'sm_90', 'gfx90a'])('the functions compile for %s', async (target) => {
  const source = `#include <cuda_fp8.h>\n${kernelFor('k', { ...EXPRESSIONS, ...WARP_EXPRESSIONS })}`;
  expect(readImage(await compileImage(source, { target, language: 'cuda' })).kernels).toHaveLength(1);
});
