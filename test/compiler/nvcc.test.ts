// Every function on numbers that NVIDIA's headers declare, called with the same values through their headers and ours.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, getDevice, offload, unpack } from '../../lib';
import { findToolkitHeaders } from '../../lib/toolkit/compiler/vendor-files';
import { itIf } from '../support/kernels';
import { compileCuda, USES_NVCC } from './nvcc';

const HEADERS =
  'crt/device_functions crt/device_double_functions crt/math_functions sm_20_intrinsics sm_32_intrinsics sm_61_intrinsics cuda_fp16 cuda_bf16';
const TYPE =
  '(?:unsigned )?(?:long long int|long long|long int|short int|short|int)|unsigned|bool|float|double|__half2?|__nv_bfloat162?';
const PARAMETER = `(?:const )?(?:${TYPE})(?: \\w+)?`;
const PROTOTYPE = new RegExp(
  `(?<!long|unsigned) (${TYPE}) (?:__cdecl |__CRTDECL )?(\\w+)\\((${PARAMETER}(?:, ${PARAMETER}){0,2})\\)`,
  'g',
);
/**
 * These depend on other threads, are not for device code, loop for as long as an argument says, approximate loosely,
 * or are unspecified for some of the inputs, as the bits of a NaN are. Our headers lack the `_ieee_` forms.
 */
const LEFT_OUT =
  /^([jy][01n]|ll?round|ll?rint|scalbn)f?$|_as_u?short|_ieee_|sync|shfl|ballot|^(__)?(any|all)$|^__(fns|sinf|cosf|tanf|powf|fdividef)$|^__?(is|finite|signbit|nv_)|^_[a-z]/;

const EDGES = [
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  1.5,
  2.5,
  -2.5,
  0.1,
  3,
  31,
  32,
  100,
  65504,
  1e-7,
  2 ** -130,
  2 ** 31,
  -(2 ** 31),
  2 ** 63,
  1e30,
  Infinity,
  -Infinity,
  NaN,
];
const WORDS = [
  0, 1, -1, 2, 31, 32, 33, 0x7fffffff, 0x80000000, 0x7f80ff01, 0x80007fff, 0x807f0180, 0xffff, 0xffffff, 0x1000001,
];
const THREADS = 1024;

/** For each of three arguments and each thread, a number and an integer. The first two pair each edge with each. */
function makeInputs() {
  let state = 24;
  const word = () => (state = (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 1) >>> 0);
  const [reals, integers] = [new Float64Array(3 * THREADS), new BigInt64Array(3 * THREADS)];
  for (let index = 0; index < reals.length; index++) {
    const [argument, thread] = [Math.floor(index / THREADS), index % THREADS];
    const edge = (list) =>
      thread < list.length ** 2
        ? list[[thread, Math.floor(thread / list.length), word()][argument] % list.length]
        : undefined;
    reals[index] = edge(EDGES) ?? (word() / 2 ** 31 - 1) * 2 ** ((word() % 10) - 3);
    integers[index] = BigInt(edge(WORDS) ?? word()) + (thread > 600 ? BigInt(word()) << 32n : 0n);
  }
  return [reals, integers];
}

function declaredFunctions() {
  const text = HEADERS.split(' ').map((name) => readFileSync(join(findToolkitHeaders()[0], `${name}.h`), 'latin1'));
  const lines = text
    .join('\n')
    .split('\n')
    .filter((line) => /__device__|_DECL__/.test(line));
  const found = lines.flatMap((line) => [...line.replace(/\s+/g, ' ').matchAll(PROTOTYPE)]);
  const functions = found.map(([, result, name, list]) => ({
    result,
    name,
    types: list.match(new RegExp(`\\b(${TYPE})\\b`, 'g')),
  }));
  return [
    ...new Map(
      functions.filter(({ name }) => !LEFT_OUT.test(name)).map((each) => [`${each.name}(${each.types})`, each]),
    ),
  ];
}

