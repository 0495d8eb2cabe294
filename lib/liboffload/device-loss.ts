// After a kernel's fault, NVIDIA's driver fails every call on that device for the rest of the process.
import type { CudaContext } from '../../bindings/cuda-direct';
import { fail, messageOf, OffloadError } from '../core/errors';

/** Whether one device has been lost, and why. */
export class DeviceLoss {
  /** The failure that ended the device, or null. */
  private fault: OffloadError | null = null;
  private announce!: (fault: OffloadError) => void;
  readonly announced = new Promise<OffloadError>((resolve) => (this.announce = resolve));

  /** Only NVIDIA's devices have a context to ask. A fault on another aborts the process. */
  constructor(
    private readonly deviceName: string,
    private readonly context: CudaContext | null,
  ) {}

  /** Asks the driver, so that a fault in another thread's or another library's work counts too. */
  isLost(suspect?: unknown): boolean {
    const text = this.fault === null ? this.context?.failure() : null;
    if (text) {
      this.fault = suspect instanceof OffloadError ? suspect : fail('OL_ERRC_UNKNOWN', `a kernel failed: ${text}`);
      this.announce(this.fault);
    }
    return this.fault !== null;
  }

  /** Throws if the device is known to be lost. */
  check(): void {
    if (this.fault !== null) throw this.lostError();
  }

  /** What to report for a failure of the driver's: the failure itself, unless it only follows from an earlier one. */
  explain(error: unknown): unknown {
    return this.isLost(error) && this.fault !== error ? this.lostError() : error;
  }

  /** Makes a call to the driver, unless the device is known to be lost. */
  guard<Result>(call: () => Result): Result {
    this.check();
    try {
      return call();
    } catch (error) {
      throw this.explain(error);
    }
  }

  private lostError(): OffloadError {
    const message = `${this.deviceName} is lost, and only a new process can use it again: ${messageOf(this.fault)}`;
    return fail('OL_ERRC_BACKEND_FAILURE', message, { cause: this.fault });
  }
}
