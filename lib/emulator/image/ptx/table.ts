// The table of all instructions that the emulator runs, but for those of control flow, which body.ts has.
import type { Builder, Value } from './builder';
import { COPYING_INSTRUCTIONS } from './copies';
import { CONVERSION, FLOAT_INSTRUCTIONS } from './floats';
import type { Instruction, Row } from './instruction';
import { INTEGER_INSTRUCTIONS } from './integers';
import { MATRIX_INSTRUCTIONS } from './matrices';
import { MEMORY_INSTRUCTIONS } from './memory';
import { COMPARISON, MOVING_INSTRUCTIONS } from './moves';
import { Malformed, Unsupported } from './syntax';
import { THREAD_INSTRUCTIONS } from './threads';

const anyOf = (words: string): RegExp => new RegExp(`^(${words.trim().split(/\s+/).join('|')})$`);

/** The rest of the ISA's instructions and modifiers. Any other word is a mistake in the text. */
const OTHER_INSTRUCTIONS = anyOf(`
  tex tld4 txq istypep suld sust sured suq wgmma tcgen05 mapa getctarank clusterlaunchcontrol multimem tensormap
  vadd vsub vabsdiff vmin vmax vshl vshr vmad vset`);
const OTHER_MODIFIERS = anyOf(`
  \\w+::.* cluster async bulk tensor tensormap reduce sp block_scale b1 b1024 [su]2 u?e\\dm\\d.* s2f6x2 b\\dx16.*
  m\\d+n\\d+ rs oob unified NaN abs and or`);

interface Entry {
  readonly modifiers: RegExp;
  readonly translate: Row[2];
  /** Whether it works on each half of a pair in turn. */
  readonly isArithmetic: boolean;
}

function byName(arithmetic: Row[]): Map<string, Entry> {
  const others = [
    MOVING_INSTRUCTIONS,
    MEMORY_INSTRUCTIONS,
    COPYING_INSTRUCTIONS,
    THREAD_INSTRUCTIONS,
    MATRIX_INSTRUCTIONS,
  ];
  const entries = (rows: Row[], isArithmetic: boolean): [string, Entry][] =>
    rows.flatMap(([names, modifiers, translate]) =>
      names.split(' ').map((name): [string, Entry] => [name, { modifiers: anyOf(modifiers), translate, isArithmetic }]),
    );
  return new Map([...entries([...arithmetic, CONVERSION, COMPARISON], true), ...entries(others.flat(), false)]);
}

const [FOR_FLOATS, FOR_INTEGERS] = [FLOAT_INSTRUCTIONS, INTEGER_INSTRUCTIONS].map(byName);

function entryFor(op: Instruction): Entry {
  if (OTHER_INSTRUCTIONS.test(op.name)) throw new Unsupported();
  const isKnown = FOR_FLOATS.has(op.name) || FOR_INTEGERS.has(op.name);
  if (!isKnown) throw new Malformed('PTX has no such instruction');
  const entry = (op.types.at(-1)?.isFloat ? FOR_FLOATS : FOR_INTEGERS).get(op.name);
  const foreign = op.modifiers.filter((modifier) => modifier === '' || !entry?.modifiers.test(modifier));
  if (foreign.some((modifier) => OTHER_MODIFIERS.test(modifier))) throw new Unsupported();
  if (entry === undefined) throw new Malformed(`${op.name} cannot take that type`);
  if (foreign.length > 0) throw new Malformed(`${op.name} has no modifier .${foreign[0].slice(0, 40)}`);
  // Such as fma.f32.bf16, whose operands have two types.
  if (FLOAT_INSTRUCTIONS.some((row) => row[2] === entry.translate) && op.types.length > 1) throw new Unsupported();
  return entry;
}

/** Adds the IR for an instruction. */
export function translateInstruction(op: Instruction, builder: Builder): void {
  const { translate, isArithmetic } = entryFor(op);
  const halves = isArithmetic && op.types.some(({ element }) => element) ? [0, 1] : [0];
  const results = halves.flatMap((half): Value[] => {
    op.half = half;
    const result = translate(op, builder);
    return result ? [op.encoded(result)] : [];
  });
  if (results.length > 0) op.write(0, results.length > 1 ? builder.pack(results, op.types[0].bits / 2) : results[0]);
}
