// The arrays that a kernel makes: `thread.shared` for a group, and `thread.array` for one thread.
import { sizeOf, type ValueType } from '../../core/parameters';
import { isScalar, SCALARS } from '../../core/scalars';
import { atom, call, cast, type Code, integerLiteral } from './code';
import type { DeclaredArray, Frame } from './frame';
import { elementType } from './layout';
import { arrayValue } from './memory';
import { type Node, Unsupported } from './syntax';
import { toNumber, type Value } from './values';

/** A driver refuses a shared array that is too large for its device, so this only keeps out the absurd. */
const MOST_SHARED_BYTES = 2 ** 27;
/** The stack of a thread on AMD's GPUs. NVIDIA's have more. */
const MOST_PRIVATE_BYTES = 131_056;

function holdsOnlyNumbers(type: ValueType): boolean {
  if (typeof type === 'string') return true;
  if (type.kind === 'struct') return type.fields.every((field) => holdsOnlyNumbers(field.type));
  return type.kind === 'array' && holdsOnlyNumbers(type.element);
}

function elementIn({ type }: Value, path: string): ValueType {
  if (type.kind === 'string' && isScalar(type.text)) return elementType(type.text);
  if (type.kind === 'type' && holdsOnlyNumbers(type.type)) return type.type;
  throw new Unsupported(
    `${path} takes a type in quotes, or a struct() without pointers; write one of '${Object.keys(SCALARS).join("', '")}'`,
  );
}

function lengthIn(value: Value, element: ValueType, isShared: boolean): number {
  const [kind, mostBytes] = isShared ? ['shared', MOST_SHARED_BYTES] : ['private', MOST_PRIVATE_BYTES];
  const length = toNumber(value).type.constant;
  if (length === undefined) {
    const other = isShared ? 'take a local() parameter, whose length each launch gives' : 'list a constant in uses';
    throw new Unsupported(`the length of a ${kind} array must be a constant; write a number, or ${other}`);
  }
  const longest = Math.floor(mostBytes / sizeOf(element));
  if (Number.isInteger(length) && length >= 1 && length <= longest) return length;
  const limit = isShared ? 'that fits shared memory' : `to ${longest}`;
  throw new Unsupported(`the length of a ${kind} array is ${length}; give a whole number from 1 ${limit}`);
}

/** `thread.shared(type, length)` or `thread.array(type, length)`. */
export function newArray(frame: Frame, node: Node, path: string, [typeValue, lengthValue]: Value[]): Value {
  const { shared, globalNames, typedefs } = frame.translation.pass;
  const isShared = path === 'thread.shared';
  const element = elementIn(typeValue, path);
  const length = lengthIn(lengthValue, element, isShared);
  const cType = typedefs.nameOf(element);
  // Each call of a helper reaches the same shared array, so it is as long as the longest asks.
  const arrays: DeclaredArray[] = isShared ? (shared.get(node) ?? []) : frame.privateArrays;
  let array = isShared ? arrays.find((each) => each.cType === cType) : undefined;
  if (array === undefined) {
    const name = isShared ? globalNames.unique('shared_array') : `private_array_${arrays.length + 1}`;
    arrays.push((array = { name, cType, length }));
  }
  const { name } = array;
  array.length = Math.max(array.length, length);
  if (isShared) shared.set(node, arrays);
  else frame.emit(`__builtin_memset(${name}, 0, sizeof ${name});`);
  const pointer = atom(name, 'void *');
  const data = (): Code =>
    cast(isShared ? call('js_shared', [pointer], 'void *') : pointer, typedefs.pointerTo(element, true));
  const lifetime = isShared ? undefined : frame.lifetime;
  const type = {
    kind: 'array',
    element,
    access: 'writable',
    length,
    lifetime,
    origins: [`${path} ${node.start}`],
  } as const;
  return { ...arrayValue(type, data, () => integerLiteral(length)), stable: true };
}
