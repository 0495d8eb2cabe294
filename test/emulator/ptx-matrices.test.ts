// Each fragment's layout is written here case by case, as the PTX ISA gives it.
import { pack, unpack } from '../../lib';
import { evaluate } from '../support/child';

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const either = (isFirst, row) => (isFirst ? row : row + 8);

/** The row and column of element `i` in the lane with this group and place in it, for A and for B. */
// prettier-ignore
const SHAPES = [
  ['m16n8k8', 'f16 bf16', (g, t, i) => [either(i < 2, g), 2 * t + (i & 1)], (g, t, i) => [2 * t + i, g]],
  ['m16n8k16', 'f16 bf16', (g, t, i) => [either(i < 2 || (i >= 4 && i < 6), g), either(i < 4, 2 * t + (i & 1))], (g, t, i) => [either(i < 2, 2 * t + (i & 1)), g]],
  ['m16n8k4', 'tf32 f64', (g, t, i) => [either(i === 0, g), t], (g, t) => [t, g]],
  ['m16n8k8', 'tf32 f64', (g, t, i) => [either(i % 2 === 0, g), i < 2 ? t : t + 4], (g, t, i) => [t + 4 * i, g]],
  ['m8n8k4', 'f64', (g, t) => [g, t], (g, t) => [t, g]],
  ['m8n8k16', 's8 u8', (g, t, i) => [g, 4 * t + i], (g, t, i) => [4 * t + i, g]],
  ['m16n8k16', 's8', (g, t, i) => [either(i < 4, g), 4 * t + (i & 3)], (g, t, i) => [4 * t + i, g]],
  ['m16n8k32', 's8 u8', (g, t, i) => [either(i < 4 || (i >= 8 && i < 12), g), 4 * t + (i & 3) + (i < 8 ? 0 : 16)], (g, t, i) => [4 * t + (i & 3) + (i < 4 ? 0 : 16), g]],
];
const sumAt = (g, t, i) => [either(i < 2, g), 2 * t + (i & 1)];

const ARRAYS = {
  tf32: Float32Array,
  f32: Float32Array,
  f64: Float64Array,
  s8: Int8Array,
  u8: Uint8Array,
  s32: Int32Array,
};
const SUMS = { f16: ['f16', 'f32'], bf16: ['f32'], tf32: ['f32'], f64: ['f64'], s8: ['s32'], u8: ['s32'] };
const bytesOf = (type, values) => [...new Uint8Array((ARRAYS[type]?.from(values) ?? pack(type, values)).buffer)];
const valuesOf = (type, bytes) => {
  const { buffer } = Uint8Array.from(bytes);
  return [...(ARRAYS[type] ? new ARRAYS[type](buffer) : unpack(type, new Uint16Array(buffer)))];
};

function matricesFor(shape, type) {
  const [m, n, k] = shape.match(/\d+/g).map(Number);
  const matrix = (seed) => (row, column) =>
    ((seed * row + column * column + row * column) % 7) + (type === 'u8' ? 125 : -3);
  const [a, b, c] = [2, 3, 5].map(matrix);
  return {
    m,
    n,
    k,
    a,
    b,
    c,
    d: (row, column) => range(k, (i) => a(row, i) * b(i, column)).reduce((x, y) => x + y, c(row, column)),
  };
}

const registers = (type, stem, bytes) =>
  range(bytes / (type === 'f64' ? 8 : 4), (i) => `%${type === 'f64' ? 'd' : 'w'}${stem}${i}`);
const kernel = (name, body) => `.entry ${name}(.param .u64 cells) {
  .reg .b32 %wa<8>, %wb<8>, %wc<8>, %lane; .reg .f64 %da<8>, %db<8>, %dc<8>; .reg .u64 %base, %own;
  ld.param.u64 %base, [cells]; mov.u32 %lane, %laneid;
  ${body}
}`;

