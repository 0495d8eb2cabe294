// PTX's instructions for the tensor cores. Each lane hands its registers to the driver, whose matrices.c does the work.
import { MATRIX_ELEMENTS, MATRIX_OPERATIONS } from '../abi';
import type { Builder, Value } from './builder';
import type { Instruction, Row } from './instruction';
import { Malformed, Unsupported } from './syntax';
import { ptxType, type PtxType, U32, U64 } from './types';

/** The fields of a `MatrixForm`. Only a multiplication has `k`, and more than one type. */
interface Form {
  readonly operation: (typeof MATRIX_OPERATIONS)[number];
  readonly m: number;
  readonly n: number;
  readonly k?: number;
  /** Of D, A, B and C. */
  readonly types: readonly PtxType[];
  readonly flag: boolean;
}

/** A lane's part of a matrix: the operand that holds it, and the number of its registers. */
interface Fragment {
  readonly operand: number;
  readonly type: PtxType;
  readonly registers: number;
}

const [F16, LANES] = [ptxType('f16'), 32];
/** The shapes of mma and of wmma for each width of A's elements. */
const SHAPES: Record<string, Record<number, string | undefined>> = {
  mma: {
    4: 'm8n8k32 m16n8k32 m16n8k64',
    8: 'm8n8k16 m16n8k16 m16n8k32',
    16: 'm16n8k8 m16n8k16',
    32: 'm16n8k4 m16n8k8',
    64: 'm8n8k4 m16n8k4 m16n8k8 m16n8k16',
  },
  wmma: {
    4: 'm8n8k32',
    8: 'm16n16k16 m8n32k16 m32n8k16',
    16: 'm16n16k16 m8n32k16 m32n8k16',
    32: 'm16n16k8',
    64: 'm8n8k4',
  },
};

/** m, n and k. `factor` is the type of A, if the instruction tells it. */
function shapeOf(op: Instruction, factor?: PtxType): number[] {
  const known = factor ? SHAPES[op.name][factor.bits] : Object.values(SHAPES[op.name]).join(' ');
  const shape = op.oneOf(known ?? '');
  if (shape === undefined) throw new Unsupported();
  return shape.split(/[mnk]/).slice(1).map(Number);
}

function fragmentOf(op: Instruction, operand: number, type: PtxType, elements: number, isFactor: boolean): Fragment {
  // wmma gives each factor of halves eight registers, in which its elements are repeated.
  const isRepeated = op.name === 'wmma' && isFactor && type.name === 'f16';
  return { operand, type, registers: isRepeated ? 8 : (elements * type.bits) / LANES / Math.max(type.bits, 32) };
}

/** Gives the driver the lane's fragments one after another, and takes the result from the start of the same words. */
function run(op: Instruction, b: Builder, form: Form, inputs: Fragment[], output?: Fragment, memory?: Value[]): void {
  const words = inputs.flatMap(({ operand, type, registers }) =>
    op.elements(operand, registers).flatMap((register) => {
      if (type.bits < 64) return op.bits(register, U32);
      return [0, 1].map((index) => b.part(op.bits(register, U64), index, 32));
    }),
  );
  const codes = [0, 1, 2, 3].map((index) =>
    MATRIX_ELEMENTS.findIndex((name) => name === form.types.at(index % form.types.length)?.name),
  );
  if (codes.includes(-1)) throw new Malformed('a matrix cannot have that type');
  words.forEach((word, index) => b.call('void', 'nvvm.fragment.set', `i32 ${index}`, word));
  const fields = [MATRIX_OPERATIONS.indexOf(form.operation), form.m, form.n, form.k ?? 0, ...codes, Number(form.flag)];
  b.call('void', 'nvvm.matrix', ...(memory ?? ['ptr null', 'i32 0']), ...fields.map((field) => `i32 ${field}`));
  if (output === undefined) return;
  const word = (index: number): Value => b.call('i32', 'nvvm.fragment.get', `i32 ${index}`);
  op.elements(output.operand, output.registers).forEach((register, index) => {
    op.write(register, output.type.bits < 64 ? word(index) : b.pack([word(2 * index), word(2 * index + 1)], 32));
  });
}

