// OpenMP's copies and fills under their C names.
import { types } from 'node:util';
import { refuse, show } from '../../core/errors';
import { checkSize, isNull, type SizeT } from '../../core/numbers';
import { resolveRegistered } from '../../memory/registered';
import { type Memory, OPENMP_CODES, sliceSpan, type Span, spanAt } from '../../memory/spans';
import type { Dependence } from '../../libomptarget/dependences';
import { checkDepobjs, type Depobj } from '../../libomptarget/depobj';
import { checkDeviceNumber, checkDeviceOf, openmp } from '../../libomptarget/devices';
import { submitJob, transferJob } from '../../libomptarget/tasks';
import { Fill, LinearCopy, RectangleCopy, type Transfer } from '../../libomptarget/transfers';
import { packRectangle } from '../../runtime/packed-rectangle';

/** A `const size_t *`. Its first `numDims` items count. */
export type SizeList = ArrayLike<SizeT> | null;

/** An `omp_depend_t *`: depobjs, or their handles. */
export type DepobjList = ArrayLike<Depobj | bigint> | null;

const MOST_INT = 2 ** 31 - 1;

function checkList(list: unknown, name: string, count: number, countName: string): ArrayLike<unknown> {
  if (!Array.isArray(list) && !types.isTypedArray(list)) {
    throw refuse('OFFLOAD_FAIL', `${name} is ${show(list)}, but ${countName} is ${count}; give an array`);
  }
  if (list.length >= count) return list as ArrayLike<unknown>;
  throw refuse('OFFLOAD_FAIL', `${countName} is ${count}, but ${name} has ${list.length} items`);
}

function checkDepobjList(depobjCount: unknown, depobjList: unknown): Dependence[] {
  const count = checkSize(depobjCount, 'depobjCount', 'OFFLOAD_FAIL', MOST_INT);
  if (count === 0) return [];
  return checkDepobjs(checkList(depobjList, 'depobjList', count, 'depobjCount'), count, 'depobjList');
}

function memoryAt(memory: unknown, name: string): Span {
  return spanAt(resolveRegistered(memory), name, OPENMP_CODES);
}

function rangeAt(memory: unknown, name: string, offset: unknown, byteLength: number): Span {
  const span = memoryAt(memory, name);
  return sliceSpan(span, checkSize(offset, `${name}Offset`, 'OFFLOAD_FAIL'), byteLength, name, OPENMP_CODES);
}

function linearCopy(...[dst, src, length, dstOffset, srcOffset, dstDevice, srcDevice]: unknown[]): Transfer {
  const byteLength = checkSize(length, 'length', 'OFFLOAD_FAIL');
  const destination = rangeAt(dst, 'dst', dstOffset, byteLength);
  const source = rangeAt(src, 'src', srcOffset, byteLength);
  const to = checkDeviceOf(destination, 'dst', dstDevice, 'dstDevice');
  return new LinearCopy(destination, to, source, checkDeviceOf(source, 'src', srcDevice, 'srcDevice'));
}

/** The parameters that both rectangular routines begin with. */
type RectangleParameters = [
  dst: Memory | null,
  src: Memory | null,
  elementSize: SizeT,
  numDims: number,
  volume: SizeList,
  dstOffsets: SizeList,
  srcOffsets: SizeList,
  dstDimensions: SizeList,
  srcDimensions: SizeList,
  dstDevice: number,
  srcDevice: number,
];

const LIST_NAMES = ['volume', 'dstOffsets', 'srcOffsets', 'dstDimensions', 'srcDimensions'];

