// Kernels that the image builder rewrites deeply, for speed or because the CPU lacks something, beside plain JavaScript.
import { evaluate } from '../support/child';

const COUNT = 5000;
const range = (length) => [...Array(length).keys()];
const VALUES = range(COUNT).map((i) => ((i * 7919) % 201) - 100);

const OPERATIONS = {
  atomicAdd: (a, b) => a + b,
  atomicMin: (a, b) => (a < b ? a : b),
  atomicMax: (a, b) => (a > b ? a : b),
  atomicAnd: (a, b) => a & b,
  atomicOr: (a, b) => a | b,
  atomicXor: (a, b) => a ^ b,
};
const INTEGERS = { i32: 'int', u32: 'unsigned', i64: 'long long', u64: 'unsigned long long' };
const COMBINATIONS = Object.entries(INTEGERS)
  .flatMap(([type, cType]) =>
    Object.keys(OPERATIONS).map((operation) => ({ name: `${operation}_${type}`, operation, type, cType })),
  )
  // CUDA has no atomicAdd of a long long.
  .filter(({ name }) => name !== 'atomicAdd_i64');

const SOURCE = String.raw`
#define EACH(i) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < ${COUNT}; i += gridDim.x * blockDim.x)

__global__ void inShared(const int *in, int *out) {
  __shared__ int counts[4], largest, tickets;
  __shared__ float total;
  if (threadIdx.x < 4) counts[threadIdx.x] = largest = tickets = total = 0;
  __syncthreads();
  int ticket = atomicAdd(&tickets, 1);
  EACH(i) { atomicAdd(&counts[in[i] & 3], 1); atomicMax(&largest, in[i] * in[i]); atomicAdd(&total, 0.5f); }
  __syncthreads();
  if (ticket < 4) atomicAdd(&out[ticket], counts[ticket]);
  if (ticket == 4) atomicAdd(&out[4], largest + 2 * (int)total);
}

__global__ void accumulate(const int *in, int *counts, int *least, unsigned long long *most, unsigned *bits) {
  EACH(i) {
    atomicAdd(&counts[in[i] & 3], 3), atomicSub(&counts[-1], 1);
    atomicMin(&least[i & 1], in[i] + 200), atomicMax(most, (unsigned long long)in[i]), atomicAnd(bits, ~(1 << i % 5));
  }
}

// One kernel for each operation and width, since an array that gets two operations is never accumulated in private.
#define COMBINE(name, Type, operation) __global__ void name(Type *out) { EACH(i) operation(&out[1], (Type)(i % 7 - 3) * 5); }
${COMBINATIONS.map(({ name, cType, operation }) => `COMBINE(${name}, ${cType}, ${operation})`).join('\n')}

// Each thread reads back what it added, through another parameter.
__global__ void readBack(int *sums, const int *same, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[i], i), out[i] = same[i];
}

__global__ void wildCount(const int *in, int *counts) { EACH(i) atomicAdd(&counts[i == 70 ? 1 << 28 : 0], 1); }

__global__ void strides(const int *in, int *out) {
  if (threadIdx.x % 5 == 0) return;
  int hash = 0;
  for (int row = 0; row < 3; row++)
    for (int i = threadIdx.x; i < 100 * row + 70; i += blockDim.x) hash = (hash * 31 + in[i]) % 1009;
  out[blockIdx.x * blockDim.x + threadIdx.x] = hash;
}

__device__ __attribute__((noinline, cold)) int seldom(int value) { return value + threadIdx.x; }

// Only the first threads work in each round, and which guard is the widest changes from round to round.
__global__ void guards(const int *in, int *out) {
  __shared__ int sums[64], marks[64];
  int t = threadIdx.x;
  sums[t] = in[t], marks[t] = 0;
  __syncthreads();
  for (int half = 32; half > 0; half /= 2) {
    if (t < half) sums[t] += sums[t + half];
    if (t < 45 - 3 * half) marks[t] += seldom(half);
    __syncthreads();
  }
  if (t == 0) marks[63] = sums[0];
  __syncthreads();
  out[t] = marks[t];
}

struct View { int *data; long length; };
struct Summary { View view; double first; };
__device__ Summary summarize() {
  __shared__ int tile[64];
  const View view = {tile + 1, 63};
  tile[threadIdx.x] = threadIdx.x + blockIdx.x;
  __syncthreads();
  return {view, (double)tile[0]};
}
__global__ void viewsOfShared(int *out) {
  __shared__ int a, b, untouched[8];
  int *const both[] = {&a, &b};
  const View unused = {untouched, 8};
  Summary summary = summarize();
  if (threadIdx.x < 2) *both[threadIdx.x] = 100 << threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = summary.view.data[summary.view.length - 1] + summary.first + b - a;
}

__global__ void overrun(int *out, int length) {
  int b[8];
  for (int k = 0; k < length; k++) b[k] = 0;
  out[threadIdx.x] = b[out[threadIdx.x] & 7];
}
__global__ void overrunInRounds(int *out) {
  int b[8];
  for (int round = 0; round < 3; round++) {
    for (int k = 0; k < out[0]; k++) b[k] = 0;
    __syncthreads();
    if (threadIdx.x == 1023) out[1] += 1 + b[out[0] & 7];
  }
}
__global__ void overrunByConstant(int *out) {
  int b[8];
  for (int k = 0; k < 16; k++) b[k] = 0;
  out[threadIdx.x] = b[out[threadIdx.x] & 7];
}`;

