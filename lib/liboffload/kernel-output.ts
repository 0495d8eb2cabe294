// The host's half of printf in kernels. The kernel's half, and the ring's layout, are in llvm-offload/print.h.
import { libc } from '../../bindings/libc';

/** Places in the words before the ring's own. */
const [READ_BYTES, DROPPED_CALLS, HEADER_WORDS] = [2, 3, 4];
const LONGEST_CONVERSION = 1 << 16;

/** The size of a `struct __offload_ring`. */
export function outputBytes(isAmd: boolean): number {
  return 4 * HEADER_WORDS + ((isAmd ? 1 : 8) << 20);
}

/** Flags, width and precision; length modifiers; and a letter. The kernel reads a format in exactly this way. */
const CONVERSION = /%([-+ #\d.*]*)([hlzjt]*)([^]?)/g;

/** Formats one call. Texts are Latin-1 throughout, which keeps each byte as it is. */
function formatRecord(record: Buffer, scratch: Buffer): string {
  let offset = 0;
  // A record ends early if another thread lengthened a string while it was copied. What is missing reads as zeros.
  const take = (length: number): Buffer => Buffer.concat([record.subarray(offset, (offset += length))], length);
  const takeText = (): Buffer =>
    record.includes(0, offset) ? take(record.indexOf(0, offset) + 1 - offset) : Buffer.of(0);
  const convert = (whole: string, options: string, modifiers: string, letter: string): string => {
    // A negative precision counts as none.
    const given = options.replaceAll('*', () => String(take(8).readInt32LE())).replace(/\.-\d+/, '');
    const print = (length: string, type: string, value: Buffer | bigint | number): string => {
      const written = libc().snprintf(scratch, scratch.length, `%${given}${length}${letter}`, type, value);
      return scratch.toString('latin1', 0, Math.min(written, scratch.length - 1));
    };
    if (letter === 's') return print('', 'const void *', takeText());
    if (/[aAeEfFgG]/.test(letter)) return print('', 'double', take(8).readDoubleLE());
    if (/[pc]/.test(letter)) return print('', 'int64_t', take(8).readBigInt64LE());
    if (/[diouxX]/.test(letter))
      return print(/[^h]$/.test(modifiers) ? 'll' : modifiers.slice(-2), 'int64_t', take(8).readBigInt64LE());
    return letter === '%' ? '%' : whole;
  };
  return takeText().toString('latin1').slice(0, -1).replace(CONVERSION, convert);
}

/** Reads the ring that one program's kernels print into, while they may still be writing to it. */
export class KernelOutput {
  private readonly header: Uint32Array;
  private readonly words: Uint32Array;
  private droppedCalls = 0;

  constructor(memory: ArrayBuffer) {
    this.header = new Uint32Array(memory, 0, HEADER_WORDS);
    this.words = new Uint32Array(memory, 4 * HEADER_WORDS);
  }

  /** Writes each whole record to the standard output. */
  flush(): void {
    let record = this.takeRecord();
    if (record === null) return;
    const [texts, scratch] = [[] as string[], Buffer.allocUnsafe(LONGEST_CONVERSION)];
    // Once round the ring covers every launch that has ended, however fast a running one goes on printing.
    for (let byteCount = 0; record !== null; record = byteCount < this.words.byteLength ? this.takeRecord() : null) {
      texts.push(formatRecord(record, scratch));
      byteCount += record.length;
    }
    process.stdout.write(texts.join(''), 'latin1');
    const dropped = (this.header[DROPPED_CALLS] - this.droppedCalls) >>> 0;
    this.droppedCalls += dropped;
    if (dropped === 0) return;
    const message = `${dropped} calls of printf were lost, because kernels printed more than ${this.words.byteLength >> 20} MiB between two waits`;
    process.emitWarning(message, { code: 'LLVM_OFFLOAD_PRINTF' });
  }

  /** Copies the next record out, without its length, and makes its room free again. */
  private takeRecord(): Buffer | null {
    const { header, words } = this;
    const first = (header[READ_BYTES] % words.byteLength) / 4;
    const byteLength = Math.min(Atomics.load(words, first), words.byteLength);
    if (byteLength === 0) return null;
    const record = new Uint32Array(byteLength / 4);
    for (let index = 0; index < record.length; index++) {
      const at = (first + index) % words.length;
      record[index] = words[at];
      words[at] = 0;
    }
    Atomics.add(header, READ_BYTES, byteLength);
    return Buffer.from(record.buffer, 4);
  }
}
