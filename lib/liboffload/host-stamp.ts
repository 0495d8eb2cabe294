import { libc } from '../../bindings/libc';
import { storeTimeFunction } from '../../bindings/liboffload';
import { call } from './library';

const BYTES = 16;
const copy = Buffer.alloc(BYTES);

/** The host's time, which a native host function stores when a queue gets to it. */
export class HostStamp {
  // Native memory, because the driver may write it after this thread has ended.
  private readonly address = libc().calloc(1, BYTES) as bigint;

  constructor(queue: bigint) {
    call('olLaunchHostFunction', queue, storeTimeFunction(), this.address);
  }

  get isSet(): boolean {
    return this.read()[0] !== 0;
  }

  millisecondsSince(earlier: HostStamp): number {
    const [to, from] = [this.read(), earlier.read()];
    return (to[0] - from[0]) * 1000 + (to[1] - from[1]) / 1000;
  }

  /** Call it once the work after it is known to be over. */
  free(): void {
    libc().free(this.address);
  }

  private read(): [seconds: number, microseconds: number] {
    libc().memmove(copy, this.address, BYTES);
    return [Number(copy.readBigInt64LE(0)), copy.readInt32LE(8)];
  }
}
