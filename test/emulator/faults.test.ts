import { compileImage } from '../../lib';
import { evaluate, runScript } from '../support/child';

const EMULATOR = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '0' };

/** Launches each kernel on 3 groups of 64 threads, then a correct one, and gives each failure's message. */
function plant(kernels, { check = '0', after = '' } = {}) {
  const line = ([name, code]) => `__global__ void ${name}(int *data, int *freed, int *null) { ${PROLOGUE} ${code} }`;
  const PROLOGUE = 'int t = threadIdx.x, i = blockIdx.x * 64 + t;';
  const source = [
    '#define LEAVE_IF(condition) if (condition) break',
    'extern "C" { __device__ void *malloc(unsigned long); __device__ void free(void *); }' +
      '__device__ int table[4], neighbour[4]; __device__ int descend(int n) { return n < 0 ? 0 : descend(n + 1) ^ n; }',
    ...Object.entries({ ...kernels, correct: 'data[i] = i;' }).map(line),
  ].join('\n');
  return evaluate(
    `const { compile, getDevice } = require('llvm-offload');
    const device = getDevice(), queue = device.createQueue(), reports = {};
    const program = await compile(device, ${JSON.stringify(source)}, { language: 'cuda' });
    const data = device.alloc('i32', 192), doomed = device.alloc('i32', 10);
    const freed = device.from(BigUint64Array.of(doomed.address));
    doomed.dispose();
    const args = [data, device.wrap(freed.address, 'i32', 2), null], size = { groups: 3, groupSize: 64, sharedBytes: 256 };
    for (const name of ${JSON.stringify(Object.keys(kernels))}) {
      reports[name] = await (async () => queue.launch(program.kernel(name), args, size).done())().then(() => 'none', (error) => error.message);
      await queue.fill(data, 0).launch(program.kernel('correct'), args, size).done();
      if (!data.read().every((value, i) => value === i)) throw new Error('the device is broken after ' + name);
    }
    ${after}
    return reports;`,
    { env: { ...EMULATOR, LLVM_OFFLOAD_CHECK: check } },
  );
}

const lineOf = (kernels, name) => `kernel.cu:${Object.keys(kernels).indexOf(name) + 3}`;

describe('a fault', () => {
  const kernels = {
    nullAccess: 'data[i] = i == 101 ? null[3] : 0;',
    unmapped: 'data[i == 101 ? 1 << 28 : i] = 1;',
    trapping: 'if (i == 101) __builtin_trap();',
    asserting: 'assert(i != 101);',
    overflowing: 'if (i == 101) data[i] = descend(data[0] & 1);',
    overrunning: 'int own[4]; if (i == 101) for (int k = 0; k < 1 << 24; k++) ((volatile int *)own)[k] = k;',
    afterBarrier: '__syncthreads(); if (i == 101) *null = 1; __syncthreads(); data[i] = 0;',
    dividing: 'data[i] = 1000 / (i - 101 + (null != 0));',
    misleading: 'int k = data[i]; data[i] = -2; if (i == 101 || k == -2) null[k == -2 ? 1 << 16 : 3] = 1;',
    hugeFrame: 'volatile int own[1 << 18]; own[t] = 1; __syncthreads(); data[i] = own[t];',
    deadlocked: 'if (i == 101) __syncthreads(); else if (blockIdx.x == 1) __syncwarp();',
  };
  // (module (memory 1) (func (export "f") (result i32) (i32.load (i32.const -1))))
  const wasm = '0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b';
  let reports;
  beforeAll(() => {
    const after = `try {
      new WebAssembly.Instance(new WebAssembly.Module(Buffer.from('${wasm}', 'hex'))).exports.f();
    } catch (error) { reports.wasm = error.message; }`;
    reports = plant(kernels, { after });
  });

  it.each([
    ['nullAccess', /illegal memory access.*at 0xc, through a null pointer/],
    ['unmapped', /illegal memory access.*unmapped memory/],
    ['trapping', /kernel\.cu:5: trap/],
    ['asserting', /device-side assert.*kernel\.cu:6: assertion failed: i != 101/],
    ['overflowing', /stack overflow/],
    ['overrunning', /far past the end of a local array/],
    ['afterBarrier', /null pointer/],
  ])('in %s names the kernel and the thread, and leaves the device usable', (name, what) => {
    expect(reports[name]).toContain(`kernel ${name}, thread (37, 0, 0) of group (1, 0, 0)`);
    expect(reports[name]).toMatch(what);
  });

  it('is raised by a division by zero only where the CPU raises one', () => {
    expect(reports.dividing).toMatch(process.arch === 'x64' ? /thread \(37, 0, 0\).*division by zero/ : /none/);
  });

  it('keeps its own address, and accuses no thread, if running the group again ends elsewhere', () =>
    expect(reports.misleading).toMatch(/perhaps thread .* of group \(1, 0, 0\).* at 0xc, through a null/));

  it('refuses more local memory across a barrier than a GPU has', () =>
    expect(reports.hugeFrame).toMatch(/hugeFrame needs \d+ bytes of local memory.*524288/));

  it('ends a warp operation that would wait for ever', () =>
    expect(reports.deadlocked).toMatch(/deadlock.*0xffffffff/));

  it("leaves WebAssembly's traps working", () => expect(reports.wasm).toMatch(/out of bounds/));
});

