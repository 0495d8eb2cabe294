// A helper thread tells JavaScript of progress by storing a byte. Each flag comes with a private dependence, by which
// the task that stores it follows any number of copies.
import { libc } from '../../bindings/libc';
import { bufferAt, once } from '../../bindings/native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND } from '../../bindings/openmp';
import { refuse } from '../core/errors';

const FLAGS_PER_PAGE = 256;
const RECORD_BYTES = 8 * DEPENDENCE_WORDS;

/** Never freed: a helper thread may still be inside its store when a jest suite's objects are collected. */
function allocateForever(byteLength: number): { address: bigint; buffer: ArrayBuffer } {
  const address = libc().calloc(1, byteLength);
  if (address === null) throw refuse('OFFLOAD_FAIL', 'the host is out of memory; await taskwait() more often');
  return { address, buffer: bufferAt(address, byteLength) };
}

/** The address of 256 bytes, each of which holds its own index. */
export const byteValues = once((): bigint => {
  const { address, buffer } = allocateForever(256);
  new Uint8Array(buffer).set(Array.from({ length: 256 }, (_, index) => index));
  return address;
});

const unused: Flag[] = [];

export class Flag {
  /** The byte that means "set". It changes with each use, since memcpy may store a byte more than once. */
  value = 0;
  /** The `inout` depobj of the task that stores it, as a list of one. */
  readonly storingList: BigUint64Array;

  private constructor(
    readonly address: bigint,
    /** The `in` depobj of the copies. Its own address is the one that both depobjs name. */
    readonly depobj: bigint,
    private readonly page: Uint8Array,
    private readonly index: number,
    lists: ArrayBuffer,
  ) {
    this.storingList = new BigUint64Array(lists, 8 * index, 1).fill(depobj + BigInt(RECORD_BYTES));
  }

  static take(): Flag {
    if (unused.length === 0) Flag.addPage();
    const flag = unused.pop() as Flag;
    flag.value = (flag.value + 1) & 0xff;
    return flag;
  }

  private static addPage(): void {
    const flags = allocateForever(FLAGS_PER_PAGE);
    const records = allocateForever(FLAGS_PER_PAGE * 2 * RECORD_BYTES);
    const [page, words] = [new Uint8Array(flags.buffer), new BigUint64Array(records.buffer)];
    const lists = new ArrayBuffer(8 * FLAGS_PER_PAGE);
    for (let index = 0; index < FLAGS_PER_PAGE; index++) {
      const depobj = records.address + BigInt(index * 2 * RECORD_BYTES);
      const both = [depobj, 1n, BigInt(FLAGS_OF_KIND.in), depobj, 1n, BigInt(FLAGS_OF_KIND.inout)];
      words.set(both, index * both.length);
      unused.push(new Flag(flags.address + BigInt(index), depobj, page, index, lists));
    }
  }

  get isSet(): boolean {
    return Atomics.load(this.page, this.index) === this.value;
  }

  /** Only once it is set. */
  giveBack(): void {
    unused.push(this);
  }
}
