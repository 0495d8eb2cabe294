// The members of `thread`, and the way from a name such as `Math` to what it holds.
import type * as acorn from 'acorn';
import { isHalf } from '../../core/halves';
import { newArray } from './allocations';
import { floatCall, floating } from './arithmetic';
import { bitCast, call, cast, prefix } from './code';
import { checkHere, type Frame } from './frame';
import { LARGEST_GROUP } from './layout';
import { checkCount, globalConstant, isGlobalFunction } from './math';
import { checkWritable, elementOf, load, noteChangeOf, toElement } from './memory';
import { Unsupported } from './syntax';
import { floatingType, integerType, type NumberType, UINT32_MAX, UNDEFINED } from './types';
import { builtinValue, constant, integerTypeFor, staticValue, toNumber, type Value } from './values';
import { hold } from './variables';
import { ballot, shuffle, SHUFFLES } from './warps';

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

type ThreadFunction = (frame: Frame, node: acorn.CallExpression, path: string, args: Value[], used: boolean) => Value;

/** Each function of `thread`, and how many arguments it takes. */
const FUNCTIONS = new Map<string, readonly [count: number, ThreadFunction]>([
  ['thread.barrier', [0, barrier]],
  ['thread.shared', [2, newArray]],
  ['thread.array', [2, newArray]],
  ...[...ATOMICS].map(([path, [, valueCount]]) => [path, [2 + valueCount, atomic]] as const),
  ...[...SHUFFLES.keys()].map((path) => [path, [2, shuffle]] as const),
  ['thread.ballot', [1, ballot]],
  ['thread.fma', [3, fusedMultiplyAdd]],
  ['thread.floatBits', [1, reinterpret]],
  ['thread.bitsFloat', [1, reinterpret]],
]);

const THREAD_MEMBERS = [...COORDINATES.keys(), 'thread.laneId', ...FUNCTIONS.keys()];

/** The value of one of the globals that `resolveScopes` lets through. */
export function globalValue(name: string): Value {
  if (name === 'undefined') return staticValue(UNDEFINED);
  if (name === 'NaN' || name === 'Infinity') return constant(Number(name));
  return builtinValue(name === '__pow' ? 'Math.pow' : name);
}

/** `owner.name`, where the owner is a path such as `thread` or `Math`. */
export function builtinMember(frame: Frame, owner: string, name: string): Value {
  const path = `${owner}.${name}`;
  if (/^thread\.\w+Id$/.test(path)) frame.translation.pass.readsPosition = true;
  if (path === 'thread.laneId')
    return { type: integerType(0, 31), stable: true, code: () => call('js_lane', [], 'int32_t') };
  const coordinates = COORDINATES.get(owner);
  if (coordinates !== undefined) {
    if (!/^[xyz]$/.test(name)) throw new Unsupported(`there is no ${path}; use x, y or z`);
    const declared = frame.translation.groupSize?.['xyz'.indexOf(name)];
    if (declared !== undefined && owner === 'thread.groupSize') return constant(declared);
    const [cFunction, usual] = coordinates;
    // No GPU has more than 2^32 threads along y or z.
    const most =
      owner === 'thread.localId' && declared !== undefined ? declared - 1 : name === 'x' ? Infinity : UINT32_MAX;
    const type = { ...usual, max: Math.min(usual.max, most) };
    const code = call(`${cFunction}_${name}`, [], cFunction === 'js_global_id' ? 'int64_t' : 'uint32_t');
    return { type, stable: true, code: () => cast(code, integerTypeFor(type)) };
  }
  if (THREAD_MEMBERS.includes(path) || path === 'console.log' || isGlobalFunction(path)) return builtinValue(path);
  const value = globalConstant(owner, name);
  if (value !== undefined) return value;
  let advice = owner === 'console' ? 'use console.log' : 'write it as a helper';
  if (path === 'Math.random')
    advice = "pass random numbers in an input array, or call random() of 'llvm-offload/algorithms'";
  if (owner === 'thread') advice = `use one of ${THREAD_MEMBERS.join(', ').replaceAll('thread.', '')}`;
  throw new Unsupported(`a kernel has no ${path}; ${advice}`);
}

function atomic(frame: Frame, node: acorn.CallExpression, path: string, args: Value[], used: boolean): Value {
  const [operation] = ATOMICS.get(path) as [string, number];
  const place = elementOf(frame, node.arguments[0], args[0], args[1]);
  if (operation !== 'load') checkWritable(place);
  // A GPU faults on an atomic in a thread's own memory.
  if (place.lifetime) throw new Unsupported(`${path} does not work on a private array; use plain reads and writes`);
  const { type } = place;
  if (isHalf(type)) throw new Unsupported(`${path} does not work on halves; gather the result in an array of f32`);
  if (typeof type !== 'string' || type === 'bool')
    throw new Unsupported(`${path} works on numbers; give it an array of them`);
  if (type.startsWith('f') && /_(and|or|xor)$/.test(operation)) {
    throw new Unsupported(`${path} works on integers, not on ${type}; give it an array of i32 or u32`);
  }
  const operands = args.slice(2).map((value) => toElement(frame, value, type));
  const code = call(`js_atomic_${operation}_${type}`, [prefix('&', place.code()), ...operands], 'void');
  if (place.clamps !== undefined && operation !== 'load') {
    const check = checkHere(frame.translation, 'atomics do not work on a Uint8ClampedArray; pass a Uint8Array');
    frame.emit(`if (${place.clamps().text}) js_fail(${check.text}, 0, 0);`);
  }
  frame.hasEffects = true;
  if (operation !== 'load') noteChangeOf(frame, place);
  if (used && operation !== 'store') return hold(frame, node, 'old', load(frame, { ...place, code: () => code }));
  frame.emit(`${code.text};`);
  return staticValue(UNDEFINED);
}

function barrier(frame: Frame): Value {
  frame.hasEffects = frame.translation.pass.synchronizes = true;
  frame.emit('js_barrier();');
  return staticValue(UNDEFINED);
}

function fusedMultiplyAdd(frame: Frame, _: acorn.CallExpression, __: string, args: Value[]): Value {
  const operands = args.map(toNumber);
  return floating(frame.translation, operands, (type) => floatCall('__builtin_fma', operands, type));
}

/** `thread.floatBits` or `thread.bitsFloat`. The argument is first converted as a store would convert it. */
function reinterpret(frame: Frame, _: acorn.CallExpression, path: string, [value]: Value[]): Value {
  const toBits = path === 'thread.floatBits';
  const code = bitCast(toElement(frame, value, toBits ? 'f32' : 'u32'), toBits ? 'uint32_t' : 'float');
  return { type: toBits ? integerType(0, UINT32_MAX) : floatingType('f32'), code: () => code };
}

/** A call of one of the functions of `thread`. */
export const callThread: ThreadFunction = (frame, node, path, args, used) => {
  const entry = FUNCTIONS.get(path);
  if (entry === undefined) throw new Unsupported(`${path} is not a function; take a member of it`);
  checkCount(path, args, entry[0]);
  return entry[1](frame, node, path, args, used);
};
