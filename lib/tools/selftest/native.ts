// The self-test's cases for what the package shares with other native code, or asks of the driver itself.
import { ok, rejects, strictEqual, throws } from 'node:assert';
import { setTimeout } from 'node:timers/promises';
import { compile, type OffloadError } from '../..';
import { openLibrary } from '../../../bindings/native';
import { partOf } from '../../liboffload/devices';
import { RowKernelLoader } from '../../liboffload/row-kernel';
import { cases, counting, same, Skip, type Trial } from './case';

const ROTATE = `#include <cooperative_groups.h>
__global__ void rotate(int *values) {
  auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < 10; round++) {
    int next = values[(grid.thread_rank() + 67) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next;
    grid.sync();
  }
}`;

function requireNvidia({ device }: Trial): void {
  if (device.info.platform.backend !== 'cuda') throw new Skip("it needs NVIDIA's driver");
}

/** The cases for other native code. */
export const NATIVE_CASES = cases('native', {
  "a library's work on a queue's stream is ordered with that of other queues"(trial) {
    requireNvidia(trial);
    type Copy = (destination: bigint, source: bigint, byteLength: number, stream: bigint) => number;
    const copy = openLibrary('libcuda.so.1').bind<Copy>('int cuMemcpyDtoDAsync_v2(void *, void *, size_t, void *)');
    const [source, destination, open] = [trial.counting(3), trial.counting(3), trial.hold()];
    trial
      .add(source, 10)
      .native(({ stream }) => strictEqual(copy(destination.address, source.address, 12, stream), 0), {
        reads: [source],
        writes: [destination],
      });
    trial.add(destination, 100, trial.own(trial.device.createQueue()));
    open();
    same(destination, [110, 111, 112]);
  },
  async 'onDispose is called after the last use'(trial) {
    const [values, open] = [trial.counting(2), trial.hold()];
    let calls = 0;
    const wrapped = trial.device.wrap(values.address, 'i32', 2, { onDispose: () => calls++ });
    trial.add(wrapped, 1);
    wrapped.dispose();
    strictEqual(calls, 0);
    open();
    await trial.queue.done();
    same([calls, ...values.read()], [1, 1, 2]);
  },
  async 'managed memory is prefetched both ways'(trial) {
    const values = trial.own(trial.device.alloc('i32', 5000, { memory: 'managed' }));
    values.data.set(counting(values.length));
    trial.queue.prefetch(values, 'device');
    await trial.add(values, 1).prefetch(values, 'host').done();
    same(values.data, counting(values.length, 1));
  },
  async 'the largest cooperative grid meets at grid.sync(), and a larger one is refused'(trial) {
    requireNvidia(trial);
    const rotate = trial.own(await compile(trial.device, ROTATE, { language: 'cuda' })).kernel('rotate');
    let groups = 0;
    throws(
      () => trial.queue.launch(rotate, [null], { groups: 1 << 20, groupSize: 64, cooperative: true }),
      ({ message }: Error) => (groups = Number(/at most (\d+) groups/.exec(message)?.[1])) > 0,
    );
    const values = trial.counting(64 * groups);
    trial.queue.launch(rotate, [values], { groups, groupSize: 64, cooperative: true });
    same(
      values,
      counting(values.length).map((index) => (index + 670) % values.length),
    );
  },
  async 'the driver takes the kernel that copies rectangles'(trial) {
    const loader = partOf(trial.device.record, RowKernelLoader);
    while (loader.get() === null && loader.isCompiling) await setTimeout(10);
    ok(loader.get() !== null, 'rectangles go one row at a time');
  },
  'a fault loses the device, and later calls name it': {
    endsProcess: true,
    async run(trial) {
      requireNvidia(trial);
      const { device, queue, program } = trial;
      process.env.LLVM_OFFLOAD_EMULATE_STICKY_FAULTS = '1';
      await rejects(queue.launch(program.kernel('store'), [null], { threads: 1 }).done());
      ok(device.isLost, 'the device is not lost');
      const fault = await device.lost;
      throws(
        () => device.alloc('u8', 1),
        ({ code, cause }: OffloadError) => code === 'OL_ERRC_BACKEND_FAILURE' && cause === fault,
      );
    },
  },
});
