// Makes a seeded sequence of calls, valid and not, through every entry point, beside a plain JavaScript model.
// A valid call must give the model's result, and any other an OffloadError that changes nothing.
//
//   node test/support/random-calls.js SEED CALLS
const assert = require('node:assert/strict');
const { compile, getDevices, offload, OffloadError } = require('llvm-offload');
const c = require('llvm-offload/c');
const omp = require('llvm-offload/openmp');
const { MappingModel } = require('./mapping-model');

const [seed, calls] = process.argv.slice(2).map(Number);
let state = seed;
function below(limit) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * limit);
}
const pick = (list) => list[below(list.length)];

const SOURCE = `#include <gpuintrin.h>
__gpu_kernel void add(unsigned n, int amount, int *values) {
  unsigned i = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  if (i < n) values[i] += amount;
}`;
/** None of these is valid as a handle, a pointer, a size, an array or an argument. */
const JUNK = [
  -(2 ** 40),
  1.5,
  NaN,
  2 ** 60,
  -5n,
  2n ** 70n,
  'seven',
  { length: 4 },
  Symbol('junk'),
  new Float64Array(0),
];

const devices = getDevices().slice(0, 2);
let host;
c.olIterateDevices((each) => void (devices.some(({ handle }) => handle === each) || (host = each)));
/** Each has its `object`, its `device` and whether it is `live`. An array has its `model`, and the `queue` that used it last. */
const [arrays, queues, events, programs] = [[], [], [], []];
const tally = { valid: 0, refused: 0 };

/** Makes the call, with one argument replaced by junk now and then, and applies `effect` to the model if it is valid. */
async function attempt(valid, args, call, effect = () => {}) {
  if (below(8) === 0 && args.length > 0) [valid, args] = [false, args.with(below(args.length), pick(JUNK))];
  let result;
  try {
    result = await call(...args);
  } catch (error) {
    if (valid || !(error instanceof OffloadError) || error.origin !== 'validation') throw error;
    return void tally.refused++;
  }
  assert.ok(valid, `${call} was not refused`);
  tally.valid++;
  effect(result);
}

function keep(list, entry, most) {
  // The library hands a destroyed handle's address out again, and the old entry would then name the new thing.
  const isReused = ({ live, object }) => !live && (list !== arrays ? object.handle === entry.object.handle : true);
  list.splice(0, list.length, ...list.filter((other) => !isReused(other)), { live: true, ...entry });
  if (list.length > most) list.shift().object.dispose();
}

/** Orders this use of the arrays after their earlier ones, as a correct program must. */
function order(queue, ...used) {
  if (!queue.live) return;
  for (const array of used) {
    if (array.queue !== undefined && array.queue !== queue) queue.object.waitFor(array.after());
    array.queue = queue;
    array.after = () => lastEventOf(queue);
  }
}

function lastEventOf(queue) {
  if (queue.object.disposed) return queue.last;
  queue.last?.dispose();
  return (queue.last = queue.object.record({ timing: false }));
}

async function settle(array) {
  if (array.queue !== undefined) await array.after().done();
}

function range(array) {
  const begin = below(array.model.length);
  return [begin, begin + 1 + below(array.model.length - begin + 1)];
}

const fits = (array, [, end]) => array.live && end <= array.model.length;
const reaches = (device, array) => array.device === device || array.memory !== 'device';
const handleOf = (array) => (array.memory === 'host' ? host : array.device.handle);
const addTo = (model, amount) => model.forEach((value, index) => (model[index] = value + amount));

/** For each device, an array whose parts are mapped there. */
const mappings = devices.map((device) => {
  const values = Int32Array.from({ length: 8 }, () => below(1000));
  return { device: omp.deviceNum(device), values, model: new MappingModel(values) };
});
const DIRECTIVES = {
  enter: { types: ['to'], modifiers: ['always', 'present'], calls: [omp.enterData, omp.enterDataAsync] },
  update: { types: ['to', 'from'], modifiers: ['present'], calls: [omp.update, omp.updateAsync] },
  exit: { types: ['from', 'release', 'delete'], modifiers: ['always'], calls: [omp.exitData, omp.exitDataAsync] },
};

/** A random part of one of those arrays, whose first element gets a new value on the host. */
function mappedPart() {
  const { device, values, model } = pick(mappings);
  assert.deepEqual([...values], model.host);
  const begin = below(values.length);
  const range = [begin, Math.min(values.length, begin + 1 + below(4))];
  values[begin] = model.host[begin] = below(1000);
  return { device, model, range, part: values.subarray(...range), entry: model.find(range) };
}