describe('the checker', () => {
  const kernels = {
    pastEnd: 'data[i + 1] = 1;',
    beforeStart: 'int x = data[i - 1]; if (x == 12345) data[i] = 0;',
    intoNeighbour: 'if (i == 5) data[freed - data] = 1;',
    sharedPastEnd: '__shared__ int a[64], b[64]; b[t] = 0; if (blockIdx.x == 1) a[t + 1] = 1;',
    dynamicPastEnd: 'extern __shared__ int d[]; if (blockIdx.x == 1) d[t + 1] = 1;',
    globalPastEnd: 'if (i < 5) table[i] = neighbour[0];',
    localPastEnd: 'int own[4] = {}; if (i < 5) own[i] = 1; data[i] = own[t & 3];',
    afterFree: 'if (i == 5) data[i] = (*(int **)freed)[2];',
    misaligned: 'if (i == 5) *(int *)((char *)data + 2) = 1;',
    readsTooSoon: '__shared__ int s[64]; s[t] = t; data[i] = s[63 - t];',
    writesTooSoon: '__shared__ int s[64]; s[t] = t; __syncthreads(); data[i] = s[t / 2]; s[t] = 0;',
    onlyFenced: '__shared__ int s[64]; s[t] = t; __threadfence_block(); data[i] = s[t / 2];',
    writesTogether: '__shared__ int s; s = t; __syncthreads(); data[i] = s;',
    partialBarrier: 'if (t < 16) __syncthreads(); data[i] = 1;',
    lastBarrier: 'if (t < 16) { data[i] = 1; __syncthreads(); }',
    twoBarriers: 'if (t < 16) __syncthreads(); else __syncthreads();',
    unevenLoop: 'for (int k = t; k < 100; k += 64) __syncthreads();',
    breaksOut: 'for (int k = 0; k < 4; k++) { if (t == k) break; __syncthreads(); } data[i] = 1;',
    breaksLast: 'for (int k = 0; k < 4; k++) { if (t == k) break; __syncthreads(); }',
    breaksInMacro: 'for (int k = 0; k < 4; k++) { LEAVE_IF(t == k); __syncthreads(); } data[i] = 1;',
    emptyBranch: 'if (t < 16) {} else { __syncthreads(); }',
    countsTooSoon: '__shared__ int s; if (t == 0) s = 0; atomicAdd(&s, 1); __syncthreads(); data[i] = s;',
    countsInOrder: '__shared__ int s; if (t == 0) s = 0; __atomic_fetch_add(&s, 1, __ATOMIC_SEQ_CST);',
    swapsThenReads: '__shared__ int s; s = 0; __syncthreads(); atomicCAS(&s, t, t + 1); data[i] = s;',
    swapLoop:
      '__shared__ int s; s = 0; __syncthreads(); int old = s, guess;' +
      'do { guess = old; old = atomicCAS(&s, guess, max(guess, t)); } while (old != guess);',
    destructor:
      'struct Own { int *p; __device__ ~Own() { *p = 1; } } own{data + i}; if (t >= 16) return; __syncthreads();',
    sameValue: '__shared__ int s; s = 1; __syncthreads(); data[i] = s;',
    returnOrWait: 'if (t >= 16) { data[i] = 1; return; } else { __syncthreads(); }',
    waitOrReturn: 'if (t < 16) __syncthreads(); else return;',
    heap: 'int *own = (int *)malloc(8); own[1] = i; __syncthreads(); data[i] = own[1]; free(own);',
    earlyReturn: 'if (t >= 16) return; __syncthreads(); if (t < 3) data[i] = 1;',
  };
  let reports;
  beforeAll(() => {
    reports = plant(kernels, { check: '1' });
  });

  it.each([
    [
      'pastEnd',
      /\(63, 0, 0\) of group \(2,.*write of 4 bytes.* 0 bytes past the end of a device allocation of 768 bytes/,
    ],
    ['beforeStart', /\(0, 0, 0\) of group \(0,.*read of 4 bytes.* 4 bytes before the start of a device allocation/],
    ['intoNeighbour', /thread \(5, 0, 0\).*out of bounds.*allocation of 768 bytes/],
    ['sharedPastEnd', /\(63, 0, 0\) of group \(1,.*past the end of the shared variable a of 256 bytes/],
    ['dynamicPastEnd', /\(63, 0, 0\) of group \(1,.*past the end of the 256 bytes of dynamic shared memory/],
    ['globalPastEnd', /thread \(4, 0, 0\).*past the end of the global variable table of 16 bytes/],
    ['localPastEnd', /thread \(4, 0, 0\).*past the end of a local variable of 16 bytes/],
    ['afterFree', /thread \(5, 0, 0\).*use after free.* 8 bytes into a freed device allocation of 40 bytes/],
    ['misaligned', /thread \(5, 0, 0\).*misaligned.*no multiple of 4/],
    [
      'readsTooSoon',
      /thread \(32, 0, 0\).*race on shared memory: it writes 128 bytes into the shared variable s.*thread \(31, 0, 0\) reads/,
    ],
    ['writesTooSoon', /thread \(1, 0, 0\).*race on shared memory: it reads.*thread \(0, 0, 0\) writes/],
    ['onlyFenced', /thread \(1, 0, 0\).*race on shared memory: it reads/],
    ['writesTogether', /thread \(1, 0, 0\).*race on shared memory: it writes.*thread \(0, 0, 0\) writes/],
    ['partialBarrier', /divergent barrier.*thread \(16, 0, 0\) runs past it/],
    ['lastBarrier', /divergent barrier.*thread \(16, 0, 0\) runs past it/],
    ['twoBarriers', /divergent barrier.*thread \(16, 0, 0\) waits at another/],
    ['unevenLoop', /divergent barrier.*thread \(36, 0, 0\) runs past it/],
    ['breaksOut', /divergent barrier.*thread \(0, 0, 0\) runs past it/],
    ['breaksLast', /divergent barrier.*thread \(0, 0, 0\) runs past it/],
    ['breaksInMacro', /divergent barrier.*thread \(0, 0, 0\) runs past it/],
    ['emptyBranch', /divergent barrier.*thread \(0, 0, 0\) runs past it/],
    ['countsTooSoon', /thread \(1, 0, 0\).*race on shared memory.*thread \(0, 0, 0\) writes/],
    ['countsInOrder', /thread \(1, 0, 0\).*race on shared memory.*thread \(0, 0, 0\) writes/],
    ['swapsThenReads', /thread \(1, 0, 0\).*race on shared memory.*thread \(0, 0, 0\) reads/],
  ])('reports %s with its line', (name, what) => {
    expect(reports[name]).toMatch(what);
    expect(reports[name]).toContain(`kernel ${name}, `);
    expect(reports[name]).toContain(` at ${lineOf(kernels, name)}: `);
  });

  it.each(['sameValue', 'earlyReturn', 'returnOrWait', 'waitOrReturn', 'heap', 'swapLoop', 'destructor'])(
    'accepts %s',
    (name) => expect(reports[name]).toBe('none'),
  );

  it('does not take the text at a renumbered line for the statement', () => {
    const renumbered = 'if (t < 16) {\n}\n#line 4\nif (t >= 16)\n#line 4\nreturn;\n__syncthreads();';
    expect(plant({ renumbered }, { check: '1' })).toEqual({ renumbered: 'none' });
  });

  it('quotes any file name as text', () => {
    const { odd } = plant({ odd: '\n#line 7 "y[i] = \\"%s é\\" \\\\ @x, line: 3"\n*null = 1;' }, { check: '1' });
    expect(odd).toContain(' at y[i] = "%s é" \\ @x, line: 3:7: ');
  });
});

describe('what the emulator cannot run', () => {
  it.each([
    ['asm volatile("barrier.cluster.wait;");', /kernel\.cu:3: .*inline PTX.*barrier.cluster/],
    ['*out = __nvvm_read_ptx_sreg_pm0();', /kernel\.cu:3: .*the special register %pm0/],
    ['*out = missing(1);', /undefined symbol: missing/],
    ['*out = waits(*out);', /barrier.* in waits, which is recursive/],
    ['__shared__ int s[12289]; s[*out] = 1; *out = s[1];', /49156 bytes of shared memory.*49152/],
  ])('is refused by name: %s', async (code, message) => {
    const source = `__device__ int missing(int);
      __device__ int waits(int n) { __syncthreads(); return n ? waits(n - 1) * waits(n - 2) : 1; }
      __global__ void k(int *out) { ${code} }`;
    await expect(compileImage(source, { target: 'emulator', language: 'cuda' })).rejects.toThrow(message);
  });
});

it('prints from a kernel, and exits under an endless one', () => {
  const source = String.raw`
    __global__ void say(double x) { printf("%d|%5.2f|%s|%llx|%c|%*d|100%%\n", -3, x, "a addrspace(3) #1", 1ull << 40, 'z', 4, 7); }
    __global__ void spin() { for (;;) {} }`;
  const result = runScript(
    `const { compile, getDevice } = require('llvm-offload');
    const program = await compile(getDevice(), ${JSON.stringify(source)}, { language: 'cuda' });
    getDevice().createQueue().launch(program.kernel('spin'), [], { groups: 64, groupSize: 1 });
    await getDevice().createQueue().launch(program.kernel('say'), [1.5], { threads: 1 }).done();
    process.exit(0);`,
    { env: EMULATOR },
  );
  expect(result).toMatchObject({
    status: 0,
    stderr: '',
    stdout: '-3| 1.50|a addrspace(3) #1|10000000000|z|   7|100%\n',
  });
});

describe('a kernel whose threads never meet, in groups of three dimensions', () => {
  const source = `__global__ void mark(int *lanes, int *null, int failing) {
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
    int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x * blockDim.y * blockDim.z + thread;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    lanes[i] += i == failing ? *null : 1 + lane;
  }`;
  const [groupThreads, count] = [5 * 19 * 2, 5 * 19 * 2 * 700 * 3];
  let results;
  beforeAll(() => {
    results = evaluate(
      `const { compile, getDevice } = require('llvm-offload');
      const device = getDevice(), queue = device.createQueue(), lanes = device.from(new Int32Array(${count}));
      const mark = (await compile(device, ${JSON.stringify(source)}, { language: 'cuda' })).kernel('mark');
      const launch = (failing) => queue.launch(mark, [lanes, null, failing], { groups: [700, 3], groupSize: [5, 19, 2] }).done();
      await launch(-1);
      const wrong = lanes.read().filter((value, i) => value !== 1 + ((i % ${groupThreads}) % 32)).length;
      return { wrong, report: await launch(${(700 + 150) * groupThreads + (19 + 17) * 5 + 3}).catch((error) => error.message) };`,
      { env: EMULATOR },
    );
  });

  it('runs each thread once, in its own lane', () => expect(results.wrong).toBe(0));

  it('names the thread that faults', () => expect(results.report).toMatch('thread (3, 17, 1) of group (150, 1, 0)'));
});
