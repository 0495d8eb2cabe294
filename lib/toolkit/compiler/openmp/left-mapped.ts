// A function may map an array with `target enter data` and return. If that array were collected, the next one at its
// address would be taken for mapped, and a region would compute on the old one's copy.
import { openmp } from '../../../libomptarget/devices';
import type { Span } from '../../../memory/spans';

/** Keeps the typed arrays that a library's calls have left mapped on its device alive. */
export class LeftMapped {
  /** By address. */
  readonly #arrays = new Map<bigint, ArrayBufferView>();
  #sweepAtSize = 16;

  constructor(private readonly deviceNumber: number) {}

  /** Call it before a call with the call's arrays, and the function that it returns afterwards. */
  watch(spans: readonly Span[]): () => void {
    // Those that something else has mapped are that one's to keep.
    const watched = spans.filter(
      ({ array, address }) => array && (this.#arrays.has(address) || !this.#isPresent(address)),
    );
    return () => {
      for (const { array, address } of watched) {
        if (this.#isPresent(address)) this.#arrays.set(address, array as ArrayBufferView);
        else this.#arrays.delete(address);
      }
      if (this.#arrays.size >= this.#sweepAtSize) this.#sweep();
    };
  }

  #isPresent(address: bigint): boolean {
    const { routines, host } = openmp();
    return this.deviceNumber !== host && routines.omp_target_is_present(address, this.deviceNumber) !== 0;
  }

  /** Lets go of the arrays that were unmapped elsewhere. */
  #sweep(): void {
    for (const address of this.#arrays.keys()) if (!this.#isPresent(address)) this.#arrays.delete(address);
    this.#sweepAtSize = 2 * this.#arrays.size + 16;
  }
}
