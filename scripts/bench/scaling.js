// The cost of one operation with ten times the usual number of things alive, beside its cost with the usual number.
const c = require('llvm-offload/c');
const { prepare } = require('./against-c');
const { interleave, timed } = require('./measure');

/** Ten times the things fit the processor's caches less well. A cost that grew with their number would be near 10. */
const FLAT = 1.5;
const OPERATIONS = 2000;

async function compareScaling() {
  const { device, program, queue } = await prepare();
  const saxpy = program.kernel('saxpy');
  const shared = device.from(new Float32Array(1));
  const launch = (on, array) => on.launch(saxpy, [0, 2, array, array], { threads: 1 });
  const among = (make, operation) => async (count) => {
    const things = Array.from({ length: count }, make);
    // The collector's first copying of so many new objects is a cost of making them, not of the operations.
    globalThis.gc?.();
    const milliseconds = await timed(async () => {
      for (let index = 0; index < OPERATIONS; index++) await operation(things[(index * 7919) % count]);
    });
    things.forEach((thing) => thing.dispose());
    return (milliseconds * 1000) / OPERATIONS;
  };
  const useArray = (array) => {
    device.alloc('f32', 16).dispose();
    c.olGetMemInfo(array.address + 4n, c.OL_MEM_INFO_SIZE);
    launch(queue, array).sync();
  };
  const pending = async (count) => {
    const waits = () => Promise.all(Array.from({ length: count }, () => launch(queue, shared).done()));
    return ((await timed(() => (queue.call(() => {}), waits()))) * 1000) / count;
  };
  /** The microseconds for each of `count` things that `job` goes through. */
  const each = (job) => async (count) => ((await timed(() => job(count))) * 1000) / count;
  const make = (count, makeOne) => Array.from({ length: count }, (_, index) => makeOne(index));
  const dispose = (things) => things.forEach((thing) => thing.dispose());
  const sized = (least) => (index) => device.alloc('u8', least + ((index * 7919) % 2000));
  const oldestFirst = (count) => dispose(make(count, () => device.alloc('u8', 64)));
  const mixed = (count) => {
    const first = make(count, sized(16));
    dispose(first.filter((_, index) => index % 2 === 1));
    dispose([...first, ...make(count, sized(2100))]);
  };
  const register = (count) => dispose(make(count, () => device.register(new Uint8Array(256))));
  const readData = (count) => {
    for (let index = 0; index < count; index++) {
      const array = device.allocHost('u8', 64);
      array.data[0] = 1;
      array.dispose();
    }
  };
  const rows = [];
  for (const [job, usual, cost, rounds = 15] of [
    [
      'allocate, look up and launch: 10,000 live arrays beside 1,000',
      1000,
      among(() => device.alloc('f32', 16), useArray),
    ],
    [
      'launch and wait: 100 queues beside 10',
      10,
      among(
        () => device.createQueue(),
        (on) => launch(on, shared).done(),
      ),
    ],
    ['launch and wait: 10,000 pending beside 1,000', 1000, pending],
    ['allocate, then dispose the oldest first: 150,000 arrays beside 15,000', 15_000, each(oldestFirst), 3],
    ['allocate mixed sizes, dispose half, allocate larger: 60,000 beside 6,000', 6000, each(mixed), 3],
    ['register and dispose: 12,000 arrays beside 1,200', 1200, each(register), 5],
    ['allocate, read .data and dispose in one turn: 90,000 beside 9,000', 9000, each(readData), 3],
  ]) {
    rows.push({
      job,
      unit: 'µs',
      target: FLAT,
      ...(await interleave(
        rounds,
        () => cost(10 * usual),
        () => cost(usual),
      )),
    });
  }
  return rows;
}

module.exports = { compareScaling };
