// The process in which cases run: `child.js DEVICE FIRST_CASE`. It tells its parent of each outcome.
import { pathToFileURL } from 'node:url';
import { compile, getDevice } from '../..';
import { processLibrary } from '../../../bindings/native';
import { messageOf } from '../../core/errors';
import { ownPath } from '../../core/installed';
import { CASES } from './all-cases';
import { Skip, Trial } from './case';

/** How one case went. */
export interface Outcome {
  readonly result: 'pass' | 'fail' | 'skip';
  /** Why it failed or was skipped. */
  readonly message?: string;
}

async function main(deviceIndex: number, first: number): Promise<void> {
  const device = getDevice(deviceIndex);
  const program = await compile(device, pathToFileURL(ownPath('tools', 'selftest', 'kernels.c')));
  const flush = processLibrary().bind<(stream: null) => number>('int fflush(void *)');
  for (const { run, endsProcess } of CASES.slice(first)) {
    let outcome: Outcome = { result: 'pass' };
    try {
      using trial = new Trial(device, program);
      await run(trial);
    } catch (error) {
      outcome = { result: error instanceof Skip ? 'skip' : 'fail', message: messageOf(error) };
    }
    // A driver prints through C's buffer, which the parent's SIGKILL would lose.
    flush(null);
    await new Promise((resolve) => process.send?.(outcome, resolve));
    if (endsProcess || outcome.result === 'fail') return;
  }
}

if (require.main === module) {
  // The parent ends this process, so that no exit handler of a driver prints or hangs. Until then this keeps it alive.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  void main(Number(process.argv[2]), Number(process.argv[3]));
}
