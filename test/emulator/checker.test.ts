import { evaluate } from '../support/child';

// Each kernel runs on 3 groups of 64 threads. `zeros` is filled, `fresh` is not, and `view` is zeros[64 .. 128).
// A kernel's first line in its source is the one that a report must name, and `\n` starts its second.
const FINDINGS = {
  groupsWrite: [
    'if (i == 130) zeros[0] = 1; \n if (i == 5) zeros[0] = 2;',
    /\(2, 0, 0\) of group \(2, 0, 0\).*race on global memory: it writes 0 bytes into a device allocation.*thread \(5, 0, 0\) of group \(0, 0, 0\) writes at kernel.cu:2, and nothing orders/,
  ],
  shiftsInPlace: [
    'zeros[i] = \n zeros[i ^ 1];',
    /race on global memory: it (reads|writes).*thread \(0, 0, 0\) .*no barrier/,
    'either line',
  ],
  counts: ['zeros[0]++;', /thread \(1, 0, 0\).*race on global memory: it reads/],
  countsInVariable: ['if (t == 0) total++;', /race on global memory.*the global variable total.*group \(0, 0, 0\)/],
  barrierIsLocal: ['zeros[i] = i; __syncthreads(); fresh[i] = zeros[(i + 64) % 192];', /nothing orders the two groups/],
  oneByte: [
    'if (i < 3) ((char *)zeros)[i % 2] = i;',
    /thread \(2, 0, 0\).*it writes 0 bytes into.*thread \(0, 0, 0\) writes/,
  ],
  readsCount: [
    'if (i == 191) fresh[0] = zeros[0]; \n else atomicAdd(zeros, 1);',
    /it reads.*atomically writes at kernel.cu:2/,
  ],
  raceOnFresh: [
    'if (i == 64) fresh[0] = 1; \n if (i == 0) zeros[0] = fresh[0];',
    /race on global memory.*reads at kernel.cu:2/,
  ],
  noFence: [
    'if (t == 0) { zeros[1 + g] = 1; if (atomicAdd(zeros, 1) == 2) *fresh = zeros[1]; }',
    /race on global memory: it reads 4 bytes into/,
  ],
  narrowFence: [
    'if (t == 0) { zeros[1 + g] = 1; __threadfence_block(); if (atomicAdd(zeros, 1) == 2) *fresh = zeros[1]; }',
    /race on global memory: it reads 4 bytes into/,
  ],
  fenceAlone: ['if (t == 0) { *fresh = zeros[0]; __threadfence(); zeros[0] = g + 1; }', /race on global memory/],
  readsFresh: [
    'zeros[i] = i == 70 ? fresh[3] : 0;',
    /\(6, 0, 0\) of group \(1,.*uninitialized memory: read of 4 bytes.*12 bytes into/,
  ],
  addsToFresh: ['atomicAdd(fresh, 1);', /uninitialized memory: atomic operation/],
  readsMore: ['if (i == 0) { *(short *)fresh = 1; *zeros = *fresh; }', /uninitialized memory: read of 4 bytes/],
  copiesFresh: ['if (i == 0) { Padded p = *(Padded *)fresh; *zeros = p.c + p.i; }', /uninitialized memory/],
  readsShared: [
    '__shared__ int s[64]; if (t > 0 || g == 0) s[t] = -1; __syncthreads(); zeros[i] = s[63 - t];',
    /\(63, 0, 0\) of group \(1,.*uninitialized memory.*0 bytes into the shared variable s/,
  ],
  readsHeap: ['int *own = (int *)malloc(8); zeros[i] = *own; free(own);', /uninitialized memory.*heap allocation/],
  freshIndex: ['zeros[fresh[i]] = 1;', /out of bounds.*\nBefore that: .*uninitialized memory/],
  pastView: [
    'if (g == 0) view[t + 1] = 1;',
    /\(63, 0, 0\).*0 bytes past the end of argument 2, a view of 256 bytes that starts 256 bytes into/,
  ],
  walksOffView: ['if (i == 0) for (int *p = view + 3; !*p;) p--;', /4 bytes before the start of argument 2/],
  shufflesExited: [
    'if (t >= 16) return; int other = __shfl_sync(~0u, t, 20); \n zeros[i] = other + 1;',
    /inactive lane: lane 20 has exited.*used at kernel.cu:2/,
  ],
  sumsExited: [
    'if (t >= 24) return; double v = t; for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (!t) zeros[g] = v;',
    /thread \(0, 0, 0\).*inactive lane: lane \d+ has exited/,
  ],
  shufflesUnmasked: ['if (t < 4) zeros[i] = __shfl_xor_sync(15, t, 4);', /lane 4 is not in the mask/],
  otherRound: [
    'for (int k = 0; k < 4; k++) if ((t + k) % 2) __syncthreads();',
    /divergent barrier.*thread \(1, 0, 0\) comes to it in another round/,
  ],
  afterHelper: [
    'waitUnless(true); if (t < 16) __syncthreads();',
    /divergent barrier.*thread \(16, 0, 0\) runs past it/,
  ],
  worksOn: ['waitUnless(t >= 16); zeros[i] = 1;', /called from kernel.cu:1: divergent barrier/, 'in the helper'],
};

const CORRECT = {
  atomics: 'atomicAdd(zeros, 1); atomicMax(zeros + 1, i); atomicExch(fresh, i);',
  sameValue: 'fresh[0] = 7; zeros[i] = fresh[0];',
  ownBytes: '((char *)fresh)[i] = i; zeros[i] = ((char *)fresh)[i];',
  afterBarrier: 'fresh[i] = -1; __syncthreads(); zeros[i] = fresh[i ^ 63];',
  afterSyncwarp: 'fresh[i] = -1; __syncwarp(); zeros[i] = fresh[i ^ 31];',
  lastGroupSums:
    '__shared__ bool last; fresh[i] = i; __syncthreads(); if (t == 0) { __threadfence(); last = atomicAdd(zeros, 1) == 2; }' +
    '__syncthreads(); if (last) { zeros[1 + t] = fresh[t] + fresh[64 + t]; if (t == 63) zeros[0] = 0; }',
  lock: 'if (t < 2) { while (atomicCAS(zeros, 0, 1)) {} __threadfence(); zeros[1]++; __threadfence(); atomicExch(zeros, 0); }',
  volatileFlags:
    'volatile int *ready = zeros; if (t == 0) { while (g && !ready[g - 1]) {} __threadfence();' +
    'fresh[g] = g ? fresh[g - 1] + 1 : 0; __threadfence(); ready[g] = 1; }',
  padding: 'Padded *p = (Padded *)fresh + g; if (t == 0) { p->c = p->i = -1; Padded q = *p; p[3] = q; p[6] = *p; }',
  bitField: 'struct Bits { int a : 3, b : 9; } *p = (Bits *)fresh + i; p->a = 1; zeros[i] = p->a;',
  heapAgain: 'for (int k = 0; k < 8; k++) { int *own = (int *)malloc(4); *own = i; free(own); }',
  insideView: 'if (g == 0) view[t] = zeros[t] + zeros[128 + t];',
  dropsUndefined:
    'if (t >= 16) return; float v = t; for (int d = 8; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (!t) zeros[g] = v;',
  guardsUndefined: 'if (t >= 20) return; int other = __shfl_down_sync(~0u, t, 4); zeros[i] = t < 16 ? other : 0;',
  unevenInnerLoop: 'for (int k = 0; k < 3; k++) { for (int j = 0; j < t; j++) zeros[i]++; __syncthreads(); }',
  endsInHelper: 'zeros[i] = 1; waitUnless(t >= 16);',
};

const PROLOGUE = `extern "C" { __device__ void *malloc(unsigned long); __device__ void free(void *); }
  struct Padded { char c; int i; }; __device__ int total;
  __device__ void waitUnless(bool leave) { if (leave) return; __syncthreads(); }
  __global__ void readAll(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }
  __global__ void meet(int *count) { atomicAdd(count, 1); while (atomicAdd(count, 0) < gridDim.x) {} }`;

let reports;
beforeAll(() => {
  const kernels = [...Object.entries(FINDINGS).map(([name, [code]]) => [name, code]), ...Object.entries(CORRECT)];
  const define = ([name, code]) =>
    `#line 1\n__global__ void ${name}(int *zeros, int *fresh, int *view) {` +
    `int t = threadIdx.x, g = blockIdx.x, i = 64 * g + t; ${code} }`;
  reports = evaluate(
    `const { compile, getDevice } = require('llvm-offload');
    const device = getDevice(), queue = device.createQueue(), reports = {};
    const program = await compile(device, ${JSON.stringify([PROLOGUE, ...kernels.map(define)].join('\n'))}, { language: 'cuda' });
    const outcome = (name, args, size) =>
      queue.launch(program.kernel(name), args, size).done().then(() => 'none', (error) => error.message);
    for (const name of ${JSON.stringify(kernels.map(([name]) => name))}) {
      const zeros = device.from(new Int32Array(192));
      reports[name] = await outcome(name, [zeros, device.alloc('i32', 192), zeros.subarray(64, 128)], { groups: 3, groupSize: 64 });
    }

    const fresh = () => device.alloc('i32', 8), minusOnes = new Int32Array(8).fill(-1);
    const read = (array) => outcome('readAll', [array, fresh()], { threads: 8, groupSize: 8 });
    const [filled, partly, copied, copiedPartly, pinned] = [fresh(), fresh(), fresh(), fresh(), device.allocHost('i32', 8)];
    const written = device.from(minusOnes);
    pinned.data.fill(-1);
    await queue.fill(filled, -1).fill(partly.subarray(0, 7), -1).copy(copied, written).copy(copiedPartly, partly).done();
    for (const [name, array] of Object.entries({ written, filled, copied, pinned, partly, copiedPartly })) {
      reports[name] = await read(array);
    }
    reports.reused = [];
    for (let round = 0; round < 6; round++) {
      const large = device.alloc('i32', 1 << 18);
      reports.reused.push(await read(large.subarray(100000)));
      await queue.fill(large, -1).done();
      large.dispose();
    }
    const groups = Math.min(2, require('node:os').availableParallelism());
    reports.meet = await outcome('meet', [device.from(Int32Array.of(0))], { groups, groupSize: 1 });
    return reports;`,
    { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '1' } },
  );
});

it.each(Object.keys(FINDINGS))('reports %s with its line', (name) => {
  const [, finding, elsewhere] = FINDINGS[name];
  expect(reports[name]).toMatch(finding);
  expect(reports[name]).toMatch(new RegExp(`kernel ${name}, [^:]* at kernel.cu:${elsewhere ? '\\d' : '1: '}`));
});

it.each(Object.keys(CORRECT))('accepts %s', (name) => expect(reports[name]).toBe('none'));

it.each(['written', 'filled', 'copied', 'pinned'])('counts %s memory as written, even with the fresh bytes', (name) =>
  expect(reports[name]).toBe('none'),
);

it.each(['partly', 'copiedPartly'])('finds the one element of %s that was left out', (name) =>
  expect(reports[name]).toMatch(/thread \(7, 0, 0\).*uninitialized memory.* 28 bytes into/),
);

it('takes memory as unwritten when its address is handed out again', () =>
  expect(reports.reused).toEqual(Array(6).fill(expect.stringMatching(/uninitialized memory/))));

it('lets groups that wait for each other take turns', () => expect(reports.meet).toBe('none'));

describe("as AMD's driver, whose lanes leave a loop together", () => {
  const ENTERS = '!atomicCAS(cells, 0, 1)';
  const COUNTS = '__threadfence(); cells[1]++; __threadfence(); atomicExch(cells, 0);';
  const KERNELS = {
    contended: `while (!(${ENTERS})) {} ${COUNTS}`,
    oneLane: `if (threadIdx.x % 32 == 0) { while (!(${ENTERS})) {} ${COUNTS} }`,
    withinLoop: `for (bool done = false; !done;) if ((done = ${ENTERS})) { while (atomicAdd(cells + 2, 1) % 2) {} ${COUNTS} }`,
    retries: 'for (int seen = 0, old; (old = atomicCAS(cells + 1, seen, seen + 1)) != seen;) seen = old;',
  };
  let outcomes;
  beforeAll(() => {
    const source = Object.entries(KERNELS).map(([name, code]) => `__global__ void ${name}(int *cells) { ${code} }`);
    outcomes = evaluate(
      `const { compile, getDevice, offload } = require('llvm-offload');
      const program = await compile(getDevice(), ${JSON.stringify(source.join('\n'))}, { language: 'cuda' }), outcomes = {};
      for (const name of program.kernelNames) {
        const cells = new Int32Array(3), launch = offload(program.kernel(name), [cells], { groups: 2, groupSize: 64 });
        outcomes[name] = await launch.then(() => cells[1], (error) => error.message);
      }
      return outcomes;`,
      { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'amd', LLVM_OFFLOAD_CHECK: '1' } },
    );
  });

  it('reports a lock that lanes of one warp contend for', () =>
    expect(outcomes.contended).toMatch(/kernel contended, .* at kernel.cu:1: deadlock: on AMD's GPUs .* a lock/));

  it('accepts a lock for one lane of each warp, one that is given back within its loop, and retries', () =>
    expect([outcomes.oneLane, outcomes.withinLoop, outcomes.retries]).toEqual([4, 128, 128]));
});
