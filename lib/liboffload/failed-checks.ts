// Gives the failed checks that a program reports to the queues that launched it. A GPU cannot say which queue a failing
// kernel came from, so every launch that could have been the one is blamed, and no failed launch passes for a success.
import { fail } from '../core/errors';
import type { KernelReports } from './kernel-reports';
import type { NativeStream, ProgressObserver } from './stream';

/** Puts the failure of a kernel into the terms of its source. It gives undefined for the failure of any other kernel. */
export type Explanation = (message: string) => string | undefined;

/** One kernel's launches on one stream that are not known to be over. They lie from `first` to `last`. */
interface PendingLaunches extends ProgressObserver {
  readonly stream: NativeStream;
  readonly kernelName: string;
  readonly first: number;
  last: number;
}

/** The pending launches of one program that has somewhere to report, or whose failures can be explained. */
export class FailedChecks {
  private readonly pending = new Map<NativeStream, Map<string, PendingLaunches>>();

  constructor(
    readonly reports: KernelReports | null,
    private readonly explain?: Explanation,
  ) {}

  /** Notes that the operation which a stream has just issued is a launch of this kernel. */
  noteLaunch(stream: NativeStream, kernelName: string): void {
    (this.pending.get(stream)?.get(kernelName) ?? this.open(stream, kernelName)).last = stream.issued;
  }

  private open(stream: NativeStream, kernelName: string): PendingLaunches {
    const ofStream = this.pending.get(stream) ?? new Map<string, PendingLaunches>();
    const launches: PendingLaunches = {
      stream,
      kernelName,
      first: stream.issued,
      last: stream.issued,
      explain: this.explain,
      beforeCompleting: (position) => {
        if (position >= launches.first) this.collect();
        if (position < launches.last) return;
        stream.observers.delete(launches);
        ofStream.delete(kernelName);
        if (ofStream.size === 0) this.pending.delete(stream);
      },
    };
    this.pending.set(stream, ofStream.set(kernelName, launches));
    stream.observers.add(launches);
    return launches;
  }

  private collect(): void {
    const failure = this.reports?.collect();
    if (!failure) return;
    const all = [...this.pending.values()].flatMap((ofStream) => [...ofStream.values()]);
    const named = all.filter(({ kernelName }) => kernelName === failure.function);
    for (const { stream, kernelName, first, last } of named.length > 0 ? named : all) {
      const message = `queued work failed: ${failure.describe(kernelName)}`;
      const error = fail('OL_ERRC_UNKNOWN', this.explain?.(message) ?? message);
      // A wait for the first of them must not use up a failure that may be the last one's.
      for (const position of new Set([Math.max(first, stream.completed + 1), last])) stream.onFailure(position, error);
    }
  }
}
