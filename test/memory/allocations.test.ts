import fc from 'fast-check';
import { Allocation, findAllocation, locationOf } from '../../lib/memory/allocations';

it('finds the block around an address as a linear search does', () => {
  const allocator = { freedBy: null, free() {}, upload() {}, download() {} };
  const extent = fc.tuple(fc.nat(36), fc.nat(1000)).map(([bits, extra]) => 2 ** bits + extra);
  const agreesWithSearch = (layout) => {
    let next = 0xff00_0000_0000_0000n;
    const blocks = layout.map(([gap, size]) => {
      const block = new Allocation(next + BigInt(gap), size, 'device', locationOf('test', 'test'), allocator);
      next = block.base + BigInt(size);
      return block;
    });
    blocks.forEach((block, index) => layout[index][2] && block.release());
    const live = blocks.filter((block) => !block.released);
    const endOf = (block) => block.base + BigInt(block.byteLength);
    for (const address of blocks.flatMap((block) => [block.base - 1n, block.base, endOf(block) - 1n, endOf(block)])) {
      const expected = live.findLast((block) => block.base <= address && address <= endOf(block));
      expect(findAllocation(address)?.base).toBe(expected?.base);
    }
    live.forEach((block) => block.release());
  };
  fc.assert(fc.property(fc.array(fc.tuple(fc.nat(3), extent, fc.boolean())), agreesWithSearch), {
    seed: 1,
    numRuns: 200,
  });
});
