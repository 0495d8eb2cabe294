// Keeps an ArrayBuffer's memory alive while a helper thread may touch it. A reference to the buffer is not enough:
// transferring it gives the memory to a new owner, which may drop it. V8 counts the references to that memory (its
// "backing store") with a std::shared_ptr, and only its C++ interface can take one.
import { types } from 'node:util';
import { runInThisContext } from 'node:vm';
import { addressOf, koffi, loadedLibrary, once, type Pointer, processLibrary } from './native';
import { CallList, functionAddress } from './openmp-calls';
import { oncePerThread } from './openmp-shared';

const GET_BACKING_STORE = '_ZN2v811ArrayBuffer15GetBackingStoreEv';
/** V8 has this function, which takes a std::shared_ptr, only if it was built with libstdc++. */
const PROOF_OF_LIBSTDCXX = '_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE';
/** libstdc++ exports no destructor of std::shared_ptr, but it does export that of a class which holds nothing else. */
const DESTROY_SHARED_POINTER = '_ZNSt10filesystem7__cxx1128recursive_directory_iteratorD1Ev';

const environment = (): bigint => koffi().node.env as unknown as bigint;

/** A Node-API reference to an object, or 0. koffi passes no objects, so it is fetched from the global object. */
function referTo(value: object): bigint {
  const index = 2 ** 29;
  const result = new BigUint64Array(new ArrayBuffer(8));
  const calls = new CallList([
    [functionAddress('napi_get_global'), environment()],
    [functionAddress('napi_get_element'), environment(), 0n, BigInt(index)],
    [functionAddress('napi_create_reference'), environment(), 0n, 1n, addressOf(result)],
  ]);
  calls.setArgument(0, 1, calls.argumentAddress(1, 1));
  calls.setArgument(1, 3, calls.argumentAddress(2, 1));
  const global = runInThisContext('globalThis') as Record<number, object>;
  global[index] = value;
  calls.run();
  delete global[index];
  return result[0];
}

/** An array through which a buffer is passed to V8, and a buffer to use in its place if that fails. */
const passing = oncePerThread('buffers', () => {
  const slot = runInThisContext('[new ArrayBuffer(1)]') as [ArrayBuffer | null];
  return { slot, slotReference: referTo(slot), spareReference: referTo(slot[0] as ArrayBuffer) };
});

/** Takes and drops references to backing stores. Null where the engine's calling convention is not known here. */
export const backingStores = once(() => {
  const libstdcxx = loadedLibrary('libstdc++.so.6');
  const isKnown = process.arch === 'x64' && processLibrary().symbol(PROOF_OF_LIBSTDCXX) !== null;
  if (!isKnown || !libstdcxx?.symbol(DESTROY_SHARED_POINTER)) return null;
  const { slot, slotReference, spareReference } = passing();
  if (slotReference === 0n || spareReference === 0n) return null;

  // These calls run on koffi's own stack, so none of them may allocate on V8's heap and start a collection there.
  const pointer = new BigUint64Array(new ArrayBuffer(16));
  const calls = new CallList([
    [functionAddress('napi_get_reference_value'), environment(), spareReference],
    [functionAddress('napi_get_reference_value'), environment(), slotReference],
    // This one does nothing in a Worker that is being terminated.
    [functionAddress('napi_get_element'), environment(), 0n, 0n],
    [functionAddress(GET_BACKING_STORE), addressOf(pointer)],
  ]);
  calls.setArgument(0, 2, calls.argumentAddress(3, 1));
  calls.setArgument(1, 2, calls.argumentAddress(2, 1));
  calls.setArgument(2, 3, calls.argumentAddress(3, 1));
  const destroy = libstdcxx.bind<(pointer: Pointer) => void>(`void ${DESTROY_SHARED_POINTER}(void *)`);
  const pointerAddress = addressOf(pointer);
  return {
    /** Returns the shared pointer's control block, which is all that dropping it needs. */
    take(buffer: ArrayBuffer): bigint {
      slot[0] = buffer;
      calls.run();
      slot[0] = null;
      return pointer[1];
    },
    drop(controlBlock: bigint): void {
      pointer[1] = controlBlock;
      destroy(pointerAddress);
    },
  };
});

/** The buffers that native work uses. Each one's memory stays where it is, even if the buffer is transferred. */
export class BuffersInUse {
  private readonly uses = new Map<ArrayBufferLike, { count: number; controlBlock: bigint | null }>();

  /** Notes one more use of a buffer that is not detached. */
  add(buffer: ArrayBufferLike): void {
    const use = this.uses.get(buffer);
    if (use !== undefined) return void use.count++;
    // Shared memory cannot be transferred.
    const controlBlock = types.isArrayBuffer(buffer) ? (backingStores()?.take(buffer) ?? null) : null;
    this.uses.set(buffer, { count: 1, controlBlock });
  }

  /** Ends one use. */
  remove(buffer: ArrayBufferLike): void {
    const use = this.uses.get(buffer);
    if (use === undefined || --use.count > 0) return;
    this.uses.delete(buffer);
    if (use.controlBlock !== null) backingStores()?.drop(use.controlBlock);
  }
}