const OPERATIONS = {
  async map() {
    const { device, model, range, part } = mappedPart();
    const directive = pick(['enter', 'enter', 'update', 'exit', 'exit']);
    const { types, modifiers, calls } = DIRECTIVES[directive];
    const [type, options] = [pick(types), { [pick(modifiers)]: below(4) === 0 }];
    const step = { directive, type, range, ...options };
    const args = [{ [type]: [part] }, { device, ...options }];
    await attempt(model.problemWith(step) === null, args, pick(calls), () => model.apply(step));
  },
  async targetData() {
    const { device, model, range, part, entry } = mappedPart();
    const values = part.map(() => below(1000));
    const overwrite = () => omp.memcpyAsync(omp.mapped(part, device), values);
    await attempt(entry !== 'overlap', [{ tofrom: [part] }, overwrite, { device }], omp.targetData, () => {
      model.apply({ directive: 'enter', type: 'to', range });
      values.forEach((value, index) => (model.find(range).values[range[0] + index] = value));
      model.apply({ directive: 'exit', type: 'from', range });
    });
  },
  async readMapped() {
    const { device, range, part, entry } = mappedPart();
    const isPresent = typeof entry !== 'string';
    const check = (seen) => assert.deepEqual([...seen], entry.values.slice(...range));
    await attempt(
      true,
      [device],
      (on) => omp.isPresent(part, on),
      (answer) => assert.equal(answer, isPresent),
    );
    await attempt(isPresent, [device], (on) => omp.mapped(part, on).read(), check);
  },
  async wrap(array) {
    // The address of a freed array would be taken on trust.
    if (!array.live) return;
    await settle(array);
    const [begin, end] = range(array);
    const seen = new Int32Array(end - begin);
    const read = (address, length, options) => {
      const wrapped = omp.wrap(address, 'i32', length);
      return omp.taskwait(options).then(() => omp.memcpyAsync(seen, wrapped));
    };
    const args = [array.object.address + BigInt(4 * begin), end - begin, { signal: new AbortController().signal }];
    await attempt(fits(array, [begin, end]), args, read, () => assert.deepEqual(seen, array.model.slice(begin, end)));
  },
  async allocate() {
    const [device, memory] = [pick(devices), pick(['device', 'device', 'managed', 'host'])];
    const model = Int32Array.from({ length: 1 + below(40) }, () => below(1000));
    const allocate = (type, length) =>
      memory === 'host' ? device.allocHost(type, length) : device.alloc(type, length, { memory });
    await attempt(true, ['i32', model.length], allocate, (object) => {
      object.write(model);
      keep(arrays, { object, device, memory, model }, 12);
    });
  },
  async createQueue() {
    const device = pick(devices);
    if (queues.length === 4) await OPERATIONS.destroyQueue(undefined, queues.shift());
    await attempt(
      true,
      [],
      () => device.createQueue(),
      (object) => keep(queues, { object, device }, 5),
    );
  },
  async destroyQueue(_, queue) {
    if (queue.live) lastEventOf(queue);
    const destroy = below(2) ? () => queue.object.dispose() : null;
    if (destroy) await attempt(true, [], destroy, () => (queue.live = false));
    else await attempt(queue.live, [queue.object.handle], c.olDestroyQueue, () => (queue.live = false));
  },
  async free(array) {
    const offset = BigInt(below(4) === 0 ? 2 : 0);
    await attempt(
      array.live && offset === 0n,
      [array.object.address + offset],
      c.olMemFree,
      () => (array.live = false),
    );
  },
  async fill(array, queue) {
    const [[begin, end], value] = [range(array), below(100)];
    const valid = queue.live && fits(array, [begin, end]) && reaches(queue.device, array);
    const effect = () => array.model.fill(value, begin, end);
    order(queue, array);
    if (below(2))
      return attempt(
        valid,
        [begin, end, value],
        (b, e, v) => queue.object.fill(array.object.subarray(b, e), v),
        effect,
      );
    const args = [
      queue.object.handle,
      array.object.address + BigInt(4 * begin),
      4,
      Int32Array.of(value),
      4 * (end - begin),
    ];
    return attempt(valid, args, c.olMemFill, effect);
  },
  async copy(array, queue) {
    const source = pick(arrays);
    const [begin, end] = range(array);
    const from = below(source.model.length);
    const other = [from, from + end - begin];
    const collides = source === array && from !== begin && Math.abs(from - begin) < end - begin;
    const valid = queue.live && fits(array, [begin, end]) && fits(source, other) && !collides;
    const effect = () => array.model.set(source.model.subarray(...other), begin);
    order(queue, array, source);
    if (below(2))
      return attempt(
        valid,
        [...other],
        (b, e) => queue.object.copy(array.object.subarray(begin, end), source.object.subarray(b, e)),
        effect,
      );
    const [to, at] = [array.object.address + BigInt(4 * begin), source.object.address + BigInt(4 * from)];
    const args = [queue.object.handle, to, handleOf(array), at, handleOf(source), 4 * (end - begin)];
    return attempt(valid && (array.memory !== 'host' || source.memory !== 'host'), args, c.olMemcpy, effect);
  },
  async upload(array, queue) {
    const values = Int32Array.from({ length: array.model.length + (below(6) === 0) }, () => below(1000));
    order(queue, array);
    const valid = queue.live && fits(array, [0, values.length]);
    await attempt(
      valid,
      [array.object, values],
      (to, from) => queue.object.copy(to, from),
      () => array.model.set(values),
    );
  },
  async launch(array, queue) {
    const [program, amount, { length }] = [pick(programs), below(9), array.model];
    const valid =
      queue.live && array.live && program.live && program.device === queue.device && reaches(queue.device, array);
    const effect = () => addTo(array.model, amount);
    order(queue, array);
    if (below(2)) {
      const launch = (kernel, n, by, values, threads) => queue.object.launch(kernel, [n, by, values], { threads });
      return attempt(valid, [program.kernel, length, amount, array.object, length], launch, effect);
    }
    const size = {
      Dimensions: 1,
      NumGroups: { x: 1, y: 1, z: 1 },
      GroupSize: { x: 64, y: 1, z: 1 },
      DynSharedMemory: 0,
    };
    const values = [Uint32Array.of(length), Int32Array.of(amount), BigUint64Array.of(array.object.address)];
    const launch = (on, device, kernel, launchSize, ...rest) =>
      c.olLaunchKernel(on, device, kernel, launchSize, null, ...rest);
    return attempt(
      valid,
      [queue.object.handle, queue.device.handle, program.kernel.handle, size, 3, values, [4, 4, 8]],
      launch,
      effect,
    );
  },
  async offload() {
    const [program, values] = [pick(programs), Int32Array.of(below(9), 5)];
    const expected = [values[0] + 3, 8];
    const run = (kernel, n, amount, array) => offload(kernel, [n, amount, array], { threads: 2 });
    await attempt(program.live, [program.kernel, 2, 3, values], run, () => assert.deepEqual([...values], expected));
  },
  async observe(array, queue) {
    const [seen, expected] = [new Int32Array(array.model.length), array.model.slice()];
    order(queue, array);
    const observe = (into, fn) =>
      queue.object
        .call(fn)
        .copy(into, array.object)
        .call(() => assert.deepEqual(seen, expected));
    await attempt(queue.live && array.live, [seen, () => {}], observe);
  },
  async read(array) {
    await settle(array);
    const seen = new Int32Array(array.model.length);
    const effect = () => assert.deepEqual(seen, array.model);
    if (below(2)) return attempt(array.live, [seen], (into) => array.object.read(into), effect);
    return attempt(
      array.live,
      [seen, host, array.object.address, handleOf(array), seen.byteLength],
      (...args) => c.olMemcpy(null, ...args),
      effect,
    );
  },
  async record(_, queue) {
    await attempt(
      queue.live,
      [],
      () => queue.object.record(),
      (object) => keep(events, { object }, 6),
    );
  },
  async useEvent(_, queue) {
    const event = pick(events);
    if (event === undefined) return;
    if (below(3) === 0) return attempt(event.live && event.object.disposed === false, [], () => event.object.done());
    // An event's address may have gone to one of the model's own since, so only live ones are named by handle.
    if (!event.live) return attempt(false, [event.object], (each) => queue.object.waitFor(each));
    if (below(2)) return attempt(queue.live, [queue.object.handle, [event.object.handle], 1], c.olWaitEvents);
    return attempt(true, [event.object.handle], c.olDestroyEvent, () => (event.live = false));
  },
  async wait(_, queue) {
    await attempt(queue.live, [], () => queue.object.done());
    await attempt(queue.live, [queue.object.handle], c.olSyncQueue);
  },
  async reload() {
    const program = pick(programs);
    if (below(50) > 0) return;
    if (program.live) return attempt(true, [program.object.handle], c.olDestroyProgram, () => (program.live = false));
    // A new symbol may get a dead one's address, so all dead programs are replaced together.
    for (const each of programs) if (!each.live) Object.assign(each, await load(each.device));
  },
};

async function load(device) {
  const object = await compile(device, SOURCE);
  return { object, device, kernel: object.kernel('add'), live: true };
}

async function main() {
  for (const device of devices) programs.push(await load(device));
  const often = ['allocate', 'fill', 'copy', 'launch', 'upload', 'observe', 'read', 'map'];
  const names = [...Object.keys(OPERATIONS), 'createQueue', ...often, ...often, 'launch', 'launch'];
  while (tally.valid + tally.refused < calls) {
    const name = arrays.length === 0 ? 'allocate' : queues.length === 0 ? 'createQueue' : pick(names);
    await OPERATIONS[name](pick(arrays), pick(queues));
  }
  for (const queue of queues) if (queue.live) await queue.object.done();
  console.log(JSON.stringify(tally));
}

main().catch((error) => {
  console.error(`seed ${seed}, after ${tally.valid + tally.refused} calls:`, error);
  process.exit(1);
});
