import { decodeTime, storeTimeFunction, TIME_BYTES } from '../../bindings/host-clock';
import { libc } from '../../bindings/libc';
import { readMemory } from '../../bindings/native';
import type { Library } from './library';

const UNSET = new Int8Array(TIME_BYTES).fill(-1);

/** The host's time, which a native host function stores when a queue gets to it. */
export class HostStamp {
  readonly clock = 'host';
  // Native memory, because the driver may write it after this thread has ended.
  private readonly address = libc().calloc(1, TIME_BYTES) as bigint;

  constructor(library: Library, queue: bigint) {
    libc().memmove(this.address, UNSET, TIME_BYTES);
    library.call('olLaunchHostFunction', queue, storeTimeFunction(), this.address);
  }

  /** True once the queue has got to it. */
  get isSet(): boolean {
    return this.read() !== null;
  }

  /** Both stamps must be set. */
  millisecondsSince(earlier: HostStamp): number {
    const [to, from] = [this.read(), earlier.read()];
    return to && from ? (to.seconds - from.seconds) * 1000 + (to.microseconds - from.microseconds) / 1000 : NaN;
  }

  /** The stamp must be set. */
  free(): void {
    libc().free(this.address);
  }

  private read(): ReturnType<typeof decodeTime> {
    return decodeTime(readMemory(this.address, TIME_BYTES));
  }
}
