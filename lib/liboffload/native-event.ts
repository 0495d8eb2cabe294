// A place in a native queue, which other queues can wait for, and which may have a time.
import {
  OL_EVENT_FLAGS_ENABLE_PROFILING,
  OL_EVENT_FLAGS_NONE,
  OL_PLATFORM_BACKEND_CUDA,
} from '../../bindings/constants';
import { CudaStamp } from '../../bindings/cuda-direct';
import { HostStamp } from './host-stamp';
import type { Library } from './library';
import type { NativeStream } from './stream';

/** What stands in for an event's time on LLVM 22, whose events have none. */
interface Stamp {
  readonly clock: 'device' | 'host';
  millisecondsSince(earlier: Stamp): number;
  free(): void;
}

function stampOn({ device, handle }: NativeStream): Stamp {
  if (device.platform.backend !== OL_PLATFORM_BACKEND_CUDA) return new HostStamp(device.library, handle);
  device.context?.makeCurrent();
  return new CudaStamp(handle);
}

/** One of liboffload's events, recorded after what a stream has issued. */
export class NativeEvent {
  readonly handle: bigint;
  private readonly library: Library;
  private readonly stamp: Stamp | null;

  constructor(stream: NativeStream, timed: boolean) {
    this.library = stream.device.library;
    this.stamp = timed && !this.library.has('olGetEventElapsedTime') ? stampOn(stream) : null;
    this.handle = stream.addMarker(timed ? OL_EVENT_FLAGS_ENABLE_PROFILING : OL_EVENT_FLAGS_NONE, false);
  }

  /** Whose clock gives its time. */
  get clock(): 'device' | 'host' {
    return this.stamp?.clock ?? 'device';
  }

  /** Both events must be timed, complete, and of one device. */
  millisecondsSince(earlier: NativeEvent): number {
    if (this.stamp && earlier.stamp) return this.stamp.millisecondsSince(earlier.stamp);
    const elapsed = new Float32Array(1);
    this.library.call('olGetEventElapsedTime', earlier.handle, this.handle, elapsed);
    return elapsed[0];
  }

  /** The event must be complete. */
  destroy(): void {
    this.stamp?.free();
    // Only a lost device refuses, and the waits on it have reported that.
    this.library.functions.olDestroyEvent(this.handle);
  }
}
