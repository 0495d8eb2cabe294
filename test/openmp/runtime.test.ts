// OpenMP beside liboffload: one set of devices, and one class of array.
import { hasLibrary } from '../../bindings/installation';
import * as c from '../../lib/c';
import { compile, getDevice, getDevices } from '../../lib';
import {
  alloc,
  defaultDevice,
  depobj,
  deviceNum,
  memcpyAsync,
  memcpyRectAsync,
  numDevices,
  task,
  taskwait,
} from '../../lib/openmp';
import { evaluate } from '../support/child';
import { counting, describeWithLiboffload, gate, PRELUDE, refusal } from './support';

const SOURCE = `
  #include <gpuintrin.h>
  int table[4];
  __gpu_kernel void twice(int *values) { values[__gpu_thread_id_x()] *= 2; }`;

describeWithLiboffload('OpenMP and liboffload', () => {
  it('agree on every device, and on the default one', () => {
    const numbers = getDevices().map(deviceNum);
    expect(new Set(numbers).size).toBe(numbers.length);
    expect(numbers.map(c.omp_get_uid_from_device)).toEqual(
      getDevices().map((each) => c.olGetDeviceInfo(each.handle, c.OL_DEVICE_INFO_UID)),
    );
    expect(defaultDevice()).toBe(deviceNum(getDevice()));
    expect(() => deviceNum(0)).toThrow(refusal(/the device is 0/));
  });

  it('agree on the default device that a setting names, when OpenMP starts first', () => {
    const script = `
      const array = omp.alloc('u8', 1);
      const { getDevice, getDevices } = require('llvm-offload');
      getDevice().createQueue().fill(array, 1).sync();
      return [omp.defaultDevice(), omp.deviceNum(getDevices().at(-1))];`;
    const [actual, expected] = evaluate(PRELUDE + script, {
      env: { LLVM_OFFLOAD_DEVICE: `${getDevices().length - 1}` },
    });
    expect(actual).toBe(expected);
  });

  it('both take a length as a bigint', () => {
    using fromOpenmp = alloc('i32', 4n as never);
    using fromDevice = getDevice().alloc('i32', 4n as never);
    expect([fromOpenmp.length, fromOpenmp.byteLength, fromDevice.length]).toEqual([4, 16, 4]);
  });

  it.each([
    ['openmp.alloc', () => alloc('i32', 16)],
    ['device.alloc', () => getDevice().alloc('i32', 16)],
    ['managed memory', () => getDevice().alloc('i32', 16, { memory: 'managed' })],
    ['allocHost', () => getDevice().allocHost('i32', 16)],
  ])('upload, launch and fetch a tile in one graph, with an array from %s', async (_, make) => {
    using program = await compile(getDevice(), SOURCE);
    using queue = getDevice().createQueue();
    using array = make();
    const [depend, tile] = [[depobj('inout', array)], new Int32Array(4)];
    memcpyAsync(array, counting(16), { depend });
    task(() => queue.launch(program.kernel('twice'), [array], { threads: 16 }).done(), { depend });
    memcpyRectAsync(
      tile,
      array,
      { volume: [2, 2], dstDimensions: [2, 2], srcDimensions: [4, 4], srcOffsets: [1, 2] },
      { depend },
    );
    await taskwait();
    expect([...tile]).toEqual([12, 14, 20, 22]);
  });

  it("keep a program's variable and pinned memory until a pending copy is over", async () => {
    const [program, pinned, held] = [await compile(getDevice(), SOURCE), getDevice().allocHost('i32', 4), gate()];
    const [table, back] = [program.global('table', 'i32'), new Int32Array(4)];
    pinned.data.set([1, 2, 3, 4]);
    memcpyAsync(table, pinned.data, { depend: held.depend });
    memcpyAsync(back, table, { depend: held.depend });
    program.dispose();
    pinned.dispose();
    held.open();
    await taskwait();
    expect([...back]).toEqual([1, 2, 3, 4]);
  });

  // AMD's plugin ends the process at a fault.
  (hasLibrary('liboffload') && getDevice().emulated && getDevice().info.platform.backend === 'cuda' ? it : it.skip)(
    "report a lost device where libomptarget would drop the error or abort (needs the emulator's NVIDIA driver)",
    () => {
      const script = `
        const { compile, getDevice } = require('llvm-offload');
        const program = await compile(getDevice(), '#include <gpuintrin.h>\\n__gpu_kernel void crash(int *p) { *p = 1; }');
        const [array, host] = [omp.alloc('i32', 4), new Int32Array(4)];
        omp.enterData({ to: [host] });
        await getDevice().createQueue().launch(program.kernel('crash'), [null], { threads: 1 }).done().catch(() => {});
        const calls = [
          () => omp.memset(array, 0),
          () => omp.memcpy(host, array),
          () => omp.memcpyAsync(host, array),
          () => omp.enterData({ to: [new Int32Array(4)] }),
          () => omp.exitDataAsync({ from: [host] }),
        ];
        return (await Promise.allSettled(calls.map(async (call) => call()))).map(({ reason }) => reason?.message);`;
      const env = { LLVM_OFFLOAD_EMULATE_STICKY_FAULTS: '1' };
      expect(evaluate(PRELUDE + script, { env })).toEqual(
        Array(5).fill(expect.stringMatching(/failed, because device \d is lost/)),
      );
    },
  );

  it("refuse a launch on the host plugin's memory, and a free by the wrong library", async () => {
    using program = await compile(getDevice(), SOURCE);
    using queue = getDevice().createQueue();
    using elsewhere = alloc('i32', 1, numDevices() - 1);
    using array = getDevice().alloc('i32', 1);
    const launch = () => queue.launch(program.kernel('twice'), [elsewhere], { threads: 1 });
    expect(launch).toThrow(expect.objectContaining({ code: 'OL_ERRC_INVALID_DEVICE' }));
    expect(() => c.omp_target_free(array.address, defaultDevice())).toThrow(refusal(/use olMemFree/));
  });
});
