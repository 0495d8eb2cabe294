import { compileImage, inout, input, output, pack, PreparedLaunch, struct, unpack } from '../../lib';
import { olLaunchKernel } from '../../lib/c';
import { describeEachDevice, failOnLeaks } from '../../lib/tools/testing';
import { evaluate } from '../support/child';
import { expectRefusal } from '../support/errors';
import { EMULATED, itWithTwoDevices, otherDevice, PRELUDE, useProgram } from '../support/kernels';

const SOURCE = `
#include <gpuintrin.h>
struct particle { float x; unsigned id; };
struct particle first = {1.5f, 7};
char table[1 << 20] = {3};
__gpu_kernel void halves(_Float16 a, __bf16 b, const _Float16 *in, float *out) { out[0] = a; out[1] = b; out[2] = in[1]; }
__gpu_kernel void advance(struct particle *all) { all[__gpu_thread_id_x()].x += all[__gpu_thread_id_x()].id; }
__gpu_kernel void remember(int *out) { static int calls = 10; *out = 100 * calls++ + table[0]++; }
`;
const Particle = struct({ x: 'f32', id: 'u32' });
const ONE = { threads: 1 };

describeEachDevice('the arguments of a launch', (device) => {
  const shared = useProgram(device);
  const queue = device.createQueue();
  let image, program;
  beforeAll(async () => {
    image = await compileImage(SOURCE, { target: device.target });
    program = device.loadProgram(image);
  });
  failOnLeaks();

  it('may be halves, by value and in arrays', () => {
    using halves = device.alloc('f16', 2);
    using brains = device.alloc('bf16', 2);
    using floats = device.from(new Float32Array(1));
    using out = device.alloc('f32', 3);
    halves.write(pack('f16', [0, 0.25]));
    const [untyped, typed] = [
      program.kernel('halves'),
      program.kernel('halves', ['f16', 'bf16', input('f16'), output('f32')]),
    ];
    queue.launch(typed, [2049, 259, halves, out], ONE);
    expect([...out.read()]).toEqual([2048, 260, 0.25]);
    // Without a list of types, a half's bits serve too.
    queue.launch(untyped, [Uint16Array.of(0x3e00), 1, halves, out], ONE);
    expect([...out.read()]).toEqual([1.5, 1, 0.25]);
    const refused = (kernel, args, message) =>
      expectRefusal(() => queue.launch(kernel, args, ONE), 'INVALID_ARGUMENT', message);
    refused(untyped, [70000, 1, halves, out], /parameter a .*65504/);
    refused(untyped, [1, 1, brains, out], /parameter in .*of f16/);
    refused(untyped, [1, 1, floats, out], /parameter in .*of f16/);
    refused(typed, [1, 1, floats, out], /parameter in .*of f16/);
    refused(typed, [Uint16Array.of(1), 1, halves, out], /parameter a /);
  });

  it('may be arrays of structs with the same layout, as may a global variable', () => {
    using particles = device.alloc(Particle, 2);
    using others = device.alloc(struct({ id: 'u32', x: 'f32' }), 2);
    queue.fill(particles, { x: 0.5, id: 2 }).copy(particles.subarray(1), program.global('first', Particle));
    queue.launch(program.kernel('advance', [inout(Particle)]), [particles], { threads: 2 });
    expect(unpack(Particle, particles.read())).toEqual([
      { x: 2.5, id: 2 },
      { x: 8.5, id: 7 },
    ]);
    expectRefusal(() => queue.launch(program.kernel('advance'), [others], ONE), 'INVALID_ARGUMENT', /parameter all /);
    expectRefusal(() => queue.launch(shared().kernel('add'), [1, 1, particles], ONE), 'INVALID_ARGUMENT', /of i32/);
    expectRefusal(() => program.global('first', others.type), 'INVALID_ARGUMENT', /the variable first is/);
  });

  it('must be aligned for olLaunchKernel as for a queue', () => {
    using floats = device.alloc('f32', 9);
    const [vectors, view, one] = [shared().kernel('vectors'), floats.subarray(1), { x: 1, y: 1, z: 1 }];
    const size = { Dimensions: 1, NumGroups: one, GroupSize: one };
    for (const launch of [
      () => queue.launch(vectors, [view], ONE),
      () =>
        olLaunchKernel(
          queue.handle,
          device.handle,
          vectors.handle,
          size,
          null,
          1,
          [BigUint64Array.of(view.address)],
          [8],
        ),
    ]) {
      expectRefusal(launch, 'INVALID_ARGUMENT', /takes an array that starts at a multiple of 16 bytes/);
    }
  });

  it('are never taken from the launch before, whatever was refused or deferred in between', async () => {
    using first = device.from(new Int32Array(4));
    using second = device.from(new Int32Array(4));
    const [add, threads] = [shared().kernel('add'), [1]];
    queue.launch(add, [4, 1, first], ONE);
    expectRefusal(() => queue.launch(add, [4, 1, second], { threads: 1, groupSize: 4096 }), 'INVALID_SIZE');
    expectRefusal(() => queue.launch(add, [4, 1, second], { threads: 1, groupSize: 4096 }), 'INVALID_SIZE');
    queue.launch(add, [4, 2, first], { threads } as never);
    threads[0] = 2;
    queue.launch(add, [4, 4, first], { threads } as never);
    queue.call(() => {}).launch(add, [4, 8, second], { threads: 3 });
    using other = device.createQueue();
    other.launch(add, [0, 0, first], { threads: 4 });
    await Promise.all([queue.done(), other.done()]);
    queue.launch(add, [4, 16, first], { threads: 4 });
    expect([...first.read(), ...second.read()]).toEqual([23, 20, 16, 16, 8, 8, 8, 0]);
  });

  it('are stored again after a value that did not fit, and keep the sign of zero', () => {
    using whole = device.alloc('i64', 9);
    using real = device.alloc('f64', 2);
    const launch = (small, last) =>
      queue.launch(shared().kernel('scalars'), [1, small, 0, 0, 0, 0, 0, 0, 0, 0, last, whole, real], ONE);
    launch(5, 0);
    expectRefusal(() => launch(200, 0), 'INVALID_ARGUMENT');
    expectRefusal(() => launch(200, 0), 'INVALID_ARGUMENT');
    launch(5, -0);
    expect([whole.read()[1], real.read()[1]]).toEqual([5n, -0]);
  });

  it('are refused if a getter among them launches the same kernel', () => {
    using values = device.from(Int32Array.of(0));
    const add = shared().kernel('add');
    const args = Object.defineProperty([1, 1, values], 1, { get: () => (queue.launch(add, [1, 5, values], ONE), 1) });
    expectRefusal(() => queue.launch(add, args, ONE), 'INVALID_ARGUMENT', /getter/);
    expect(values.read()[0]).toBe(5);
  });

  describe('once prepared', () => {
    it('stay as they were, on any queue of the device and beside other launches of the kernel', async () => {
      using values = device.from(new Int32Array(3));
      using other = device.createQueue();
      const [add, args, size] = [shared().kernel('add'), [3, 10, values], { threads: 2 }];
      const step = add.prepare(args, size);
      [args[1], size.threads] = [1, 3];
      queue
        .launch(step)
        .launch(add, args, size)
        .launch(add.prepare(args, { threads: 0 }))
        .sync();
      await other
        .call(() => {})
        .launch(step)
        .launch(step)
        .done();
      other.launch(step);
      expect([...values.read()]).toEqual([41, 41, 1]);
    });

    it('have been checked, and are refused when something of theirs is disposed', async () => {
      const [own, values] = [device.loadProgram(image), device.alloc('i32', 2)];
      const remember = own.kernel('remember');
      expectRefusal(() => remember.prepare([1], ONE), 'INVALID_ARGUMENT', /parameter out/);
      expectRefusal(() => remember.prepare([values], { threads: 1, groupSize: 4096 }), 'INVALID_SIZE');
      const [step, withNull] = [remember.prepare([values.subarray(1)], ONE), remember.prepare([null], ONE)];
      expectRefusal(() => queue.launch(step as never, [values], ONE), 'INVALID_ARGUMENT', /prepare another/);
      queue.launch(step);
      values.dispose();
      expectRefusal(() => queue.launch(step), 'INVALID_ARGUMENT', /remember: an argument has been disposed/);
      own.dispose();
      expectRefusal(() => queue.launch(withNull), 'INVALID_VALUE', /program of remember has been disposed/);
      await queue.done();
    });

    itWithTwoDevices()("are refused on another device's queue", () => {
      using foreign = otherDevice(device).createQueue();
      expectRefusal(() => foreign.launch(shared().kernel('nothing').prepare([], ONE)), 'INVALID_DEVICE');
    });
  });

  it('refuses clones of its objects', () => {
    using event = queue.record();
    using values = device.alloc('i32', 1);
    const add = shared().kernel('add');
    const step = add.prepare([1, 1, values], ONE);
    const fakes = (real) => [{ ...real }];
    for (const fake of [...fakes(event), structuredClone(event)]) {
      expectRefusal(() => queue.waitFor(fake), 'INVALID_EVENT', /postMessage/);
      expectRefusal(() => event.millisecondsSince(fake), 'INVALID_EVENT', /postMessage/);
    }
    for (const fake of [...fakes(add), ...fakes(step), structuredClone(step)]) {
      expectRefusal(() => queue.launch(fake, [1, 1, values], ONE), 'INVALID_VALUE', /postMessage/);
    }
    for (const fake of [...fakes(values), structuredClone(values)]) {
      expectRefusal(() => queue.launch(add, [1, 1, fake], ONE), 'INVALID_ARGUMENT', /parameter values .*device\.wrap/);
    }
    expectRefusal(() => Reflect.construct(PreparedLaunch, [{}, []]), 'INVALID_ARGUMENT', /not for callers/);
  });

  it('loads an image that comes again and again only a few times, and always with its first values', () => {
    using out = device.alloc('i32', 1);
    const handles = new Set();
    const remember = (own) => (queue.launch(own.kernel('remember'), [out], ONE), out.read()[0]);
    for (let round = 0; round < 20; round++) {
      using first = device.loadProgram(image);
      using second = device.loadProgram(image);
      handles.add(first.handle).add(second.handle);
      expect([remember(first), remember(first), remember(second)]).toEqual([1003, 1104, 1003]);
    }
    // liboffload never frees its record of a program, so each real load has a handle of its own.
    expect([2, 3]).toContain(handles.size);
  });
});

it('keeps the arrays of a prepared launch from being collected, and those of a plain launch not', () => {
  const result = evaluate(
    `${PRELUDE}
    const queue = device.createQueue(), out = device.alloc('i32', 1), move = program.kernel('move');
    const step = move.prepare([1, device.from(Int32Array.of(41)), out], { threads: 1 });
    const plain = new WeakRef(device.from(Int32Array.of(1)));
    queue.launch(move, [1, plain.deref(), out], { threads: 1 }).sync();
    for (let round = 0; round < 4; round++) await new Promise(setImmediate), gc();
    queue.launch(step);
    return [out.read()[0], plain.deref() === undefined];`,
    { ...EMULATED, flags: ['--expose-gc'] },
  );
  expect(result).toEqual([42, true]);
});
