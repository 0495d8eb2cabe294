// Random kernels that echo their arguments, with the types, layouts and results that C's rules give for them.
import fc from 'fast-check';
import { array, inout, input, struct } from '../../lib/core/parameters';

const SPELLINGS = {
  bool: ['bool'],
  i8: ['char', 'signed char', 'int8_t'],
  u8: ['unsigned char', 'uint8_t'],
  i16: ['short'],
  u16: ['unsigned short'],
  i32: ['int', 'int32_t'],
  u32: ['unsigned', 'uint32_t'],
  i64: ['long', 'long long', 'int64_t'],
  u64: ['unsigned long', 'uint64_t'],
  f32: ['float'],
  f64: ['double'],
};

function valuesOf(scalar): fc.Arbitrary<unknown> {
  if (scalar === 'bool') return fc.boolean();
  if (scalar[0] === 'f') return scalar === 'f32' ? fc.float({ noNaN: true }) : fc.double({ noNaN: true });
  const bits = BigInt(scalar.slice(1));
  const min = scalar[0] === 'i' ? -(1n << (bits - 1n)) : 0n;
  const max = min + (1n << bits) - 1n;
  const values = fc.oneof(fc.bigInt({ min, max }), fc.constantFrom(min, max));
  return bits === 64n ? values : values.map(Number);
}

const scalars = fc.constantFrom(...Object.keys(SPELLINGS)).chain((scalar) =>
  fc.record({
    kind: fc.constant('scalar'),
    scalar: fc.constant(scalar),
    spelling: fc.constantFrom(...SPELLINGS[scalar]),
    values: fc.array(valuesOf(scalar), { minLength: 5, maxLength: 5 }),
  }),
);
const pointers = fc.record({ kind: fc.constant('pointer'), element: scalars, isConst: fc.boolean() });

function shapes(depth) {
  if (depth === 0) return fc.oneof(scalars, scalars, pointers);
  const inner = shapes(depth - 1);
  const list = fc.record({ kind: fc.constant('array'), element: inner, length: fc.integer({ min: 1, max: 3 }) });
  const fields = fc.array(fc.oneof(inner, inner, list), { minLength: 1, maxLength: 4 });
  return fc.oneof(shapes(0), fc.record({ kind: fc.constant('struct'), fields }));
}

function typeOf(shape) {
  if (shape.kind === 'scalar') return shape.scalar;
  if (shape.kind === 'pointer') return (shape.isConst ? input : inout)(shape.element.scalar);
  if (shape.kind === 'array') return array(typeOf(shape.element), shape.length);
  return struct(Object.fromEntries(shape.fields.map((field, index) => [`f${index}`, typeOf(field)])));
}

/** The name of the shape's type, after adding the typedefs that it needs. */
function declare(shape, typedefs) {
  if (shape.kind === 'scalar') return shape.spelling;
  if (shape.kind === 'pointer') return `${shape.isConst ? 'const ' : ''}${shape.element.spelling} *`;
  const member = (field, index) => `${declare(field, typedefs)} f${index};`;
  const type =
    shape.kind === 'array' ? declare(shape.element, typedefs) : `struct { ${shape.fields.map(member).join(' ')} }`;
  const name = `T${typedefs.length}`;
  typedefs.push(`typedef ${type} ${name}${shape.kind === 'array' ? `[${shape.length}]` : ''};`);
  return name;
}

/** The 64 bits that the kernel writes for a value: a float widened to a double, an integer extended by its sign. */
function echoOf(scalar, value) {
  return scalar[0] === 'f' ? new BigUint64Array(Float64Array.of(value).buffer)[0] : BigInt.asUintN(64, BigInt(value));
}

/** The shape's argument. Adds a leaf for each scalar in it, and for the first element behind each pointer. */
function argumentFor(shape, path, leaves, makeArray) {
  if (shape.kind === 'pointer') {
    return makeArray(shape.element.scalar, argumentFor(shape.element, `*${path}`, leaves, makeArray));
  }
  if (shape.kind === 'array') {
    return Array.from({ length: shape.length }, (_, i) =>
      argumentFor(shape.element, `${path}[${i}]`, leaves, makeArray),
    );
  }
  if (shape.kind === 'struct') {
    const entry = (field, index) => [`f${index}`, argumentFor(field, `${path}.f${index}`, leaves, makeArray)];
    return Object.fromEntries(shape.fields.map(entry));
  }
  const value = shape.values[leaves.length % shape.values.length];
  const expression = shape.scalar[0] === 'f' ? `__builtin_bit_cast(uint64_t, (double)${path})` : path;
  leaves.push({ expression, echo: echoOf(shape.scalar, value) });
  return value;
}

/** One source with many kernels. The last parameter of each is `out`, which takes a u64 for each leaf. */
export function randomKernels(language, seed, count) {
  const typedefs = [];
  const signatures = fc.sample(fc.array(shapes(2), { maxLength: 7 }), { seed, numRuns: count });
  const kernels = signatures.map((signature, number) => {
    const call = (makeArray) => {
      const leaves = [];
      return { leaves, args: signature.map((shape, index) => argumentFor(shape, `p${index}`, leaves, makeArray)) };
    };
    const parameters = [...signature.map((shape, index) => `${declare(shape, typedefs)} p${index}`), 'uint64_t *out'];
    const body = call(() => null).leaves.map(({ expression }, index) => `  out[${index}] = ${expression};\n`);
    const name = `echo${number}`;
    const text = `${language === 'c' ? '__gpu_kernel' : '__global__'} void ${name}(${parameters.join(', ')}) {\n${body.join('')}}`;
    return { name, text, call, params: [...signature.map(typeOf), inout('u64')] };
  });
  return { kernels, source: ['#include <gpuintrin.h>', ...typedefs, ...kernels.map(({ text }) => text)].join('\n') };
}
