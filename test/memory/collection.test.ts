// What the garbage collector frees, and what it must leave.
import { evaluate } from '../support/child';

const PRELUDE = `
  const device = require('llvm-offload').getDevice();
  const turn = () => new Promise(setImmediate);`;

it.each(['dropped', 'disposed'])('keeps the memory behind a chunk of a byte stream, whose array is %s', (fate) => {
  const script = `${PRELUDE}
    const { lingering } = require('./dist/lib/memory/allocations').ledger;
    const collect = async () => { for (let round = 0; round < 3; round++) await turn(), gc(), await turn(); };
    let chunk = await (async () => {
      const array = device.allocHost('u8', 2 ** 26);
      const stream = new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(array.data.fill(7)) });
      if (${fate === 'disposed'}) array.dispose();
      return (await stream.getReader().read()).value;
    })();
    while (lingering.size === 0) await collect();
    await collect();
    const seen = [chunk[0], chunk.at(-1), lingering.size];
    chunk = null;
    while (lingering.size > 0) await collect();
    return seen;`;
  expect(evaluate(script, { flags: ['--expose-gc'] })).toEqual([7, 7, 1]);
});

it('collects dropped arrays by their size, long before their small objects would fill the heap', () => {
  const script = `${PRELUDE}
    const { liveAllocations } = require('./dist/lib/memory/allocations');
    let most = 0;
    for (let round = 0; round < 1000; round++) {
      device.alloc('u8', 2 ** 20);
      most = Math.max(most, liveAllocations().length);
      await turn();
    }
    return most;`;
  expect(evaluate(script)).toBeLessThan(300);
});
