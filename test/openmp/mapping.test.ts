import fc from 'fast-check';
import { compile, getDevice } from '../../lib';
import * as omp from '../../lib/openmp';
import { evaluate } from '../support/child';
import { MappingModel } from '../support/mapping-model';
import { counting, describeWithLiboffload, DEVICES, gate, PRELUDE, refusal, staysPending } from './support';

const { depobj, enterData, enterDataAsync, exitData, exitDataAsync, isPresent, mapped, taskwait, update } = omp;

describe.each(DEVICES)('on %s', (_, deviceNumber) => {
  const on = (options = {}) => ({ device: deviceNumber(), ...options });
  const onDevice = (array) => [...mapped(array, deviceNumber()).read()];

  it.each(['another region', 'exitDataAsync'])(
    'a region copies back if the pending end of %s leaves it the last reference',
    async (other) => {
      const [host, early, late] = [Int32Array.of(1, 2), gate(), gate()];
      const pendingUpdate = () => void omp.updateAsync({ to: [host.subarray(0, 1)] }, on({ depend: early.depend }));
      const first =
        other === 'another region'
          ? omp.targetData({ tofrom: [host] }, async () => (await null, pendingUpdate()), on())
          : enterData({ to: [host] }, on());
      const second = omp.targetData(
        { tofrom: [host] },
        async () => {
          await null;
          if (other === 'exitDataAsync') void exitDataAsync({ release: [host] }, on({ depend: early.depend }));
          void omp.memcpyAsync(mapped(host, deviceNumber()).subarray(1), Int32Array.of(9), { depend: late.depend });
        },
        on(),
      );
      expect(await staysPending(second)).toBe(true);
      early.open();
      expect(await staysPending(second)).toBe(true);
      late.open();
      await Promise.all([first, second]);
      expect([...host, isPresent(host, deviceNumber())]).toEqual([1, 9, false]);
    },
  );

  it('random enters, updates and exits over overlapping views agree with a model of reference counts', async () => {
    const range = fc.tuple(fc.nat(5), fc.nat(3)).map(([begin, extra]) => [begin, Math.min(6, begin + 1 + extra)]);
    const seldom = fc.constantFrom(false, false, false, true);
    const step = (directive, types, modifiers) =>
      fc.record({ directive: fc.constant(directive), type: fc.constantFrom(...types), range, ...modifiers });
    const enter = step('enter', ['to', 'to', 'alloc'], { always: seldom, present: seldom });
    const anyStep = fc.oneof(
      enter,
      enter,
      step('update', ['to', 'from'], { present: seldom }),
      step('exit', ['from', 'from', 'release', 'delete'], { always: seldom }),
    );
    const calls = {
      enter: [enterData, enterDataAsync],
      update: [update, omp.updateAsync],
      exit: [exitData, exitDataAsync],
    };
    const steps = fc.array(anyStep, { maxLength: 25, size: 'max' });
    const property = fc.asyncProperty(steps, fc.boolean(), async (list, isDeferred) => {
      const host = counting(6);
      const [model, depend] = [new MappingModel(host), [depobj('inout', host)]];
      const [results, expected] = [[], []];
      // What the model leaves undefined was never written on the device.
      const known = (values, wanted) =>
        [...values].map((value, index) => (wanted[index] === undefined ? undefined : value));
      const look = (wanted, entries, stamp) => {
        expect(known(host, wanted)).toEqual(wanted);
        for (let index = 0; index < 6; index++) {
          const [element, entry] = [
            host.subarray(index, index + 1),
            entries.find((e) => e.begin <= index && index < e.end),
          ];
          expect(isPresent(element, deviceNumber())).toBe(entry !== undefined);
          if (entry?.values[index] !== undefined) expect(onDevice(element)).toEqual([entry.values[index]]);
        }
        host.set(counting(6, stamp));
      };
      for (const [index, each] of list.entries()) {
        const { directive, type, range, ...modifiers } = each;
        const problem = model.problemWith(each);
        expected.push(problem === null ? 'done' : refusal(problem === 'overlap' ? /overlaps/ : /is not mapped/));
        if (problem === null) model.apply(each);
        const options = on(isDeferred ? { ...modifiers, depend } : modifiers);
        const call = async () => calls[directive][+isDeferred]({ [type]: [host.subarray(...range)] }, options);
        results.push(
          call().then(
            () => 'done',
            (error) => error,
          ),
        );
        const state = [[...model.host], structuredClone(model.entries), 10 * (index + 1)] as const;
        if (isDeferred) omp.task(() => look(...state), { depend });
        else look(...state);
        model.host.splice(0, 6, ...counting(6, state[2]));
      }
      expect(await Promise.all(results)).toEqual(expected);
      await taskwait();
      exitData({ delete: model.entries.map(({ begin, end }) => host.subarray(begin, end)) }, on());
    });
    await fc.assert(property, { seed: 6, numRuns: 60 });
  });

  it('maps for the length of targetData, copies as each list says, and unmaps when the function throws', async () => {
    const [to, from, tofrom, alloc] = [counting(2, 10), counting(2, 20), counting(2, 30), counting(2, 40)];
    const arrays = [to, from, tofrom, alloc];
    const body = async () => {
      const before = [onDevice(to), onDevice(tofrom)];
      await Promise.all(arrays.map((array) => omp.memcpyAsync(mapped(array, deviceNumber()), counting(2, 1))));
      return before;
    };
    const before = await omp.targetData({ to: [to], from: [from], tofrom: [tofrom], alloc: [alloc] }, body, on());
    expect([...before, ...arrays].join(' ')).toBe('10,11 30,31 10,11 1,2 1,2 40,41');
    await expect(omp.targetData({ to: arrays }, () => Promise.reject('inside'), on())).rejects.toBe('inside');
    expect(arrays.filter((array) => isPresent(array, deviceNumber()))).toEqual([]);
  });

  it('leaves the arrays as they were when the function of targetData throws', async () => {
    const [from, tofrom] = [counting(2, 20), counting(2, 30)];
    const body = () => {
      for (const array of [from, tofrom]) omp.memsetAsync(mapped(array, deviceNumber()), 1);
      throw new Error('inside');
    };
    await expect(omp.targetData({ from: [from], tofrom: [tofrom] }, body, on())).rejects.toThrow('inside');
    expect([...from, ...tofrom, isPresent(from, deviceNumber())]).toEqual([20, 21, 30, 31, false]);
  });

  it('ends targetData after a copy that its function has left pending, whether or not it throws', async () => {
    const [host, first, second] = [counting(2), gate(), gate()];
    const fill = (held) => void omp.memcpyAsync(mapped(host, deviceNumber()), counting(2, 7), { depend: held.depend });
    const throwing = () => (fill(first), Promise.reject('inside'));
    await expect(omp.targetData({ tofrom: [host] }, throwing, on())).rejects.toBe('inside');
    expect(isPresent(host, deviceNumber())).toBe(true);
    first.open();
    await taskwait({ depend: first.depend });
    expect([...host, isPresent(host, deviceNumber())]).toEqual([0, 1, false]);
    const region = omp.targetData({ from: [host] }, () => fill(second), on());
    expect(await staysPending(region)).toBe(true);
    second.open();
    await region;
    expect([...host]).toEqual([7, 8]);
  });

  it('copies back every part of a mapping that one exit ends', () => {
    const host = counting(4);
    enterData({ to: [host] }, on());
    host.fill(9);
    exitData({ from: [host.subarray(0, 1), host.subarray(3)] }, on());
    expect([[...host], isPresent(host, deviceNumber())]).toEqual([[0, 9, 9, 3], false]);
  });

  it('changes nothing when a later array of the call is refused', () => {
    const [held, fresh, host] = [counting(2), counting(2), counting(4)];
    enterData({ to: [held] }, on());
    held.fill(5);
    const lists = { to: [held, fresh, host.subarray(0, 3), host.subarray(2)] };
    expect(() => enterData(lists, on({ always: true }))).toThrow(refusal(/to\[3\].* partly overlaps/));
    exitData({ from: [held] }, on());
    expect([...held]).toEqual([0, 1]);
    expect([held, fresh, host.subarray(0, 1)].filter((array) => isPresent(array, deviceNumber()))).toEqual([]);
  });

  it('refuses an enter that would make an earlier, pending one wrong', async () => {
    const [host, held] = [counting(8), gate()];
    const pending = enterDataAsync({ to: [host.subarray(0, 6)] }, on({ depend: held.depend }));
    const message = refusal(/an earlier enterDataAsync/);
    expect(() => enterData({ to: [host.subarray(4)] }, on())).toThrow(refusal(/needs the event loop/));
    await expect(enterDataAsync({ to: [host.subarray(4)] }, on())).rejects.toEqual(message);
    await expect(enterDataAsync({ to: [host.subarray(1, 2)] }, on())).rejects.toEqual(message);
    expect(await staysPending(pending)).toBe(true);
    held.open();
    await exitDataAsync({ release: [host.subarray(0, 6)] }, on({ depend: held.depend }));
    expect(isPresent(host.subarray(4, 5), deviceNumber())).toBe(false);
  });

  it('gives right data when calls on one mapping are not ordered', async () => {
    const host = counting(1 << 20);
    for (let round = 0; round < 4; round++) {
      const enters = [1, 2, 3].map(() => enterDataAsync({ to: [host] }, on()));
      await Promise.race(enters);
      expect(onDevice(host.subarray(-1))).toEqual([host.length - 1]);
      await Promise.all(enters);
      host[0] = -1;
      await Promise.all([
        omp.updateAsync({ to: [host.subarray(1)] }, on()),
        ...enters.map(() => exitDataAsync({ from: [host] }, on())),
      ]);
      expect([host[0], host.at(-1), isPresent(host, deviceNumber())]).toEqual([0, host.length - 1, false]);
    }
  });

  it('ends a mapped array with its mapping, but not while a pending copy uses it', async () => {
    const [host, back, held] = [counting(4), new Int32Array(2), gate()];
    enterData({ to: [host] }, on());
    const copy = mapped(host, deviceNumber());
    const rect = { volume: [2, 1], dstDimensions: [2, 1], srcDimensions: [2, 2], srcOffsets: [0, 1] };
    omp.memcpyRectAsync(back, copy, rect, { depend: held.depend });
    expect(() => exitData({ delete: [host] }, on())).toThrow(refusal(/needs the event loop/));
    await expect(exitDataAsync({ delete: [host] }, on())).rejects.toEqual(refusal(/delete\[0\] cannot be unmapped/));
    exitDataAsync({ release: [host] }, on({ depend: held.depend }));
    held.open();
    await taskwait();
    expect([[...back], copy.disposed]).toEqual([[1, 3], true]);
    expect(() => omp.memcpy(host, copy)).toThrow(refusal(/has been disposed/));
  });

  it('lets an array go that was transferred while it was mapped', async () => {
    const [first, second] = [counting(4), counting(4)];
    const transfer = (array) => structuredClone(array, { transfer: [array.buffer] });
    enterData({ to: [first] }, on());
    const moved = [transfer(first)];
    expect(() => exitData({ from: [first] }, on())).toThrow(refusal(/from\[0\] is a detached array/));
    exitData({ release: [first] }, on());
    const body = () => moved.push(transfer(second).fill(7));
    await expect(omp.targetData({ tofrom: [second] }, body, on())).rejects.toThrow(/tofrom\[0\]'s buffer was detached/);
    expect(moved.map((array) => [array[3], isPresent(array, deviceNumber())])).toEqual([
      [3, false],
      [7, false],
    ]);
  });
});

it('does nothing on the host, or for an empty array, and keeps its place in the order', async () => {
  const [host, empty, held] = [counting(2), counting(0), gate()];
  enterData({ to: [host] }, { device: -1 });
  enterData({ to: [empty] }, { present: true });
  expect([isPresent(host, -1), isPresent(host), mapped(empty).length]).toEqual([true, false, 0]);
  const exit = exitDataAsync({ from: [host] }, { device: omp.initialDevice(), depend: held.depend });
  expect(await staysPending(exit)).toBe(true);
  held.open();
  await exit;
});

it.each<[RegExp, () => unknown]>([
  [/the lists are \[ Int32Array/, () => enterData([counting(1)])],
  [/'from' is no list of this call; they are to, alloc/, () => enterData({ from: [counting(1)] })],
  [/to is Int32Array\(1\); give a list/, () => enterData({ to: counting(1) })],
  [/alloc\[1\] is \[ 1 \]; only typed arrays/, () => enterData({ alloc: [counting(1), [1]] })],
  [/device is 99; the devices are/, () => update({ to: [] }, { device: 99 })],
  [/'depend' is no option/, () => exitData({}, { depend: [] })],
  [/always is 1; give true or false/, () => enterData({}, { always: 1 })],
  [/the array is not mapped on device/, () => mapped(counting(1))],
  [/the host has no copy/, () => mapped(counting(1), -1)],
  [/fn is undefined/, () => omp.targetData({ to: [counting(1)] }, undefined)],
  [
    /not aligned for i32/,
    (host = counting(4)) => omp.targetData({ to: [new Uint8Array(host.buffer, 1)] }, () => mapped(host.subarray(1))),
  ],
])('refuses with %s', (message, call) => expect((async () => call())()).rejects.toEqual(refusal(message)));

it('keeps a dropped array alive until it is unmapped', () => {
  const script = `
    const weak = ((array) => (omp.enterData({ to: [array] }), new WeakRef(array)))(Int32Array.of(4, 5));
    await collect();
    const values = [...omp.mapped(weak.deref()).read()];
    omp.exitData({ delete: [weak.deref()] });
    await collect();
    return [values, weak.deref() === undefined];`;
  expect(evaluate(PRELUDE + script, { flags: ['--expose-gc'] })).toEqual([[4, 5], true]);
});

describeWithLiboffload('with kernels', () => {
  it('launches on a mapped array, and the exit waits for the launch', async () => {
    const source = '#include <gpuintrin.h>\n__gpu_kernel void twice(int *x) { x[__gpu_thread_id_x()] *= 2; }';
    using program = await compile(getDevice(), source);
    using queue = getDevice().createQueue();
    const host = counting(4);
    const launch = () => void queue.launch(program.kernel('twice'), [mapped(host.subarray(1))], { threads: 3 });
    await omp.targetData({ tofrom: [host] }, launch, { device: getDevice() });
    expect([...host]).toEqual([0, 2, 4, 6]);
  });

  it('throws when the device has no memory for an array, and maps none of the call', () => {
    const [small, large, filling] = [counting(1), new Uint8Array(1 << 30), []];
    try {
      for (;;) filling.push(omp.alloc('u8', large.length));
    } catch {
      expect(() => enterData({ alloc: [small, large] })).toThrow(/out of memory: target enter data/);
      expect(isPresent(small)).toBe(false);
    } finally {
      for (const array of filling) array.dispose();
    }
  });
});
