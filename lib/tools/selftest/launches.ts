// The self-test's cases for launches: each shape of argument, sizes, and what a kernel reports.
import { ok, rejects } from 'node:assert';
import {
  array,
  compile,
  type ElementType,
  inout,
  kernel,
  offload,
  type OffloadError,
  pack,
  struct,
  unpack,
} from '../..';
import { type Case, cases, counting, same, Skip } from './case';

const Pair = struct({ tag: 'i8', value: 'f64' });
const pair = { tag: -3, value: 0.1 };

/** Passes a value to an `echo_` kernel, and compares the bytes that arrive. Padding is left out. */
function echo(name: string, value: unknown, type = name as ElementType, packed = value): Case['run'] {
  return ({ device, program, queue }) => {
    const expected = new Uint8Array(pack(type, [packed as never]).buffer);
    using out = device.alloc(type, 1);
    using neighbours = device.alloc('i8', 2);
    queue.launch(program.kernel(`echo_${name}`), [-7, value, 9, out, neighbours], { threads: 1 }).sync();
    same(neighbours, [-7, 9]);
    same(new Uint8Array(pack(type, unpack(type, out.read()) as never).buffer), expected);
  };
}

const SCALARS = {
  bool: true,
  i8: -128,
  u8: 255,
  i16: -32768,
  u16: 65535,
  i32: -(2 ** 31),
  u32: 2 ** 32 - 1,
  i64: -(2n ** 63n) + 1n,
  u64: 2n ** 64n - 2n,
  f16: -1.5,
  f32: Math.fround(0.1),
  f64: Math.PI,
};

const ARGUMENTS = cases('argument', {
  ...Object.fromEntries(Object.entries(SCALARS).map(([type, value]) => [type, echo(type, value)])),
  'a struct with padding': echo('pair', pair, Pair),
  'a struct with a struct and an array': echo(
    'nested',
    { first: pair, list: [1, -2, 3] },
    struct({ first: Pair, list: array('i16', 3) }),
  ),
  'a struct of 3,600 bytes': echo('large', { values: counting(900) }, struct({ values: array('i32', 900) })),
  'a vector aligned to 16 bytes': echo('vector', [1, 2, 3, 4], struct({ all: array('f32', 4) }), { all: [1, 2, 3, 4] }),
  'a union as bytes': echo('either', Uint32Array.of(0xdeadbeef), 'u32', 0xdeadbeef),
  none: ({ queue, program }) => queue.launch(program.kernel('nothing'), [], { threads: 1 }).done(),
  'a null pointer'(trial) {
    const out = trial.counting(1);
    trial.queue.launch(trial.program.kernel('is_null'), [null, out], { threads: 1 });
    same(out, [1]);
  },
  'a pointer inside a struct'(trial) {
    const data = trial.counting(3);
    trial.queue.launch(trial.program.kernel('number'), [{ length: 10, data }], { groups: 1, groupSize: 3 });
    same(data, [10, 11, 12]);
  },
  'a view into an array'(trial) {
    const whole = trial.counting(5);
    trial.add(whole.subarray(1, 3), 10);
    same(whole, [0, 11, 12, 3, 4]);
  },
  'is read at the launch, not when the kernel runs'(trial) {
    const [values, open] = [trial.counting(2), trial.hold()];
    for (const amount of [1, 10, 100]) trial.add(values, amount);
    open();
    same(values, [111, 112]);
  },
});

function reverseThroughShared(sharedBytes: number): Case['run'] {
  return (trial) => {
    const values = trial.counting(64);
    try {
      const size = { groups: 1, groupSize: 64, sharedBytes };
      trial.queue.launch(trial.program.kernel('reverse'), [sharedBytes / 4 - 64, values], size);
    } catch (error) {
      // Past 48 KiB the limit depends on the GPU. The package must know it, and refuse.
      if (sharedBytes <= 48 << 10 || (error as { origin?: string }).origin !== 'validation') throw error;
      throw new Skip((error as Error).message);
    }
    same(values, counting(64).reverse());
  };
}