/** Each lane has its elements of A, B and C one after another, and gets those of D in place of C's. */
function mmaCase([shape, , atA, atB], type, sums) {
  const { m, n, k, a, b, c, d } = matricesFor(shape, type);
  const own = (lane, count, at, matrix) => range(count / 32, (i) => matrix(...at(lane >> 2, lane % 4, i)));
  const parts = (lane) => [
    bytesOf(type, own(lane, m * k, atA, a)),
    bytesOf(type, own(lane, k * n, atB, b)),
    bytesOf(sums, own(lane, m * n, sumAt, c)),
  ];
  const lists = parts(0).map(({ length }, index) => registers(type, 'abc'[index], length));
  const [all, size, stride] = [lists.flat(), type === 'f64' ? 8 : 4, parts(0).flat().length];
  const cell = (register) => `[%own+${size * all.indexOf(register)}]`;
  const body = `mad.wide.u32 %own, %lane, ${stride}, %base;
    ${all.map((each) => `ld.b${8 * size} ${each}, ${cell(each)};`).join(' ')}
    mma.sync.aligned.${shape}.row.col.${sums}.${type}.${type}.${sums} {${lists[2]}}, {${lists[0]}}, {${lists[1]}}, {${lists[2]}};
    ${lists[2].map((each) => `st.b${8 * size} ${cell(each)}, ${each};`).join(' ')}`;
  return {
    name: `mma_${shape}_${type}_${sums}`,
    body,
    bytes: range(32, parts).flat(2),
    read: (bytes) =>
      range(32, (lane) => valuesOf(sums, bytes.slice((lane + 1) * stride - parts(0)[2].length, (lane + 1) * stride))),
    expected: range(32, (lane) => own(lane, m * n, sumAt, d)),
  };
}

/** A by columns, B by rows with a wider stride, and C by rows. D replaces C, by columns. */
function wmmaCase(shape, type, sums, [countA, countB, countC]) {
  const { m, n, k, a, b, c, d } = matricesFor(shape, type);
  const laidOut = (lines, length, at) => range(lines * length, (i) => at(Math.floor(i / length), i % length));
  const parts = [
    bytesOf(
      type,
      laidOut(k, m, (x, y) => a(y, x)),
    ),
    bytesOf(type, laidOut(k, 2 * n, b)),
    bytesOf(sums, laidOut(m, n, c)),
  ];
  const [ra, rb, rc] = [countA, countB, countC].map(
    (count, index) => `{${registers(type, 'abc'[index], count * (type === 'f64' ? 8 : 4))}}`,
  );
  const [atB, atC] = [parts[0].length, parts[0].length + parts[1].length];
  const body = `wmma.load.a.sync.aligned.col.${shape}.${type} ${ra}, [%base];
    wmma.load.b.sync.aligned.row.${shape}.global.${type} ${rb}, [%base+${atB}], ${2 * n};
    wmma.load.c.sync.aligned.row.${shape}.${sums} ${rc}, [%base+${atC}];
    wmma.mma.sync.aligned.col.row.${shape}.${sums}${type === 'f16' ? '' : `.${type}.${type}`}.${sums} ${rc}, ${ra}, ${rb}, ${rc};
    wmma.store.d.sync.aligned.col.${shape}.${sums} [%base+${atC}], ${rc};`;
  const read = (bytes) => valuesOf(sums, bytes.slice(atC));
  return {
    name: `wmma_${shape}_${type}_${sums}`,
    body,
    bytes: parts.flat(),
    read,
    expected: laidOut(n, m, (x, y) => d(y, x)),
  };
}

const CASES = [
  ...SHAPES.flatMap((shape) =>
    shape[1].split(' ').flatMap((type) => SUMS[type].map((sums) => mmaCase(shape, type, sums))),
  ),
  wmmaCase('m16n16k16', 'f16', 'f16', [8, 8, 4]),
  wmmaCase('m8n32k16', 'f16', 'f32', [8, 8, 8]),
  wmmaCase('m32n8k16', 'bf16', 'f32', [8, 2, 8]),
  wmmaCase('m16n16k8', 'tf32', 'f32', [4, 4, 8]),
  wmmaCase('m16n16k16', 's8', 's32', [2, 2, 8]),
  wmmaCase('m8n32k16', 'u8', 's32', [1, 4, 8]),
  wmmaCase('m8n8k4', 'f64', 'f64', [1, 1, 2]),
];

let results;
beforeAll(() => {
  const ptx = `.version 8.0 .target sm_90 .address_size 64\n${CASES.map(({ name, body }) => kernel(name, body)).join('\n')}`;
  const inputs = CASES.map(({ name, bytes }) => [name, Buffer.from(bytes).toString('base64')]);
  results = evaluate(
    `const { getDevice, offload } = require('llvm-offload');
    const program = getDevice().loadProgram(Buffer.from(${JSON.stringify(ptx)}));
    const results = {};
    for (const [name, text] of ${JSON.stringify(inputs)}) {
      const bytes = getDevice().from(new Uint8Array(Buffer.from(text, 'base64')));
      await offload(program.kernel(name), [bytes], { groups: 1, groupSize: 32 });
      results[name] = [...bytes.read()];
    }
    return results;`,
    { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia', LLVM_OFFLOAD_CHECK: '1' } },
  );
});

it.each(CASES)('$name gives the product', ({ name, read, expected }) => expect(read(results[name])).toEqual(expected));
