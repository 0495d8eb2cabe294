// PTX's instructions that compare, choose or move values of any type.
import { type Builder, constant, type Value } from './builder';
import type { Instruction, Row } from './instruction';
import { Malformed } from './syntax';
import { PREDICATE, ptxType } from './types';

const UNSIGNED_COMPARISONS: Record<string, string | undefined> = { lo: 'ult', ls: 'ule', hi: 'ugt', hs: 'uge' };
const INTEGER_COMPARISONS = 'eq ne lt le gt ge lo ls hi hs';
const FLOAT_COMPARISONS = 'eq ne lt le gt ge equ neu ltu leu gtu geu num nan';

function comparisonOf(op: Instruction): string {
  const { isFloat, isSigned } = op.type;
  const name = op.choice(isFloat ? FLOAT_COMPARISONS : INTEGER_COMPARISONS);
  if (!isFloat) return `icmp ${UNSIGNED_COMPARISONS[name] ?? name.replace(/^[lg]/, isSigned ? 's$&' : 'u$&')}`;
  return `fcmp ${{ num: 'ord', nan: 'uno' }[name] ?? (name.length === 3 ? `u${name.slice(0, 2)}` : `o${name}`)}`;
}

/**
 * `set` writes the outcome as all ones, or as 1.0. `setp` writes it to a predicate, and to one after a `|` its
 * opposite, or the outcome for the upper halves of pairs.
 */
function compare(op: Instruction, b: Builder): Value | void {
  const outcome = b.compare(comparisonOf(op), op.read(1), op.read(2));
  const operator = op.oneOf('and or xor');
  const combined = (value: Value): Value => (operator ? b.apply(operator, value, op.read(3, PREDICATE)) : value);
  if (op.name === 'set') return b.cast(op.types[0].isFloat ? 'uitofp' : 'sext', combined(outcome), op.types[0].ir);
  const registers = op.operand(0).split('|', 2);
  if (op.type.element) return op.write(registers[op.half] ?? '_', combined(outcome), false);
  const outcomes = registers.map((_, index) => combined(index === 0 ? outcome : b.apply('xor', outcome, 1)));
  registers.forEach((register, index) => op.write(register, outcomes[index], false));
}

/** With a vector on one side, `mov` packs or unpacks its elements, from the lowest bits. */
function move(op: Instruction, b: Builder): Value | void {
  const [destinations, sources] = [op.elements(0), op.elements(1)];
  if (destinations.length === sources.length) {
    return sources.map((source) => op.bits(source)).forEach((bits, index) => op.write(destinations[index], bits));
  }
  const bits = op.type.bits / (destinations.length * sources.length);
  if (!Number.isInteger(bits / 8) || Math.min(destinations.length, sources.length) > 1) {
    throw new Malformed('its vector does not fit its type');
  }
  if (sources.length > 1)
    return b.pack(
      sources.map((source) => op.bits(source, ptxType(`b${bits}`))),
      bits,
    );
  const whole = op.bits(1);
  destinations.forEach((destination, index) => op.write(destination, b.part(whole, index, bits)));
}

function selectBySign(op: Instruction, b: Builder): Value {
  const isFirst = b.compare(op.type.isFloat ? 'fcmp oge' : 'icmp sge', op.read(3), constant(op.type.ir, 0));
  return b.select(isFirst, op.bits(1, op.types[0]), op.bits(2, op.types[0]));
}

/** The row for comparisons. */
export const COMPARISON: Row = ['setp set', `${INTEGER_COMPARISONS} ${FLOAT_COMPARISONS} and or xor ftz`, compare];

/** The rows for instructions that only pass bits on. */
export const MOVING_INSTRUCTIONS: Row[] = [
  ['mov', 'v2 v4', move],
  ['selp', '', (op, b) => b.select(op.read(3, PREDICATE), op.bits(1), op.bits(2))],
  ['slct', 'ftz', selectBySign],
];