const LAUNCHES = cases('launch', {
  'a grid of three dimensions'(trial) {
    const out = trial.counting(6 * 4 * 6);
    trial.queue.launch(trial.program.kernel('locate'), [out], { groups: [2, 2, 3], groupSize: [3, 2, 2] });
    same(
      out,
      counting(out.length).map((at) => (at % 6) + 100 * (Math.floor(at / 6) % 4) + 10000 * Math.floor(at / 24)),
    );
  },
  'a grid with more than 65,535 threads along y'(trial) {
    const out = trial.counting(1 << 16);
    trial.queue.launch(trial.program.kernel('locate'), [out], { groups: [1, 1024], groupSize: [1, 64] });
    same(
      out,
      counting(out.length).map((y) => 100 * y),
    );
  },
  async 'a local array of 32 KiB in a kernel that can fail a check'({ device }) {
    const last = kernel([inout('i32')], (thread, values) => {
      const own = thread.array('i32', 8192);
      for (let index = 0; index < 8192; index++) own[index] = index + thread.globalId.x;
      values[thread.globalId.x] = own[values[thread.globalId.x]];
    });
    const values = Int32Array.of(8191, 0, 5000);
    await offload(last, [values], { threads: 3, device });
    same(values, [8191, 1, 5002]);
  },
  async 'fmod and lround are exact beside host code'({ device }) {
    const source = `#include <iostream>
      #include <cmath>
      __global__ void k(float *v) { v[0] = fmod(v[0], v[1]); v[2] = lround(v[2]); }`;
    using program = await compile(device, source, { language: 'cuda' }).catch((error: OffloadError) => {
      // The vendor's math library and C++'s headers are optional.
      throw error.code === 'OL_ERRC_HOST_TOOL_NOT_FOUND' ? new Skip(error.message) : error;
    });
    const values = Float32Array.of(1, 0.1, -2.5);
    await offload(program.kernel('k'), [values], { threads: 1 });
    same(values, Float32Array.of(1 % Math.fround(0.1), 0.1, -3));
  },
  'a million and three threads'(trial) {
    const values = trial.counting(1_000_003);
    trial.add(values, 5);
    same(values, counting(values.length, 5));
  },
  'a barrier and dynamic shared memory': reverseThroughShared(256),
  '48 KiB of shared memory': reverseThroughShared(48 << 10),
  '64 KiB of shared memory, which NVIDIA gives only on request': reverseThroughShared(64 << 10),
  'prepared, and repeated'(trial) {
    const values = trial.counting(3);
    const step = trial.program.kernel('add').prepare([3, 2, values], { threads: 3 });
    trial.queue.launch(step).launch(step);
    same(values, [4, 5, 6]);
  },
  'global variables'({ program, queue }) {
    const counter = program.global('counter', 'i32');
    counter.write(Int32Array.of(100));
    queue.launch(program.kernel('count'), [2], { threads: 1 }).sync();
    same(counter, [109]);
  },
  'after a launch on another device'(trial) {
    const other = trial.otherDevice();
    const [here, there] = [trial.counting(2), trial.counting(2, other)];
    trial.own(other.createQueue()).fill(there, 4).sync();
    trial.add(here, 1);
    same(here, [1, 2]);
  },
  async 'a program is unloaded, and loaded again'({ device }) {
    for (const value of [1, 2, 1]) {
      using program = await compile(device, `#include <gpuintrin.h>\n__gpu_kernel void set(int *o) { *o = ${value}; }`);
      const out = new Int32Array(1);
      await offload(program.kernel('set'), [out], { threads: 1 });
      same(out, [value]);
    }
  },
  async 'offload() moves a typed array both ways'({ program }) {
    const values = counting(1 << 20);
    await offload(program.kernel('add'), [values.length, 3, values], { threads: values.length });
    same(values, counting(values.length, 3));
  },
  'printf has printed when done() resolves': {
    prints: 'the kernel says 42\n',
    endsProcess: true,
    run: ({ queue, program }) => queue.launch(program.kernel('say'), [42], { threads: 1 }).done(),
  },
  'a failed assert rejects, and the device goes on': {
    endsProcess: true,
    async run(trial) {
      await rejects(trial.queue.launch(trial.program.kernel('insist'), [1], { threads: 1 }).done(), /value == 42/);
      const values = trial.counting(1);
      await trial.add(values, 1).done();
      ok(!trial.device.isLost, 'the device is lost');
      same(values, [1]);
    },
  },
  "a TypeScript kernel's RangeError rejects, and the device goes on": {
    endsProcess: true,
    async run({ device }) {
      const divide = kernel([inout('i64'), 'i64'], (_, values, by) => {
        values[0] /= by;
      });
      const values = BigInt64Array.of(14n);
      await rejects(offload(divide, [values, 0], { threads: 1, device }), /zero/i);
      await offload(divide, [values, 2], { threads: 1, device });
      same(values, [7n]);
    },
  },
  'the limits of the device are plausible'({ device: { info } }) {
    ok(info.maxWorkGroupSize >= 256 && info.numComputeUnits > 0, 'it reports under 256 threads to a group, or no unit');
    ok(info.workGroupLocalMemSize >= 32 << 10, `it reports ${info.workGroupLocalMemSize} bytes of shared memory`);
  },
});

/** The cases for launches. */
export const LAUNCH_CASES = [...ARGUMENTS, ...LAUNCHES];
