// Makes a seeded sequence of valid calls, with no events and few awaits, beside a model that does each call at once.
//
//   node test/support/random-order.js SEED CALLS
const assert = require('node:assert/strict');
const { compile, getDevices, inout, input, kernel, offload } = require('llvm-offload');
const { reduce, scan, sort } = require('llvm-offload/algorithms');
const omp = require('llvm-offload/openmp');

const [seed, calls] = process.argv.slice(2).map(Number);
let state = seed;
function below(limit) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
}
const pick = (list) => list[below(list.length)];
const LENGTH = 12;
const randomValues = () => Int32Array.from({ length: LENGTH }, () => below(1000));

// It dawdles before it reads and before it writes, so that work which fails to wait for it shows.
const SOURCE = `#include <gpuintrin.h>
__gpu_kernel void mix(int length, int delay, const int *from, int *to) {
  int sum = 0;
  for (volatile int round = 0; round < delay; round++) {}
  for (int i = 0; i < length; i++) sum += from[i];
  for (volatile int round = 0; round < delay; round++) {}
  for (int i = 0; i < length; i++) to[i] = (to[i] * 3 + sum + i) % 1009;
}`;
const typeScriptMix = kernel(['i32', 'i32', input('i32'), inout('i32')], (_, length, delay, from, to) => {
  let sum = 0;
  for (let i = 0; i < length; i++) sum += from[i];
  for (let i = 0; i < length; i++) to[i] = (to[i] * 3 + sum + i) % 1009;
});
function mix(from, to) {
  const sum = from.reduce((all, value) => all + value, 0);
  to.forEach((value, index) => (to[index] = (value * 3 + sum + index) % 1009));
}

const [device, secondDevice = device] = getDevices();
/** Each knows whether it may have a host function pending. The last only copies, from another device if there is one. */
const queues = [device, device, device, secondDevice].map((each) => ({ object: each.createQueue(), hasCall: false }));
const pickQueue = () => queues[below(3)];
const kernels = [typeScriptMix];
const pending = [];
/** OpenMP's asynchronous calls are ordered among themselves by depobjs alone. */
const dependOn = (written, read) => ({ depend: [omp.depobj('inout', written.token), omp.depobj('in', read.token)] });

/** Each array has its `object` and its `model`. A typed array `isBusy` while pending work may touch it. */
function newArray() {
  const [model, memory] = [randomValues(), pick(['device', 'device', 'managed', 'host', 'openmp'])];
  const object =
    memory === 'openmp'
      ? omp.alloc('i32', LENGTH, device)
      : memory === 'host'
        ? device.allocHost('i32', LENGTH)
        : device.alloc('i32', LENGTH, { memory });
  object.write(model);
  return { object, model, token: {} };
}
const newTyped = (model = randomValues()) => ({
  object: model.slice(),
  model,
  token: {},
  isTyped: true,
  isBusy: false,
});
const [arrays, typed, host] = [Array.from({ length: 5 }, newArray), [newTyped(), newTyped(), newTyped()], newTyped()];
omp.enterData({ to: [host.object] }, { device });
const deviceCopy = { object: omp.mapped(host.object, device), model: host.model.slice(), token: host.token };
const pickArray = () => (below(6) === 0 ? deviceCopy : pick(arrays));
const pickAny = () => (below(3) === 0 ? pick([...typed, host]) : pickArray());

function viewOf(whole, length = 1 + below(LENGTH), start = below(LENGTH - length + 1)) {
  const [object, model] = [whole.object, whole.model].map((each) => each.subarray(start, start + length));
  return { whole, token: whole.token, object, model, start, length };
}

/** Two views of one length, which do not partly overlap. */
function twoViews(to, from) {
  const first = viewOf(to);
  const second = viewOf(from, first.length);
  const collides = to === from && Math.abs(first.start - second.start) < first.length;
  return [first, collides ? first : second];
}

/** Changes a typed array straight after a call, if that call has read it and nothing else still may. */
function reuse(whole) {
  if (!whole.isTyped || whole.isBusy) return;
  whole.model.set(randomValues());
  whole.object.set(whole.model);
}

/** A blocking call is refused if it would need the event loop. It then changes nothing. */
function blocking(call, effect) {
  let result;
  try {
    result = call();
  } catch (error) {
    if (!/needs the event loop/.test(error.message)) throw error;
    return void tally.refused++;
  }
  tally.blocked++;
  effect(result);
}

function planLaunch() {
  const [[to, from], which, delay] = [twoViews(pickArray(), pickArray()), pick(kernels), pick([0, 0, 20_000])];
  const queue = pick([...queues.slice(0, 3), null]);
  mix(from.model, to.model);
  const args = [to.length, delay, from.object, to.object];
  if (queue === null) return () => offload(which, args, { threads: 1, device });
  return (waits) => (queue.object.launch(which, args, { threads: 1 }), waits && queue.object.done());
}

/** Runs launches inside a host function or a task. Nothing tells what those use, so `holdBack` puts all arrays behind it. */
function nested(submit, holdBack) {
  const [launches, waits] = [Array.from({ length: below(3) }, planLaunch), below(2) === 0];
  for (const array of arrays) array.usedLater = true;
  submit(async () => {
    for (const launch of launches) {
      const done = launch(waits);
      if (waits) await done;
      else pending.push(done);
    }
  });
  for (const array of [...arrays, deviceCopy]) holdBack(array);
}

