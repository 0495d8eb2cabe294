import { array, input, pack, struct, unpack } from '../../lib';
import { packedTypeOf } from '../../lib/core/packing';
import { checkParameterTypes } from '../../lib/core/parameters';

/** A half's value straight from IEEE 754's definition, for finite positive bit patterns and the one after them. */
const byDefinition = (bits, fractionBits, bias) => {
  const [exponent, fraction] = [bits >> fractionBits, (bits % 2 ** fractionBits) / 2 ** fractionBits];
  return exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
};

describe.each([
  ['f16', 10, 15, 0x7c00],
  ['bf16', 7, 127, 0x7f80],
])('%s', (type, fractionBits, bias, infinity) => {
  const finite = Uint16Array.from({ length: infinity }, (_, bits) => bits);
  const value = (bits) => byDefinition(bits, fractionBits, bias);
  const values = Float64Array.from(finite, value);
  const firstDifference = (got, expected) => got.findIndex((each, index) => !Object.is(each, expected[index]));

  it('converts every finite value both ways, with either sign', () => {
    const [negativeBits, negatives] = [finite.map((bits) => bits | 0x8000), values.map((each) => -each)];
    expect(firstDifference(unpack(type, finite), values)).toBe(-1);
    expect(firstDifference(unpack(type, negativeBits), negatives)).toBe(-1);
    expect(firstDifference(pack(type, values), finite)).toBe(-1);
    expect(firstDifference(pack(type, negatives), negativeBits)).toBe(-1);
  });

  it('rounds each tie to even, and anything beside a tie to the nearer value', () => {
    const ties = Float64Array.from(finite, (bits) => (value(bits) + value(bits + 1)) / 2);
    const nudged = (by) =>
      pack(
        type,
        ties.map((tie) => tie * (1 + by)),
      );
    expect(
      firstDifference(
        nudged(0),
        finite.map((bits) => bits + (bits & 1)),
      ),
    ).toBe(-1);
    expect(firstDifference(nudged(-(2 ** -40)), finite)).toBe(-1);
    expect(
      firstDifference(
        nudged(2 ** -40),
        finite.map((bits) => bits + 1),
      ),
    ).toBe(-1);
  });

  it('keeps infinities and NaN, and overflows to infinity', () => {
    const special = [Infinity, -Infinity, NaN, 1e300, Number.MAX_VALUE, -5e-324];
    expect([...unpack(type, pack(type, special))]).toEqual([Infinity, -Infinity, NaN, Infinity, Infinity, -0]);
  });
});

describe('structs', () => {
  const Body = struct({ alive: 'bool', at: array('f16', 2), id: 'u64', inner: struct({ x: 'i8' }) });
  const body = { alive: true, at: [1, -2], id: 258n, inner: { x: -1 } };

  it('are laid out as C does, with zeros between', () => {
    expect(Buffer.from(pack(Body, [body])).toString('hex')).toBe('0100003c00c000000201000000000000ff00000000000000');
  });

  it('come back from bytes at any offset', () => {
    const bytes = Uint8Array.of(9, ...pack(Body, [body, { ...body, id: 3 }])).subarray(1);
    expect(unpack(Body, bytes)).toEqual([body, { ...body, id: 3n }]);
  });

  it.each([
    [
      () => pack(Body, [body, { ...body, inner: { x: 200 } }]),
      'values[1].inner.x is 200; give a whole number from -128',
    ],
    [() => pack(Body, [{ ...body, at: [1] }]), 'values[0].at is [ 1 ]; give an array of 2'],
    [() => pack(Body, [null]), 'give an object { alive, at, id, inner }'],
    [() => pack(Body, body), 'give an array of values'],
    [() => pack('f16', ['1']), "values[0] is '1'; give a number"],
    [() => pack(struct({ p: input('f32') }), []), 'has a pointer'],
    [() => unpack(Body, new Uint8Array(25)), '25 bytes'],
    [() => unpack('f16', new Float32Array(1)), 'give a Uint16Array'],
  ])('refuse what does not fit (%#)', (call, message) => expect(call).toThrow(message));
});

describe('the limits of types', () => {
  const nest = (levels, wrap) => Array.from({ length: levels }).reduce(wrap, 'u8');

  it.each([
    [() => nest(28, (type) => struct({ a: type, b: type })), 'limit of 65536 fields'],
    [() => nest(28, (type) => struct({ a: input(type), b: input(type) })), 'limit of 65536 fields'],
    [() => nest(2000, (type) => struct({ a: type })), 'limit of 64 levels'],
    [() => checkParameterTypes(Array(10_000).fill('u8')), '10000 parameters, and the limit is 8191'],
    [
      () => checkParameterTypes([struct({ a: array('f32', 1e7) })]),
      '40000000 bytes of arguments, and the limit is 32764',
    ],
  ])('are stated in the refusal (%#)', (call, message) => expect(call).toThrow(message));

  it('allow what is just inside them', () => {
    expect(nest(15, (type) => struct({ a: type, b: type })).size).toBe(2 ** 15);
    expect(() => checkParameterTypes(Array(8191).fill('f32'))).not.toThrow();
  });
});

it('keeps the type of what it packs in subarrays, but not in a view of other bits', () => {
  const Pair = struct({ a: 'u16', b: 'u16' });
  const [halves, pairs] = [pack('bf16', [1, 2]), pack(Pair, Array(2).fill({ a: 1, b: 2 }))];
  expect([halves, halves.subarray(1), pairs.subarray(4)].map(packedTypeOf)).toEqual(['bf16', 'bf16', Pair]);
  const others = [new Uint8Array(halves.buffer), pairs.subarray(1, 5), Uint16Array.of(1)];
  expect(others.map(packedTypeOf)).toEqual(['u8', 'u8', 'u16']);
});