/** Gives the checked copy to `start` and returns 0, unless two null pointers make the call a query. */
function copyRectangle(args: readonly unknown[], start: (copy: Transfer) => void): number {
  const [dst, src, elementSize, numDims, ...rest] = args;
  const [dstDevice, srcDevice] = rest.slice(LIST_NAMES.length);
  if (isNull(dst) && isNull(src)) return mostDimensions(dstDevice, srcDevice);
  const [destination, source] = [memoryAt(dst, 'dst'), memoryAt(src, 'src')];
  const to = checkDeviceOf(destination, 'dst', dstDevice, 'dstDevice');
  const from = checkDeviceOf(source, 'src', srcDevice, 'srcDevice');
  const size = checkSize(elementSize, 'elementSize', 'OFFLOAD_FAIL');
  const rank = checkSize(numDims, 'numDims', 'OFFLOAD_FAIL', MOST_INT);
  if (size === 0 || rank === 0) {
    throw refuse('OFFLOAD_FAIL', `${size === 0 ? 'elementSize' : 'numDims'} is 0; it must be 1 or more`);
  }
  const rect: Record<string, unknown> = {};
  for (const [index, name] of LIST_NAMES.entries()) {
    rect[name] = Array.prototype.slice.call(checkList(rest[index], name, rank, 'numDims'), 0, rank);
  }
  start(new RectangleCopy([destination, to], [source, from], rect, size, packRectangle));
  return 0;
}

function mostDimensions(dstDevice: unknown, srcDevice: unknown): number {
  const [to, from] = [checkDeviceNumber(dstDevice, 'dstDevice'), checkDeviceNumber(srcDevice, 'srcDevice')];
  return openmp().routines.omp_target_memcpy_rect(null, null, 0, 0, null, null, null, null, null, to, from);
}

function fill(ptr: unknown, value: unknown, count: unknown, deviceNum: unknown): Transfer {
  const destination = rangeAt(ptr, 'ptr', 0, checkSize(count, 'count', 'OFFLOAD_FAIL'));
  return new Fill(destination, checkDeviceOf(destination, 'ptr', deviceNum, 'deviceNum'), value);
}

/** Copies `length` bytes and returns 0. It blocks, and waits for no pending copy or task. */
export function omp_target_memcpy(
  dst: Memory | null,
  src: Memory | null,
  length: SizeT,
  dstOffset: SizeT,
  srcOffset: SizeT,
  dstDevice: number,
  srcDevice: number,
): number {
  linearCopy(dst, src, length, dstOffset, srcOffset, dstDevice, srcDevice).runTraced();
  return 0;
}

/** Submits a copy of `length` bytes and returns 0. `taskwait` waits for it. */
export function omp_target_memcpy_async(
  dst: Memory | null,
  src: Memory | null,
  length: SizeT,
  dstOffset: SizeT,
  srcOffset: SizeT,
  dstDevice: number,
  srcDevice: number,
  depobjCount: number,
  depobjList: DepobjList,
): number {
  const copy = linearCopy(dst, src, length, dstOffset, srcOffset, dstDevice, srcDevice);
  submitJob(transferJob(copy), checkDepobjList(depobjCount, depobjList));
  return 0;
}

/** Copies a rectangle, blocking, and returns 0. With both pointers null it returns the most dimensions supported. */
export function omp_target_memcpy_rect(...args: RectangleParameters): number {
  return copyRectangle(args, (copy) => copy.runTraced());
}

/**
 * Submits the copy of a rectangle and returns 0; the five lists may change at once. With both pointers null it returns
 * the most dimensions supported.
 */
export function omp_target_memcpy_rect_async(
  ...args: [...RectangleParameters, depobjCount: number, depobjList: DepobjList]
): number {
  return copyRectangle(args, (copy) => submitJob(transferJob(copy), checkDepobjList(args[11], args[12])));
}

/** Sets `count` bytes to `value`, blocking, and returns `ptr`. */
export function omp_target_memset<P extends Memory | null>(ptr: P, value: number, count: SizeT, deviceNum: number): P {
  fill(ptr, value, count, deviceNum).runTraced();
  return ptr;
}

/** Submits the setting of `count` bytes to `value`, and returns `ptr`. */
export function omp_target_memset_async<P extends Memory | null>(
  ptr: P,
  value: number,
  count: SizeT,
  deviceNum: number,
  depobjCount: number,
  depobjList: DepobjList,
): P {
  submitJob(transferJob(fill(ptr, value, count, deviceNum)), checkDepobjList(depobjCount, depobjList));
  return ptr;
}
