import fc from 'fast-check';
import { AddressMap } from '../../lib/core/address-map';

it('holds what a Map holds, after any sets and deletes', () => {
  const step = fc.tuple(fc.bigInt(0n, 7n), fc.option(fc.bigInt(0n, 3n), { freq: 2 }));
  const agrees = (steps: [bigint, bigint | null][]) => {
    const [ours, model] = [new AddressMap<bigint>(), new Map<bigint, bigint>()];
    for (const [address, value] of steps) {
      for (const map of [ours, model]) {
        if (value === null) map.delete(address);
        else map.set(address, value);
      }
      expect([ours.get(address), new Map(ours.list())]).toEqual([model.get(address), model]);
    }
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: 'max' }), agrees), { seed: 1 });
});
