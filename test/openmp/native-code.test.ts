// The package beside other code that calls libomptarget, which is called here with no check or record of ours.
import { libc } from '../../bindings/libc';
import { addressOf } from '../../bindings/native';
import { loadLibomptarget } from '../../bindings/openmp';
import { MAP_TYPE, MapArguments } from '../../bindings/openmp-maps';
import * as c from '../../lib/c';
import * as omp from '../../lib/openmp';
import { counting, DEVICES, gate, refusal, staysPending } from './support';

const TO = 0x1;
const native = () => (omp.numDevices(), loadLibomptarget().routines);
const item = (array, mapType) =>
  new MapArguments(1).set(0, { address: addressOf(array), byteLength: array.byteLength }, mapType);

describe.each(DEVICES)('on %s', (_, device) => {
  const nativeEnter = (array) => item(array, TO).enter(device());
  const nativeExit = (array) => item(array, MAP_TYPE.from).exit(device());
  const on = () => ({ device: device() });
  function fetch(pointer: bigint, length: number, from = device()) {
    const back = new Int32Array(length);
    c.omp_target_memcpy(back, pointer, back.byteLength, 0, 0, -1, from);
    return [...back];
  }

  it('copies from its omp_target_alloc and its malloc once they are wrapped, and frees neither', async () => {
    const [remote, local] = [native().omp_target_alloc(8, device()), libc().calloc(2, 4)];
    expect(() => fetch(remote, 2)).toThrow(refusal(/no live allocation.*wrap/));
    const [first, second] = [omp.wrap(remote, 'i32', 2, device()), omp.wrap(local, 'i32', 2, omp.initialDevice())];
    second.data.set([3, 4]);
    await omp.memcpyAsync(first, second);
    expect([fetch(remote, 2), fetch(local, 2, -1)]).toEqual([
      [3, 4],
      [3, 4],
    ]);
    expect(() => c.omp_target_free(remote, device())).toThrow(refusal(/other code owns it/));
    [first, second].forEach((array) => array.dispose());
    expect(() => fetch(remote, 2)).toThrow(refusal(/no live allocation/));
    native().omp_target_free(remote, device());
    libc().free(local);
  });

  it('checks what is wrapped inside a known allocation', () => {
    using array = omp.alloc('i32', 2, device());
    expect(() => omp.wrap(array.address, 'i32', 3, device())).toThrow(refusal(/12 bytes do not fit/));
    expect(() => omp.wrap(array.address, 'i32', 2, -1)).toThrow(refusal(/but device names the host/));
    expect(() => omp.wrap(0n, 'i32', 2)).toThrow(refusal(/the address is null/));
  });

  it("copies from omp_get_mapped_ptr's result for as long as the mapping lasts, whoever made it", () => {
    for (const enter of [nativeEnter, (array) => omp.enterData({ to: [array] }, on())]) {
      const host = counting(4, 1);
      enter(host);
      const pointer = c.omp_get_mapped_ptr(host.subarray(1), device());
      expect(fetch(pointer, 3)).toEqual([2, 3, 4]);
      omp.exitData({ release: [host] }, on());
      expect(() => fetch(pointer, 3)).toThrow(refusal(/no live allocation/));
    }
  });

  it('shares reference counts', () => {
    const host = counting(4);
    nativeEnter(host);
    host.fill(9);
    // These overlap each other, and both lie inside its mapping.
    omp.enterData({ to: [host.subarray(0, 3), host.subarray(1)] }, on());
    const copy = omp.mapped(host.subarray(1), device());
    nativeExit(host);
    omp.exitData({ from: [host] }, on());
    expect([host.join(), copy.read().join()]).toEqual(['9,9,9,9', '1,2,3']);
    omp.exitData({ from: [host] }, on());
    expect([host.join(), copy.disposed]).toEqual(['0,1,2,3', true]);
  });

  it('notices that it has ended a mapping of ours', () => {
    const host = counting(4);
    omp.enterData({ to: [host.subarray(0, 3)] }, on());
    const copy = omp.mapped(host.subarray(0, 3), device());
    nativeExit(host.subarray(0, 3));
    omp.enterData({ to: [host.subarray(1)] }, on());
    expect([omp.isPresent(host.subarray(0, 1), device()), copy.disposed]).toEqual([false, true]);
    omp.exitData({ release: [host.subarray(1)] }, on());
  });

  it.each([
    [0, 4],
    [3, 8],
    [0, 8],
  ])('refuses to map elements %d to %d around its mapping of 2 to 5, which stays as it was', (...range) => {
    const host = counting(8);
    nativeEnter(host.subarray(2, 5));
    host.fill(9);
    const enter = () => omp.enterData({ to: [host.subarray(...range)] }, { ...on(), always: true });
    expect(enter).toThrow(refusal(/overlaps or contains memory that other code has mapped/));
    nativeExit(host.subarray(2, 5));
    expect(host.join('')).toBe('99234999');
  });

  it('updates through an association, which no exit ends', () => {
    const host = counting(2, 5);
    using storage = omp.alloc('i32', 2, device());
    c.omp_target_associate_ptr(host, storage.address, 8, 0, device());
    omp.update({ to: [host] }, on());
    omp.exitData({ delete: [host] }, on());
    expect([[...storage.read()], omp.mapped(host, device()).address]).toEqual([[5, 6], storage.address]);
    c.omp_target_disassociate_ptr(host, device());
  });
});

it("orders its task after a host task by a depobj's handle, and a taskwait with that depobj covers it", async () => {
  const [held, source, back, host] = [gate(), counting(1 << 20), new Int32Array(1 << 20), omp.initialDevice()];
  const handles = BigUint64Array.of(held.depend[0].handle);
  native().omp_target_memcpy_async(addressOf(back), addressOf(source), back.byteLength, 0, 0, host, host, 1, handles);
  const wait = omp.taskwait({ depend: held.depend });
  expect(await staysPending(wait)).toBe(true);
  source[source.length - 1] = -1;
  held.open();
  await wait;
  expect(back.at(-1)).toBe(-1);
});

it('runs the tasks that it makes, and blocks for, inside one of our tasks', async () => {
  const [back, source, host] = [new Int32Array(new SharedArrayBuffer(4)), Int32Array.of(7), omp.initialDevice()];
  const body = () => {
    native().omp_target_memcpy_async(addressOf(back), addressOf(source), 4, 0, 0, host, host, 0, null);
    while (Atomics.load(back, 0) === 0) Atomics.wait(back, 0, 0, 1);
    return back[0];
  };
  expect(await omp.task(body, { depend: [omp.depobj('out', {})] })).toBe(7);
});

it('has the same default device', () => {
  const before = c.omp_get_default_device();
  c.omp_set_default_device(1);
  expect(native().omp_get_default_device()).toBe(1);
  c.omp_set_default_device(before);
});
