// The members of `thread`, and the way from a name such as `Math` to what it holds.
import type * as acorn from 'acorn';
import { isScalar, SCALARS } from '../core/scalars';
import { atom, call, cast, type Code, integerLiteral, prefix } from './code';
import type { Frame } from './frame';
import { elementType } from './layout';
import { checkCount, globalConstant, isGlobalFunction } from './math';
import { arrayValue, elementOf, load, toElement, writableScalar } from './memory';
import { stringOf, Unsupported } from './syntax';
import { integerType, type NumberType, UINT32_MAX, UNDEFINED } from './types';
import { constant, integerTypeFor, staticValue, toNumber, type Value } from './values';
import { hold } from './variables';

const LARGEST_GROUP = 1024;

const COORDINATES = new Map<string, readonly [cFunction: string, NumberType]>([
  ['thread.globalId', ['js_global_id', integerType(0, UINT32_MAX * LARGEST_GROUP)]],
  ['thread.localId', ['__gpu_thread_id', integerType(0, LARGEST_GROUP - 1)]],
  ['thread.groupId', ['__gpu_block_id', integerType(0, UINT32_MAX)]],
  ['thread.groupSize', ['__gpu_num_threads', integerType(1, LARGEST_GROUP)]],
  ['thread.numGroups', ['__gpu_num_blocks', integerType(1, UINT32_MAX)]],
]);

/** Each atomic's name in C, and how many values follow the array and the index. */
const ATOMICS = new Map<string, readonly [operation: string, valueCount: number]>([
  ['thread.atomicAdd', ['fetch_add', 1]],
  ['thread.atomicSub', ['fetch_sub', 1]],
  ['thread.atomicMin', ['fetch_min', 1]],
  ['thread.atomicMax', ['fetch_max', 1]],
  ['thread.atomicAnd', ['fetch_and', 1]],
  ['thread.atomicOr', ['fetch_or', 1]],
  ['thread.atomicXor', ['fetch_xor', 1]],
  ['thread.atomicExchange', ['exchange', 1]],
  ['thread.atomicCompareExchange', ['compare_exchange', 2]],
  ['thread.atomicLoad', ['load', 0]],
  ['thread.atomicStore', ['store', 1]],
]);

const THREAD_MEMBERS = [...COORDINATES.keys(), 'thread.barrier', 'thread.shared', ...ATOMICS.keys()];

function builtin(path: string): Value {
  return staticValue({ kind: 'builtin', path });
}

export const THREAD = builtin('thread');

/** The value of one of the globals that `resolveScopes` lets through. */
export function globalValue(name: string): Value {
  if (name === 'undefined') return staticValue(UNDEFINED);
  if (name === 'NaN' || name === 'Infinity') return constant(Number(name));
  return builtin(name === '__pow' ? 'Math.pow' : name);
}

export function builtinMember(owner: string, name: string): Value {
  const path = `${owner}.${name}`;
  const coordinates = COORDINATES.get(owner);
  if (coordinates !== undefined) {
    if (!/^[xyz]$/.test(name)) throw new Unsupported(`there is no ${path}; use x, y or z`);
    const [cFunction, type] = coordinates;
    const code = call(`${cFunction}_${name}`, [], cFunction === 'js_global_id' ? 'int64_t' : 'uint32_t');
    return { type, stable: true, code: () => cast(code, integerTypeFor(type)) };
  }
  if (THREAD_MEMBERS.includes(path) || isGlobalFunction(path)) return builtin(path);
  const value = globalConstant(owner, name);
  if (value !== undefined) return value;
  let advice = 'write it as a helper inside the kernel';
  if (path === 'Math.random') advice = 'pass random numbers in an input array, or hash a seed with thread.globalId';
  if (owner === 'thread') advice = `use one of ${THREAD_MEMBERS.join(', ').replaceAll('thread.', '')}`;
  throw new Unsupported(`a kernel has no ${path}; ${advice}`);
}

/** `thread.shared(type, length)`, where `length` is the value of the second argument. */
export function sharedArray(frame: Frame, node: acorn.CallExpression, lengthValue: Value): Value {
  const given = stringOf(node.arguments[0]);
  if (!isScalar(given)) {
    throw new Unsupported(`thread.shared takes a type in quotes; write one of '${Object.keys(SCALARS).join("', '")}'`);
  }
  const length = toNumber(lengthValue).type.constant;
  if (length === undefined) {
    throw new Unsupported(
      'the length of a shared array must be a constant; write a number, or take a local() parameter, whose length each launch gives',
    );
  }
  if (!Number.isInteger(length) || length < 1 || length > 2 ** 24) {
    throw new Unsupported(
      `the length of a shared array is ${length}; give a whole number from 1 that fits shared memory`,
    );
  }
  const { shared, globalNames, typedefs } = frame.translation.pass;
  const element = elementType(given);
  // Each call of a helper reaches the same array, so it is as long as the longest asks.
  const known = shared.get(node);
  const name = known?.name ?? globalNames.unique('shared_array');
  shared.set(node, { name, element, length: Math.max(length, known?.length ?? 0) });
  const data = (): Code => cast(atom(name, 'void *'), typedefs.pointerTo(element, true));
  const type = { kind: 'array', element, access: 'writable', length } as const;
  return { ...arrayValue(type, data, () => integerLiteral(length)), stable: true };
}

function atomic(frame: Frame, node: acorn.CallExpression, path: string, args: Value[], used: boolean): Value {
  const [operation, valueCount] = ATOMICS.get(path) as [string, number];
  checkCount(path, args, 2 + valueCount);
  const place = elementOf(frame, node.arguments[0], args[0], args[1]);
  const type = operation === 'load' ? place.type : writableScalar(place);
  if (typeof type !== 'string' || type === 'bool')
    throw new Unsupported(`${path} works on numbers; give it an array of them`);
  if (type.startsWith('f') && /_(and|or|xor)$/.test(operation)) {
    throw new Unsupported(`${path} works on integers, not on ${type}; give it an array of i32 or u32`);
  }
  const operands = args.slice(2).map((value) => toElement(frame, value, type));
  const code = call(`js_atomic_${operation}_${type}`, [prefix('&', place.code()), ...operands], 'void');
  frame.hasEffects = true;
  if (used && operation !== 'store') return hold(frame, node, 'old', load(frame, { ...place, code: () => code }));
  frame.emit(`${code.text};`);
  return staticValue(UNDEFINED);
}

/** A call of a function of `thread` other than `shared`. */
export function callThread(
  frame: Frame,
  node: acorn.CallExpression,
  path: string,
  args: Value[],
  used: boolean,
): Value {
  if (ATOMICS.has(path)) return atomic(frame, node, path, args, used);
  if (path !== 'thread.barrier') throw new Unsupported(`${path} is not a function; take a member of it`);
  checkCount(path, args, 0);
  frame.hasEffects = true;
  frame.emit('js_barrier();');
  return staticValue(UNDEFINED);
}
