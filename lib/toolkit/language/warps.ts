// Exchanging values among the 32 lanes of a warp.
import { call, cast, integerLiteral } from './code';
import type { Frame } from './frame';
import { C_BIGINT } from './layout';
import { type Node, Unsupported } from './syntax';
import { describe, integerType, type Type, UINT32_MAX } from './types';
import { toBoolean, toLowBits, toNumber, type Value } from './values';
import { declare, hold, leavesOf, read, storageOf, temporaryFor, write } from './variables';

/** For each shuffle, the C function that gives the lane to read from. */
export const SHUFFLES = new Map([
  ['thread.shuffle', 'js_lane_at'],
  ['thread.shuffleUp', 'js_lane_below'],
  ['thread.shuffleDown', 'js_lane_above'],
  ['thread.shuffleXor', 'js_lane_xor'],
]);

const SHUFFLE_BY_STORAGE: Partial<Record<string, string>> = {
  _Bool: 'js_shuffle_32',
  int32_t: 'js_shuffle_32',
  uint32_t: 'js_shuffle_32',
  int64_t: 'js_shuffle_64',
  float: 'js_shuffle_float',
  double: 'js_shuffle_double',
  [C_BIGINT]: 'js_shuffle_bigint',
};

/** A lane that has ended or is missing gives any bits at all, and checks are left out on the strength of a type's bounds. */
function keptInBounds(name: string, type: Type): string[] {
  if (type.kind !== 'number' || !type.bounded) return [];
  const limits = [
    ['>=', type.min],
    ['<=', type.max],
  ] as const;
  return limits
    .filter(([, limit]) => Number.isSafeInteger(limit))
    .map(([operator, limit]) => [operator, integerLiteral(limit).text])
    .map(([operator, limit]) => `if (!(${name} ${operator} ${limit})) ${name} = ${limit};`);
}

/** One of `SHUFFLES`. The value passes through a variable, whose type then covers what any lane may send. */
export function shuffle(frame: Frame, node: Node, path: string, [value, operand]: Value[]): Value {
  const code = call(SHUFFLES.get(path) as string, [toLowBits(toNumber(operand))], 'int32_t');
  const lane = hold(frame, node, 'lane', { type: integerType(0, 31), code: () => code }).code();
  const variable = temporaryFor(frame, node, 'shuffled');
  declare(frame, variable);
  write(frame, variable, value);
  for (const { name, type, exact } of leavesOf(variable)) {
    const cFunction = SHUFFLE_BY_STORAGE[storageOf(frame, type as Type, exact)];
    if (cFunction === undefined) {
      throw new Unsupported(`${describe(type as Type)} cannot be shuffled; shuffle numbers, or a record of them`);
    }
    frame.emit(`${name} = ${cFunction}(${name}, ${lane.text});`, keptInBounds(name, type as Type));
  }
  frame.hasEffects = frame.translation.pass.synchronizes = true;
  return read(frame, variable);
}

/** `thread.ballot(condition)`. */
export function ballot(frame: Frame, node: Node, _: string, [condition]: Value[]): Value {
  frame.hasEffects = frame.translation.pass.synchronizes = true;
  const code = call('js_ballot', [cast(toBoolean(condition), '_Bool')], 'uint32_t');
  return hold(frame, node, 'ballot', { type: integerType(0, UINT32_MAX), code: () => code });
}
