// The self-test's cases for queues and events. A kernel that waits for the host decides when work may end.
import { ok, rejects, strictEqual } from 'node:assert';
import type { Queue } from '../..';
import { type Case, cases, counting, same, staysPending, type Trial } from './case';

/** Enqueues behind a kernel that cannot end. If the call blocked, nothing would open the gate, and the case times out. */
function doesNotBlock(prepare: (trial: Trial) => () => void): Case['run'] {
  return async (trial) => {
    const [enqueue, open] = [prepare(trial), trial.hold()];
    enqueue();
    const done = trial.queue.done();
    await staysPending(done);
    open();
    await done;
  };
}

function waitsForEvent(makeQueue: (trial: Trial) => Queue): Case['run'] {
  return async (trial) => {
    const second = trial.own(makeQueue(trial));
    const [values, out] = [trial.counting(3), trial.counting(3, second.device)];
    const open = trial.hold();
    const done = second
      .waitFor(trial.own(trial.add(values, 7).record()))
      .copy(out, values)
      .done();
    await staysPending(done);
    open();
    await done;
    same(out, [7, 8, 9]);
  };
}

const QUEUES = cases('queue', {
  async 'copies, fills and launches run in order'(trial) {
    const [array, out] = [trial.counting(4), new Int32Array(4)];
    trial.queue.copy(array, counting(4, 10)).fill(array.subarray(2), 0);
    await trial.add(array, 1).copy(out, array).done();
    same(out, [11, 12, 1, 1]);
  },
  async 'a host function sees the work before it, and holds back the work after it'(trial) {
    const array = trial.own(trial.device.allocHost('i32', 1));
    array.data[0] = 1;
    trial.add(array, 2).call(() => void (array.data[0] *= 10));
    await trial.add(array, 4).done();
    same(array.data, [34]);
  },
  async "a host function's failure reaches the wait"({ queue }) {
    await rejects(queue.call(() => Promise.reject(new Error('on purpose'))).done(), /on purpose/);
    await queue.done();
  },
  async 'an aborted wait leaves the work running'(trial) {
    const [values, open] = [trial.counting(1), trial.hold()];
    const controller = new AbortController();
    const done = trial.add(values, 1).done({ signal: controller.signal });
    controller.abort();
    await rejects(done, { name: 'AbortError' });
    open();
    same(values, [1]);
  },
  async '5,000 launches, each awaited'(trial) {
    const values = trial.counting(1);
    for (let round = 0; round < 5000; round++) await trial.add(values, 1).done();
    same(values, [5000]);
  },
  "more launches than the driver's queue holds do not block": doesNotBlock((trial) => {
    const values = trial.counting(1);
    return () => counting(3000).forEach(() => trial.add(values, 1));
  }),
  'a copy of ordinary memory does not block': doesNotBlock((trial) => {
    const array = trial.counting(1 << 20);
    return () => trial.queue.copy(array, new Int32Array(array.length)).copy(new Int32Array(array.length), array);
  }),
  'a copy of 4 MiB within the device does not block': doesNotBlock((trial) => {
    const [to, from] = [trial.counting(1 << 20), trial.counting(1 << 20)];
    return () => trial.queue.copy(to, from);
  }),
  'a fill with 8 bytes does not block': doesNotBlock((trial) => {
    const array = trial.own(trial.device.alloc('f64', 1 << 16));
    return () => trial.queue.fill(array, 0.1);
  }),
});

const EVENTS = cases('event', {
  async 'is complete only after the work before it'(trial) {
    const open = trial.hold();
    const event = trial.own(trial.queue.record());
    await staysPending(event.done());
    strictEqual(event.isComplete, false, 'the event was complete before its kernel');
    open();
    await event.done();
    strictEqual(event.isComplete, true, 'the event is not complete after its wait');
  },
  async 'does not wait for the work after it'(trial) {
    const values = trial.counting(1);
    const event = trial.own(trial.add(values, 1).record());
    trial.hold();
    await event.done();
  },
  'orders another queue': waitsForEvent(({ device }) => device.createQueue()),
  'orders a queue of another device': waitsForEvent((trial) => trial.otherDevice().createQueue()),
  async 'has a time as soon as its wait is over, 200 times'(trial) {
    const values = trial.counting(1);
    for (let round = 0; round < 200; round++) {
      using start = trial.queue.record();
      using end = trial.add(values, 1).record();
      await end.done();
      ok(end.millisecondsSince(start) >= 0, 'time ran backwards');
    }
  },
});

/** The cases for queues and events. */
export const QUEUE_CASES = [...QUEUES, ...EVENTS];
