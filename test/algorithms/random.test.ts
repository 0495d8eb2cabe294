import { kernel, offload, output } from '../../lib';
import { philox, random } from '../../lib/toolkit/algorithms';

describe('random', () => {
  // The known answers for philox4x32 with 10 rounds, as its authors publish them with Random123.
  it.each([
    [
      [0, 0, 0, 0],
      [0, 0],
      [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
    ],
    [Array(4).fill(0xffffffff), Array(2).fill(0xffffffff), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]],
    [
      [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
      [0xa4093822, 0x299f31d0],
      [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ],
  ])("gives Philox's test vector %#", (counter, key, words) => expect(philox(counter, key)).toEqual(words));

  const fill = kernel(
    ['f64', output('f64')],
    (thread, seed, out) => (out[thread.globalId.x] = random(seed, thread.globalId.x * (2 ** 31 + 1))),
    { uses: () => [random] },
  );

  it('takes 53 bits of each argument, and gives the same in a kernel', async () => {
    const out = new Float64Array(64);
    await offload(fill, [2 ** 53 - 1, out], { groups: 1, groupSize: 64 });
    expect(out).toEqual(out.map((_, index) => random(2 ** 53 - 1, index * (2 ** 31 + 1))));
    expect(out[2]).toBe(philox([2, 1, 0, 0], [0xffffffff, 0x1fffff])[0] / 2 ** 32);
  });

  it('stays below 1 as an f32', () => {
    expect(Math.fround(philox([20922799, 0, 0, 0], [7, 0])[0] / 2 ** 32)).toBe(1);
    expect(Math.fround(random(7, 20922799))).toBe(1 - 2 ** -24);
  });

  it.each([0.5, NaN, undefined, -1, 2 ** 53, '1'])('refuses %p on the host', (bad: never) => {
    expect(() => random(bad, 0)).toThrow(/whole numbers/);
    expect(() => random(0, bad)).toThrow(/whole numbers/);
  });

  it('refuses a fraction in a kernel', () =>
    expect(offload(fill, [0.5, new Float64Array(1)], { threads: 1 })).rejects.toThrow(/whole numbers/));
});