function argumentFor(type, index) {
  const [real, other] = [index, (index + 1) % 3].map((each) => `reals[${each * THREADS}]`);
  if (type.endsWith('2')) return `${type}(${type.slice(0, -1)}(${real}), ${type.slice(0, -1)}(${other}))`;
  return `(${type})${/float|double|half/.test(type) ? real : `integers[${index * THREADS}]`}`;
}

/** Defines `runN` for the Nth function. One that our headers lack leaves its result as it was. */
function callerFor([, { result, name, types }], index) {
  const call = `${name}(${types.map((_, position) => `a${position}`)})`;
  return `template <${types.map((_, position) => `class T${position}`)}>
    __device__ void call${index}(long long *out, ${types.map((_, position) => `T${position} a${position}`)}) {
      if constexpr (requires { ${call}; }) { ${result} value = ${call}; *out = 0; memcpy(out, &value, sizeof value); }
    }
    __device__ void run${index}(const double *reals, const long long *integers, long long *out) {
      call${index}(out, ${types.map(argumentFor)});
    }`;
}

const sourceFor = (functions) => `#include <cuda_fp16.h>\n#include <cuda_bf16.h>
  // The less common intrinsics are only included for a source that fails without them.
  __device__ unsigned lessCommon() { return __sad(0, 0, 0); }
  ${functions.map(callerFor).join('\n')}
  __device__ decltype(&run0) runs[] = {${functions.map((_, index) => `run${index}`)}};
  __global__ void all(const double *reals, const long long *integers, long long *out) {
    runs[blockIdx.x](reals + threadIdx.x, integers + threadIdx.x, out + blockIdx.x * ${THREADS} + threadIdx.x);
  }`;

/** The numbers in a result's bits, and how far apart two may be, relative to their size. */
function read(type, bits) {
  const { buffer } = BigInt64Array.of(bits);
  if (type === 'float') return [[new Float32Array(buffer)[0]], 1e-5];
  if (type === 'double') return [[new Float64Array(buffer)[0]], 1e-12];
  if (!/half|bfloat/.test(type)) return [[bits], 0];
  return type.includes('half')
    ? [[...unpack('f16', new Uint16Array(buffer))], 2 ** -9]
    : [[...unpack('bf16', new Uint16Array(buffer))], 2 ** -6];
}

itIf(USES_NVCC, 'it is for HEADER_TESTS=nvcc')(
  "our headers' functions give what NVIDIA's give",
  async () => {
    const [functions, inputs, UNSET] = [declaredFunctions(), makeInputs(), 0x123456789n];
    const source = sourceFor(functions);
    const programs = await Promise.all([compile(getDevice(), source, { language: 'cuda' }), compileCuda(source)]);
    const [ours, theirs] = programs.map(() => new BigInt64Array(functions.length * THREADS).fill(UNSET));
    await offload(programs[0].kernel('all'), [...inputs, ours], { groups: functions.length, groupSize: THREADS });
    await offload(programs[1].kernel('all'), [...inputs, theirs], { groups: functions.length, groupSize: THREADS });
    const differences = functions.flatMap(([title, { result, name, types }], index) => {
      const isExact = /^__(?!exp|log|tanh)|^(fmod|fma|remainder|sqrt|rint|round|nextafter|ldexp|fdim)f?$/.test(name);
      for (let thread = 0, at = index * THREADS; thread < THREADS; thread++, at++) {
        if (ours[at] === theirs[at]) continue;
        if (ours[at] === UNSET) return `${title} is missing`;
        const [[own, tolerance], [other]] = [read(result, ours[at]), read(result, theirs[at])];
        const isClose = (value, half) =>
          Object.is(value, other[half]) ||
          (!isExact && Math.abs(Number(value - other[half])) <= tolerance * Math.abs(Number(value)));
        const given = types.map(
          (type, position) => inputs[/float|double|half/.test(type) ? 0 : 1][position * THREADS + thread],
        );
        if (!own.every(isClose)) return `${title} of ${given} is ${own}, and NVIDIA's is ${other}`;
      }
      return [];
    });
    expect(functions.length).toBeGreaterThan(700);
    expect(differences).toEqual([]);
  },
  600_000,
);
