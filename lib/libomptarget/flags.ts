// Completion flags. A helper thread tells JavaScript that a task has had its turn by storing a byte, which is polled.
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import type { NativeCall } from '../../bindings/openmp-calls';
import { type NativeDependence, storeByte, type TaskThread } from '../../bindings/openmp-tasks';

const FLAGS_PER_PAGE = 256;

/** One byte that a helper thread sets. Its address is also a private dependence, by which that task follows others. */
export class Flag implements NativeDependence {
  readonly flags = FLAGS_OF_KIND.inout;
  /** The byte that means "set". It changes with each use, since memset may store a byte more than once. */
  value = 0;

  constructor(
    readonly address: bigint,
    private readonly page: Uint8Array,
    private readonly index: number,
  ) {}

  get isSet(): boolean {
    return Atomics.load(this.page, this.index) === this.value;
  }

  /** The call that sets it. */
  get setter(): NativeCall {
    return storeByte(this.address, this.value);
  }
}

/** The flags that are not in use. */
export class FlagPool {
  private readonly unused: Flag[] = [];

  /** A flag that is not set. */
  take(thread: TaskThread): Flag {
    if (this.unused.length === 0) {
      const page = new Uint8Array(new ArrayBuffer(FLAGS_PER_PAGE));
      const address = thread.keep(page);
      page.forEach((_, index) => this.unused.push(new Flag(address + BigInt(index), page, index)));
    }
    const flag = this.unused.pop() as Flag;
    flag.value = (flag.value + 1) & 0xff;
    return flag;
  }

  /** Takes back a flag that has been set. */
  giveBack(flag: Flag): void {
    this.unused.push(flag);
  }
}
