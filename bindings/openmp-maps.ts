// libomptarget's mapping table, through the calls that clang emits for `target enter data` and `target exit data`.
// Their `_nowait` forms ignore dependences, so a deferred exit is a task of ours that makes the blocking call.
import { addressOf, once } from './native';
import { loadLibomptarget } from './openmp';

/** The bits of a map type. With none of them, an item is only allocated or released. */
export const MAP_TYPE = { from: 0x2, always: 0x4, delete: 0x8, returnPointer: 0x40, implicit: 0x200 } as const;

type Lists = [bases: bigint, pointers: bigint, sizes: bigint, mapTypes: bigint];

/** The two routines, which are bound by the first call of this. */
export const mapRoutines = once(() => {
  const { library } = loadLibomptarget();
  const bind = (
    name: string,
  ): ((...args: [where: null, device: number, count: number, ...Lists, null, null]) => void) =>
    library.bind(`void ${name}(void *, int64_t, int32_t, void *, void *, void *, void *, void *, void *)`);
  return {
    enter: bind('__tgt_target_data_begin_mapper'),
    exit: bind('__tgt_target_data_end_mapper'),
  };
});

/** The items of one call: an address, a size and a map type for each. Every mistake in them aborts the process. */
export class MapArguments {
  private readonly words: BigUint64Array;
  readonly lists: Lists;

  constructor(readonly count: number) {
    this.words = new BigUint64Array(new ArrayBuffer(4 * 8 * count));
    const [first, step] = [addressOf(this.words), BigInt(8 * count)];
    this.lists = [first, first + step, first + 2n * step, first + 3n * step];
  }

  set(index: number, range: { readonly address: bigint; readonly byteLength: number }, mapType: number): this {
    const { words, count } = this;
    words[index] = words[count + index] = range.address;
    words[2 * count + index] = BigInt(range.byteLength);
    words[3 * count + index] = BigInt(mapType);
    return this;
  }

  /** The device's address of the first item, after `enter` with `MAP_TYPE.returnPointer`. */
  get returnedPointer(): bigint {
    return this.words[0];
  }

  enter(device: number): void {
    const { lists } = this;
    mapRoutines().enter(null, device, this.count, lists[0], lists[1], lists[2], lists[3], null, null);
  }

  exit(device: number): void {
    const { lists } = this;
    mapRoutines().exit(null, device, this.count, lists[0], lists[1], lists[2], lists[3], null, null);
  }
}
