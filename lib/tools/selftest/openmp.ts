// The self-test's cases for libomptarget: copies with depobjs, tasks, and the mapping table.
import { rejects, strictEqual } from 'node:assert';
import type { DeviceArray } from '../..';
import * as omp from '../../openmp';
import { cases, counting, same, staysPending, type Trial } from './case';
import { rectangleCase, tile } from './memory';

function alloc(trial: Trial, length: number, device = trial.device): DeviceArray<'i32'> {
  return trial.own(omp.alloc('i32', length, omp.deviceNum(device)));
}

/** A task that holds back whatever depends on these depobjs, until the returned function is called. */
function gate(trial: Trial, depend: omp.Depobj[]): () => void {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  void omp.task(() => opened, { depend });
  trial.own({ [Symbol.dispose]: open });
  return open;
}

const deferred: Parameters<typeof rectangleCase>[0] = (_, ...args) => omp.memcpyRectAsync(...args);

/** The cases for OpenMP. */
export const OPENMP_CASES = cases('OpenMP', {
  'blocking copies'(trial) {
    const [array, back] = [alloc(trial, 100), new Int32Array(100)];
    omp.memcpy(array, counting(100));
    omp.memcpy(back, array);
    same(back, counting(100));
  },
  async 'omp_target_memcpy_async waits for its depobj'(trial) {
    const [array, source, back] = [alloc(trial, 100), new Int32Array(100), new Int32Array(100)];
    const depend = [omp.depobj('inout', array)];
    const open = gate(trial, depend);
    void omp.memcpyAsync(array, source, { depend });
    const done = omp.memcpyAsync(back, array, { depend });
    await staysPending(done);
    source.set(counting(100));
    open();
    await done;
    same(back, source);
  },
  async 'omp_target_memcpy_rect_async waits for its depobj'(trial) {
    const { rect, expected } = tile([8, 8], [2, 3], [4, 2]);
    const [grid, out] = [alloc(trial, 64), new Int32Array(8)];
    const open = gate(trial, [omp.depobj('out', grid)]);
    void omp.memcpyAsync(grid, counting(64), { depend: [omp.depobj('out', grid)] });
    const done = omp.memcpyRectAsync(out, grid, rect, { depend: [omp.depobj('in', grid)] });
    await staysPending(done);
    open();
    await done;
    same(out, expected);
  },
  async 'a copy with no dependence passes one that waits'(trial) {
    const [held, free] = [alloc(trial, 1), alloc(trial, 1)];
    const open = gate(trial, [omp.depobj('out', held)]);
    void omp.memcpyAsync(held, counting(1), { depend: [omp.depobj('out', held)] });
    await omp.memcpyAsync(free, counting(1, 5));
    open();
    await omp.taskwait();
    same(free, [5]);
  },
  'a blocking rectangle of three dimensions': rectangleCase(
    (_, ...args) => omp.memcpyRect(...args),
    [5, 6, 7],
    [1, 2, 3],
    [3, 2, 4],
  ),
  'a deferred rectangle of whole rows': rectangleCase(deferred, [4, 16, 16], [1, 0, 0], [2, 16, 16]),
  'a deferred column of many rows': rectangleCase(deferred, [5000, 32], [0, 31], [5000, 1]),
  async 'a copy to another device'(trial) {
    const there = alloc(trial, 1000, trial.otherDevice());
    await omp.memcpyAsync(there, trial.counting(1000));
    same(there, counting(1000));
  },
  async 'memset at an odd address and length'(trial) {
    const bytes = trial.own(omp.alloc('u8', 12, omp.deviceNum(trial.device)));
    omp.memset(bytes, 1);
    await omp.memsetAsync(bytes.subarray(1, 10), 9);
    same(bytes, [1, 9, 9, 9, 9, 9, 9, 9, 9, 9, 1, 1]);
  },
  async 'a task launches between two copies'(trial) {
    const [array, values] = [alloc(trial, 3), counting(3)];
    const depend = [omp.depobj('inout', array)];
    void omp.memcpyAsync(array, values, { depend });
    void omp.task(() => trial.add(array, 4).done(), { depend });
    void omp.memcpyAsync(values, array, { depend });
    await omp.taskwait();
    same(values, [4, 5, 6]);
  },
  async "taskwait reports a task's failure"() {
    void omp.task(() => Promise.reject(new Error('on purpose')));
    await rejects(omp.taskwait(), /on purpose/);
  },
  async 'a mapped array is launched on, and comes back at its last exit'(trial) {
    const [values, device] = [counting(3), omp.deviceNum(trial.device)];
    omp.enterData({ to: [values] }, { device });
    await omp.targetData({ tofrom: [values] }, () => trial.add(omp.mapped(values, device), 1).done(), { device });
    same(values, [0, 1, 2]);
    omp.exitData({ from: [values] }, { device });
    same(values, [1, 2, 3]);
    strictEqual(omp.isPresent(values, device), false, 'the array is still mapped');
  },
});