const OPERATIONS = {
  launch: () => void pending.push(planLaunch()(false)),
  fill() {
    const [to, value] = [viewOf(pickArray()), below(1000)];
    pickQueue().object.fill(to.object, value);
    to.model.fill(value);
  },
  copy() {
    const [[to, from], queue] = [twoViews(pickAny(), pickAny()), pick(queues)];
    queue.object.copy(to.object, from.object);
    to.model.set(from.model);
    to.whole.isBusy = true;
    from.whole.isBusy ||= queue.hasCall;
    reuse(from.whole);
  },
  offload() {
    const [to, from] = twoViews(pickAny(), pickAny());
    pending.push(offload(pick(kernels), [to.length, 0, from.object, to.object], { threads: 1, device }));
    mix(from.model, to.model);
    to.whole.isBusy = true;
    reuse(from.whole);
  },
  reduce() {
    const from = viewOf(pickAny());
    const expected = from.model.reduce((sum, value) => sum + value, 0);
    pending.push(reduce(from.object, 'sum', { device }).then((sum) => assert.equal(sum, expected)));
    reuse(from.whole);
  },
  sort() {
    const keys = viewOf(pickArray());
    pending.push(sort(keys.object, below(2) ? { queue: pickQueue().object } : {}));
    keys.model.sort();
  },
  scan() {
    const [to, from] = twoViews(pickArray(), pickArray());
    pending.push(scan(to.object, from.object, 'max'));
    let most = 0;
    to.model.set(from.model.map((value) => (most = Math.max(most, value))));
  },
  memcpyAsync() {
    const [to, from] = twoViews(pickAny(), pickAny());
    omp.memcpyAsync(to.object, from.object, dependOn(to, from));
    to.model.set(from.model);
    to.whole.isBusy = from.whole.isBusy = true;
  },
  memcpy() {
    const [to, from] = twoViews(pickAny(), pickAny());
    blocking(
      () => omp.memcpy(to.object, from.object),
      () => to.model.set(from.model),
    );
  },
  update() {
    const [part, direction] = [viewOf(host), pick(['to', 'from'])];
    const copy = viewOf(deviceCopy, part.length, part.start);
    const effect = () => (direction === 'to' ? copy.model.set(part.model) : part.model.set(copy.model));
    if (below(2)) return blocking(() => omp.update({ [direction]: [part.object] }, { device }), effect);
    omp.updateAsync({ [direction]: [part.object] }, { device, ...dependOn(host, host) });
    host.isBusy = true;
    effect();
  },
  read() {
    const from = viewOf(pickArray());
    blocking(
      () => from.object.read(),
      (seen) => assert.deepEqual(seen, from.model),
    );
  },
  write() {
    const [to, from] = twoViews(pickArray(), pick(typed));
    blocking(
      () => to.object.write(from.object),
      () => to.model.set(from.model),
    );
  },
  observe() {
    const [from, queue] = [viewOf(pickArray()), pickQueue()];
    const [seen, expected] = [new Int32Array(from.length), from.model.slice()];
    queue.object.copy(seen, from.object).call(() => assert.deepEqual(seen, expected));
    queue.hasCall = true;
  },
  call() {
    const queue = pickQueue();
    queue.hasCall = true;
    nested(
      (body) => queue.object.call(body),
      ({ object, model }) => {
        queue.object.launch(kernels[1], [LENGTH, 0, object, object], { threads: 1 });
        mix(model, model);
      },
    );
  },
  task() {
    const own = { token: {} };
    nested(
      (body) => omp.task(body, dependOn(own, own)),
      (array) => {
        const values = randomValues();
        const [seen, expected] = [new Int32Array(LENGTH), array.model.slice()];
        pending.push(
          omp.memcpyAsync(seen, array.object, dependOn(array, own)).then(() => assert.deepEqual(seen, expected)),
        );
        omp.memcpyAsync(array.object, values, dependOn(array, own));
        array.model.set(values);
      },
    );
  },
  dispose() {
    const index = below(arrays.length);
    // A host function has yet to make its calls, which a disposed array would refuse.
    if (arrays[index].usedLater) return;
    arrays[index].object.dispose();
    arrays[index] = newArray();
  },
};

async function settle() {
  await Promise.all([...queues.map(({ object }) => object.done()), omp.taskwait()]);
  // Host functions and tasks may have added more.
  await Promise.all([...queues.map(({ object }) => object.done()), ...pending.splice(0)]);
  for (const each of [...arrays, deviceCopy]) assert.deepEqual(each.object.read(), each.model);
  for (const each of [...typed, host]) assert.deepEqual(each.object, each.model);
  for (const each of [...arrays, ...typed, host, ...queues]) each.isBusy = each.hasCall = each.usedLater = false;
}

const tally = { calls: 0, blocked: 0, refused: 0 };

async function main() {
  kernels.push((await compile(device, SOURCE)).kernel('mix'));
  const plain = Object.keys(OPERATIONS).filter((name) => !['observe', 'call', 'task'].includes(name));
  const often = ['launch', 'launch', 'copy', 'copy', 'fill', 'memcpyAsync'];
  while (tally.calls < calls) {
    // Behind a host function most blocking calls are refused, so half of the rounds have none.
    const names = [...plain, ...often, ...(below(2) ? ['observe', 'call', 'task'] : [])];
    for (let count = below(200); count > 0; count--, tally.calls++) {
      OPERATIONS[pick(names)]();
      if (below(40) === 0) await new Promise(setImmediate);
    }
    await settle();
  }
  console.log(JSON.stringify(tally));
}

main().catch((error) => {
  console.error(`seed ${seed}, after ${tally.calls} calls:`, error);
  process.exit(1);
});
