// gather and scatter. Their kernels check every index, and that is what rejects one out of range.
import type { ElementType } from '../../core/elements';
import { checkOptions } from '../../core/options';
import { inout, input, output } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { kernel, type TypeScriptKernel } from '../language';
import {
  checkApart,
  checkApartOrSame,
  checkCountable,
  checkSameLength,
  type ElementArray,
  elementType,
  indexOperand,
  type NumericArray,
  numericType,
  ofOneType,
  operand,
  wordOf,
} from './arrays';
import { type AlgorithmOptions, bitsOf, type Call, type OnDevice, run, WHERE } from './call';
import { defineOnce } from './definitions';

/** The types for a kernel that moves elements of one type by indices of another. Scalars of one width share a kernel. */
function typesFor(type: ElementType, indexType: Scalar): 'u32'[] {
  const element = elementType(type, 'the type');
  const moved = typeof element === 'string' ? wordOf(element) : element;
  return [moved, numericType(indexType, 'the type of the indices')] as 'u32'[];
}

/** The kernels that `gather` runs for elements and indices of these types. */
export function gatherKernels(type: ElementType, indexType: Scalar = 'u32'): TypeScriptKernel[] {
  const [moved, index] = typesFor(type, indexType);
  const define = (): TypeScriptKernel =>
    kernel([output(moved), input(moved), input(index)], function gather(thread, destination, source, indices) {
      const position = thread.globalId.x;
      if (position < destination.length) destination[position] = source[indices[position]];
    });
  return [defineOnce(['gather', moved, index], define)];
}

/** Enqueues a gather. */
export function enqueueGather(call: Call, destination: OnDevice, source: OnDevice, indices: OnDevice): void {
  const [gatherer] = gatherKernels(source.type, indices.type as Scalar);
  call.launch(gatherer, [bitsOf(destination), bitsOf(source), indices], { threads: destination.length });
}

/** Sets each `destination[i]` to `source[indices[i]]`. An index out of range rejects. */
export async function gather(
  destination: ElementArray,
  source: ElementArray,
  indices: NumericArray,
  options?: AlgorithmOptions,
): Promise<void> {
  const where = checkOptions(options, WHERE, 'gather');
  const [to, from] = ofOneType(operand(destination, 'the destination'), operand(source, 'the source'));
  const by = indexOperand(indices);
  checkSameLength(to, by);
  checkApart(to, from);
  checkApartOrSame(to, by);
  await run([to, from, by], where, (call) => {
    if (to.length > 0) enqueueGather(call, call.output(to), call.input(from), call.input(by));
  });
}

/** Mixes 32 bits, one to one. */
function scramble(bits: number): number {
  const product = Math.imul(bits ^ (bits >>> 16), 0x9e3779b1);
  return Math.imul(product ^ (product >>> 15), 0x9e3779b1) >>> 0;
}

/**
 * Threads that store to one element would race, so scatter first elects a winner for each index. A hash table holds
 * 1 more than the last position at which the index occurs. It has a slot for each element of the destination, and then
 * nothing collides, or else two slots for each index.
 */
function defineScatter(moved: 'u32', indexType: 'u32'): TypeScriptKernel[] {
  return [
    kernel(
      [inout(moved), input(moved), input(indexType), inout('u32')],
      function scatter(thread, destination, source, indices, winners) {
        const position = thread.globalId.x;
        if (position >= indices.length) return;
        const index = indices[position];
        if (index < 0 || index >= destination.length) {
          // This fails, with the index in its message.
          destination[index] = source[position];
          return;
        }
        const low = Number(index) >>> 0;
        for (let attempt = 0; ; attempt++) {
          const slot = attempt === 0 && low < winners.length ? low : scramble(scramble(low) + attempt) % winners.length;
          const holder = thread.atomicCompareExchange(winners, slot, 0, position + 1);
          if (holder === 0) return;
          if (indices[holder - 1] === index) return void thread.atomicMax(winners, slot, position + 1);
        }
      },
      { uses: () => [scramble] },
    ),
    kernel(
      [inout(moved), input(moved), input(indexType), input('u32')],
      function storeWinners(thread, destination, source, indices, winners) {
        const winner = thread.globalId.x < winners.length ? winners[thread.globalId.x] : 0;
        if (winner > 0) destination[indices[winner - 1]] = source[winner - 1];
      },
    ),
  ];
}

/** The kernels that `scatter` runs for elements and indices of these types. */
export function scatterKernels(type: ElementType, indexType: Scalar = 'u32'): TypeScriptKernel[] {
  const [moved, index] = typesFor(type, indexType);
  return [...defineOnce(['scatter', moved, index], () => defineScatter(moved, index))];
}

/** Sets each `destination[indices[i]]` to `source[i]`. The last of equal indices wins, and one out of range rejects. */
export async function scatter(
  destination: ElementArray,
  source: ElementArray,
  indices: NumericArray,
  options?: AlgorithmOptions,
): Promise<void> {
  const where = checkOptions(options, WHERE, 'scatter');
  const [to, from] = ofOneType(operand(destination, 'the destination'), operand(source, 'the source'));
  const by = indexOperand(indices);
  checkSameLength(from, by);
  checkCountable(by);
  checkApart(to, from, by);
  const [elect, store] = scatterKernels(from.type, by.type);
  await run([to, from, by], where, (call) => {
    if (by.length === 0) return;
    const winners = call.clear(call.scratch('u32', Math.min(to.length, 2 * by.length) || 1));
    const args = [bitsOf(call.inout(to)), bitsOf(call.input(from)), call.input(by), winners];
    call.launch(elect, args, { threads: by.length });
    call.launch(store, args, { threads: winners.length });
  });
}
