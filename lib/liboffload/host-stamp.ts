import { addon } from '../../bindings/addon';
import { libc } from '../../bindings/libc';
import { processLibrary, readMemory } from '../../bindings/native';
import { atWorkerEnd } from '../../bindings/worker-cleanup';
import type { Library } from './library';

const TIME_BYTES = 8;

/** The host's time, which a native host function stores when a queue gets to it. */
export class HostStamp {
  readonly clock = 'host';
  // Native memory, because the driver may write it after this thread has ended.
  private readonly address = libc().calloc(1, TIME_BYTES) as bigint;
  private readonly cancelFreeing = atWorkerEnd(() => [[processLibrary().symbol('free') as bigint, this.address]]);

  constructor(library: Library, queue: bigint) {
    library.call('olLaunchHostFunction', queue, addon().storeTime, this.address);
  }

  /** True once the queue has got to it. */
  get isSet(): boolean {
    return this.read() !== 0n;
  }

  /** Both stamps must be set. */
  millisecondsSince(earlier: HostStamp): number {
    return Number(this.read() - earlier.read()) / 1e6;
  }

  /** The stamp must be set. */
  free(): void {
    this.cancelFreeing?.();
    libc().free(this.address);
  }

  private read(): bigint {
    return readMemory(this.address, TIME_BYTES).readBigUInt64LE();
  }
}