let results;
beforeAll(() => {
  results = evaluate(
    `const { compile, getDevice } = require('llvm-offload');
    const device = getDevice(), queue = device.createQueue();
    const program = await compile(device, ${JSON.stringify(SOURCE)}, { language: 'cuda' });
    const ints = (...values) => device.from(Int32Array.from(values)), zeros = (length) => ints(...Array(length).fill(0));
    const run = (name, args, read) =>
      queue.launch(program.kernel(name), args, { groups: 3, groupSize: 64 }).done()
        .then(() => read.flatMap((array) => Array.from(array.read(), Number)), (error) => error.message);
    const input = ints(...${JSON.stringify(VALUES)}), results = {};
    const into = (out, name, ...args) => run(name, [...args, out], [out]);
    results.inShared = await into(zeros(5), 'inShared', input);
    const [counts, least, most, bits] = [ints(7, 0, 0, 0, 0, 9), ints(500, 7), device.from(BigUint64Array.of(5n)), device.from(Uint32Array.of(255))];
    results.accumulate = await run('accumulate', [input, counts.subarray(1), least, most, bits], [counts, least, most, bits]);
    for (const { name, type } of ${JSON.stringify(COMBINATIONS)}) {
      const out = device.alloc(type, 3);
      await queue.fill(out, type.endsWith('64') ? 6n : 6).launch(program.kernel(name), [out], { groups: 3, groupSize: 64 }).done();
      results[name] = Array.from(out.read(), String);
    }
    const sums = zeros(192);
    results.readBack = await into(zeros(192), 'readBack', sums, sums);
    results.wildCount = await into(zeros(1), 'wildCount', input);
    results.strides = await into(zeros(192), 'strides', input);
    results.guards = await into(zeros(64), 'guards', input);
    results.viewsOfShared = await into(zeros(3), 'viewsOfShared');
    const ones = () => ints(...Array(64).fill(1));
    results.overruns = [await into(ones(), 'overrunByConstant')];
    for (const length of [9, 12, 16, 24, 64, 1000]) {
      const out = ones();
      results.overruns.push(await run('overrun', [out, length], [out]));
    }
    const rounds = ints(64, 0);
    await queue.launch(program.kernel('overrunInRounds'), [rounds], { groups: 1, groupSize: 1024 }).done();
    results.rounds = rounds.read()[1];
    return results;`,
    { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '0', LLVM_OFFLOAD_EMULATE: 'nvidia' } },
  );
});

const countOf = (bin) => VALUES.filter((value) => (value & 3) === bin).length;

it('loses no atomic on shared memory', () =>
  expect(results.inShared).toEqual([...range(4).map(countOf), 3 * 100 ** 2 + COUNT]));

it('accumulates into arrays, a view among them, on top of what they held', () =>
  expect(results.accumulate).toEqual([7 - COUNT, ...range(4).map((bin) => 3 * countOf(bin)), 9, 100, 7, 2 ** 64, 224]));

it.each(COMBINATIONS)(
  'accumulates with $operation of $type, and leaves the neighbours alone',
  ({ name, operation, type }) => {
    const wrap = (value) => (type[0] === 'i' ? BigInt.asIntN : BigInt.asUintN)(Number(type.slice(1)), value);
    const total = range(COUNT).reduce(
      (old, i) => wrap(OPERATIONS[operation](old, wrap(BigInt(((i % 7) - 3) * 5)))),
      6n,
    );
    expect(results[name]).toEqual(['6', String(total), '6']);
  },
);

it('lets a kernel see its own atomics through another parameter', () => expect(results.readBack).toEqual(range(192)));

it('names the thread whose atomic went astray', () =>
  expect(results.wildCount).toMatch(/thread \(6, 0, 0\) of group \(1, 0, 0\): access to unmapped memory/));

it('runs strided loops whose threads have different trip counts', () => {
  const hashOf = (t) => {
    const indices = range(3).flatMap((row) => range(100 * row + 70).filter((i) => i % 64 === t));
    return t % 5 === 0 ? 0 : indices.reduce((hash, i) => ((hash * 31 + VALUES[i]) % 1009) + 0, 0);
  };
  expect(results.strides).toEqual(range(192).map((i) => hashOf(i % 64)));
});

it('runs every thread that passes a guard, and no other', () => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const markOf = (t) => sum([32, 16, 8, 4, 2, 1].filter((half) => t < 45 - 3 * half).map((half) => half + t));
  expect(results.guards).toEqual([...range(63).map(markOf), sum(VALUES.slice(0, 64))]);
});

it("keeps a shared variable's address in structs and arrays", () =>
  expect(results.viewsOfShared).toEqual(range(3).map((group) => 63 + 2 * group + 100)));

it('ends a launch that overruns a local array', () =>
  expect(results.overruns).toEqual(Array(7).fill(Array(64).fill(0))));

it('keeps the counter of a loop with a barrier away from an overrun array', () => expect(results.rounds).toBe(3));
