// `console.log`. The kernel formats the whole line itself: printf spells numbers otherwise than JavaScript does, and a
// line from a single call never mixes with another thread's.
import type * as acorn from 'acorn';
import { bitCast, stringLiteral } from './code';
import { operands } from './evaluation';
import type { Frame } from './frame';
import { elementsOf, fieldsOf } from './members';
import { type Node, Unsupported } from './syntax';
import { describe, UNDEFINED } from './types';
import { isNumber, staticValue, toFloat, type Value } from './values';

/** Text, or a value that the kernel formats. */
type Piece = string | Value;

/** No number, bigint or boolean takes more characters. */
const LONGEST_VALUE = 40;
const LONGEST_LINE = 4096;

function bracketed(open: string, items: Piece[][], close: string): Piece[] {
  return [open, ...items.flatMap((item, index) => [index === 0 ? ' ' : ', ', ...item]), items.length ? ' ' : '', close];
}

function piecesOf(frame: Frame, node: Node, value: Value): Piece[] {
  const { type } = value;
  if (type.kind === 'string') return [type.text];
  if (type.kind === 'undefined') return ['undefined'];
  if (type.kind === 'number' && (type.maybeUndefined || type.maybeBoolean)) {
    throw new Unsupported('this value is not always a number; convert it with Number() first');
  }
  if (type.kind === 'number' || type.kind === 'bigint' || type.kind === 'boolean') return [value];
  const fields = [...(fieldsOf(frame, value) ?? [])].map(([name, each]) => [
    `${name}: `,
    ...piecesOf(frame, node, each),
  ]);
  if (type.kind === 'struct' || (type.kind === 'record' && !type.isTuple)) return bracketed('{', fields, '}');
  const elements = elementsOf(frame, node, value)?.map((each) => piecesOf(frame, node, each));
  if (elements !== undefined) return bracketed('[', elements, ']');
  throw new Unsupported(`${describe(type)} cannot be printed; print numbers, such as its elements`);
}

/** A piece as part of the text that `js_print` takes, in C's spelling. */
function textOf(piece: Piece): string {
  if (typeof piece === 'string') return stringLiteral(piece).text.slice(1, -1);
  return isNumber(piece) ? '\\377' : piece.type.kind === 'bigint' ? '\\376' : '\\375';
}

/** A value as `js_print` takes it: as the bits of a bigint. */
function printedValue(value: Value): string {
  if (value.type.kind === 'bigint') return `js_exact(${value.code().text})`;
  return `{${(isNumber(value) ? bitCast(toFloat(value, 'double'), 'uint64_t') : value.code()).text}}`;
}

/** A call of `console.log`. */
export function print(frame: Frame, node: acorn.CallExpression): Value {
  const parts = node.arguments.flatMap((argument, index): (string | Node)[] => {
    const space = index === 0 ? '' : ' ';
    if (argument.type !== 'TemplateLiteral') return [space, argument];
    const { quasis, expressions } = argument;
    return [space, ...quasis.flatMap(({ value }, at) => [value.cooked ?? '', ...expressions.slice(at, at + 1)])];
  });
  const values = operands(
    frame,
    parts.filter((part) => typeof part !== 'string'),
  ).reverse();
  const pieces = parts
    .flatMap((part) => (typeof part === 'string' ? [part] : piecesOf(frame, part, values.pop() as Value)))
    // C would take a NUL for the end of the text.
    .map((piece) => (typeof piece === 'string' ? piece.replaceAll('\0', '\\0') : piece));
  const size = pieces.reduce(
    (sum, piece) => sum + (typeof piece === 'string' ? Buffer.byteLength(piece) : LONGEST_VALUE),
    0,
  );
  if (size > LONGEST_LINE) {
    throw new Unsupported(
      `the line may take ${size} bytes, counting ${LONGEST_VALUE} for a value, and the limit is ${LONGEST_LINE}; print several lines`,
    );
  }
  const printed = pieces.filter((piece) => typeof piece !== 'string').map(printedValue);
  const text = pieces.map(textOf).join('');
  frame.hasEffects = true;
  frame.emit(
    `{ char js_line[${size + 1}]; js_print(js_line, "${text}", (js_bigint[]){${printed.join(', ') || '{}'}}); }`,
  );
  return staticValue(UNDEFINED);
}