/** For halves, wmma names only the types of D and C. Its fragments are the same for both layouts in memory. */
function multiply(op: Instruction, b: Builder): void {
  const types =
    op.types.length === 2 ? [op.types[0], F16, F16, op.types[1]] : [0, 1, 2, 3].map((each) => op.typeAt(each));
  const [m, n, k] = shapeOf(op, types[1]);
  if (op.rounding > 0) throw new Unsupported();
  const [d, ...inputs] = [m * n, m * k, k * n, m * n].map((elements, index) =>
    fragmentOf(op, index, types[index], elements, index === 1 || index === 2),
  );
  const sums = types[1].bits === 64 ? /^f64$/ : types[1].isFloat ? /^f(16|32)$/ : /^s32$/;
  if (types[1].bits !== types[2].bits || !sums.test(types[0].name) || !sums.test(types[3].name)) {
    throw new Malformed('its types do not go together');
  }
  const operation = op.name === 'wmma' && types[1].name === 'f16' ? 'multiply repeated' : 'multiply';
  run(op, b, { operation, m, n, k, types, flag: op.has('satfinite') }, inputs, d);
}

/** B is held by its columns, and the others by their rows. The flag says that memory has it the other way. */
function loadOrStoreTile(op: Instruction, b: Builder): void {
  const [isLoad, which] = [op.choice('load store') === 'load', op.choice('a b c d')];
  const isFactor = which < 'c';
  const [m, n, k] = shapeOf(op, isFactor ? op.type : undefined);
  const [lines, length] = isFactor ? [which === 'a' ? m : n, k] : [m, n];
  if (!isFactor && !/^(f16|[fs]32|f64)$/.test(op.type.name))
    throw new Malformed('an accumulator cannot have that type');
  const flag = (op.choice('row col') === 'row') === (which === 'b');
  const stride = op.operands.length > 2 ? op.bits(2, U32) : `i32 ${flag ? lines : length}`;
  const fragment = fragmentOf(op, isLoad ? 0 : 1, op.type, lines * length, isFactor);
  const operation = !isLoad ? 'store sums' : isFactor ? 'load factor' : 'load sums';
  const form = { operation, m: lines, n: length, types: [op.type], flag } as const;
  run(op, b, form, isLoad ? [] : [fragment], isLoad ? fragment : undefined, [op.address(isLoad ? 1 : 0), stride]);
}

/** Lanes give the addresses of the rows of up to four matrices, each of 8 by 8 halves. */
function loadOrStoreRows(op: Instruction, b: Builder): void {
  const [isLoad, count] = [op.name === 'ldmatrix', Number(op.choice('x1 x2 x4')[1])];
  const fragment = { operand: isLoad ? 0 : 1, type: F16, registers: count };
  const operation = isLoad ? 'load rows' : 'store rows';
  const form = { operation, m: 8 * count, n: 8, types: [F16], flag: op.has('trans') } as const;
  run(op, b, form, isLoad ? [] : [fragment], isLoad ? fragment : undefined, [op.address(isLoad ? 1 : 0), 'i32 0']);
}

function transpose(op: Instruction, b: Builder): void {
  const [output, input] = [0, 1].map((operand) => ({ operand, type: F16, registers: 1 }));
  run(op, b, { operation: 'transpose', m: 8, n: 8, types: [F16], flag: true }, [input], output);
}

const MULTIPLYING = 'sync aligned m\\d+n\\d+k\\d+ row col satfinite rn rz rm rp';

/** The rows for the tensor cores. */
export const MATRIX_INSTRUCTIONS: Row[] = [
  ['mma', MULTIPLYING, multiply],
  [
    'wmma',
    `${MULTIPLYING} mma load store a b c d global shared shared::cta`,
    (op, b) => (op.has('mma') ? multiply(op, b) : loadOrStoreTile(op, b)),
  ],
  ['ldmatrix stmatrix', 'sync aligned m8n8 x1 x2 x4 trans shared shared::cta', loadOrStoreRows],
  ['movmatrix', 'sync aligned m8n8 trans', transpose],
];
