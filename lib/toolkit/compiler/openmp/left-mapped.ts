// A function may map an array, or a section of one, with `target enter data` and return. If that array were collected,
// the next one at its address would be taken for mapped, and a region would compute on the old one's copy.
import { openmp } from '../../../libomptarget/devices';
import type { Span } from '../../../memory/spans';

/** The start of a section that a call has mapped. */
export interface Section {
  readonly address: bigint;
  readonly device: number;
}

function isPresent({ address, device }: Section): boolean {
  const { routines, host } = openmp();
  return device !== host && routines.omp_target_is_present(address, device) !== 0;
}

/** Keeps the typed arrays that a library's calls have left mapped alive. */
export class LeftMapped {
  /** The sections of each buffer that may still be mapped, by their device and address. */
  readonly #buffers = new Map<ArrayBufferLike, Map<string, Section>>();
  #sweepAtSize = 16;

  /** The starts of the arrays that are not mapped yet. A mapper or an association may map them without a note in C. */
  absentStarts(spans: readonly Span[], device: number): Section[] {
    return spans.flatMap(({ array, address }) => (array && !isPresent({ address, device }) ? { address, device } : []));
  }

  /** Call it after a call, with that call's arrays and the sections that it may have mapped. */
  update(spans: readonly Span[], mapped: readonly Section[]): void {
    for (const { array, address, byteLength } of spans) {
      if (array === null) continue;
      const sections = this.#buffers.get(array.buffer) ?? new Map<string, Section>();
      for (const section of mapped) {
        const isInside = section.address >= address && section.address < address + BigInt(byteLength);
        if (isInside) sections.set(`${section.device} ${section.address}`, section);
      }
      this.#keepIfMapped(array.buffer, sections);
    }
    if (this.#buffers.size < this.#sweepAtSize) return;
    // Other code may have unmapped some.
    for (const [buffer, sections] of this.#buffers) this.#keepIfMapped(buffer, sections);
    this.#sweepAtSize = 2 * this.#buffers.size + 16;
  }

  #keepIfMapped(buffer: ArrayBufferLike, sections: Map<string, Section>): void {
    for (const [key, section] of sections) {
      if (isPresent(section)) break;
      sections.delete(key);
    }
    if (sections.size > 0) this.#buffers.set(buffer, sections);
    else this.#buffers.delete(buffer);
  }
}
