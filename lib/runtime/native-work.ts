// Work that other native code, such as cuBLAS, enqueues on a queue's own stream, and hints to move managed memory.
import * as ol from '../../bindings/constants';
import { cudaStreamOf } from '../../bindings/cuda-direct';
import { refuse, show } from '../core/errors';
import { codeForPointer } from '../core/numbers';
import { checkOptions } from '../core/options';
import type { ElementType } from '../core/elements';
import { checkCallback } from '../liboffload/devices';
import { enqueuePrefetch } from '../liboffload/memory';
import type { QueueRecord } from '../liboffload/queues';
import type { Span } from '../memory/spans';
import { reading, writing } from '../memory/uses';
import { DeviceArray, spanOf } from './device-array';

/** The driver's own handles. */
export interface NativeHandles {
  /** The queue's `CUstream`. */
  readonly stream: bigint;
  /** The `CUcontext` of its device, which is the primary one. */
  readonly context: bigint;
}

/** The arrays that native work uses. It is ordered with all other work on them, and they outlive it. */
export interface NativeOptions {
  readonly reads?: readonly DeviceArray<ElementType>[];
  /** Those that it writes, whether or not it reads them too. */
  readonly writes?: readonly DeviceArray<ElementType>[];
}

function deviceSpanOf(array: unknown, name: string): Span {
  if (array instanceof DeviceArray) return spanOf(array, name);
  throw refuse(codeForPointer(array), `${name} is ${show(array)}; give a DeviceArray`);
}

function spansOf(arrays: unknown, name: string): Span[] {
  if (Array.isArray(arrays)) return Array.from(arrays, (array, index) => deviceSpanOf(array, `${name}[${index}]`));
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(arrays)}; give a list of device arrays`);
}

/** Adds a call of `enqueue`, and what that puts on the stream, to the queue's work. */
export function enqueueNative(
  queue: QueueRecord,
  enqueue: (handles: NativeHandles) => unknown,
  options?: NativeOptions,
): void {
  const { device, stream } = queue;
  checkCallback(enqueue, 'the function');
  const { reads = [], writes = [] } = checkOptions(options, ['reads', 'writes'], 'native');
  const uses = [...spansOf(reads, 'reads').map(reading), ...spansOf(writes, 'writes').map(writing)];
  const { context } = device;
  if (context === null) {
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `native() needs NVIDIA's driver; LLVM has no stream to share on ${device.name}`,
    );
  }
  const issue = (): void =>
    stream.lend(() => {
      context.makeCurrent();
      const result = enqueue({ stream: cudaStreamOf(queue.handle), context: context.handle });
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return;
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        'the function of native() returned a promise; it must enqueue all of its work before it returns',
      );
    });
  queue.submit({ kind: 'device', issue }, uses, () => ({ name: enqueue.name || 'native work', category: 'launch' }));
}

/** Enqueues the move of a managed array to the queue's device or to the host. */
export function prefetchArray(queue: QueueRecord, array: unknown, to: unknown): void {
  const span = deviceSpanOf(array, 'the array');
  if (span.allocation?.kind !== 'managed') {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      "only managed memory can be prefetched; allocate it with { memory: 'managed' }",
    );
  }
  if (to !== 'device' && to !== 'host') {
    throw refuse('OL_ERRC_INVALID_ENUMERATION', `the destination is ${show(to)}; give 'device' or 'host'`);
  }
  const flags = to === 'device' ? ol.OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE : ol.OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST;
  enqueuePrefetch(queue, [span], flags);
}
