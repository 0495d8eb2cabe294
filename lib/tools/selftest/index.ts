// Runs the self-test. Cases run in child processes, so a crash or a hang fails one case and the rest still run.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { ownPath } from '../../core/installed';
import { CASES } from './all-cases';
import type { Outcome } from './child';

/** How one case went on one device. */
export interface CaseResult extends Outcome {
  readonly name: string;
  /** The device's index in `getDevices()`, and its name. */
  readonly device: string;
}

/** A case that takes this long is taken to hang. The first one also waits for the compiler. */
const TIMEOUT_SECONDS = 60;

/** Runs cases from `first` on in one process, until one fails or ends it. Gives at least one outcome. */
async function runInChild(deviceIndex: number, first: number): Promise<Outcome[]> {
  const child = fork(ownPath('tools', 'selftest', 'child.js'), [String(deviceIndex), String(first)], {
    silent: true,
    execArgv: [],
  });
  const outcomes: Outcome[] = [];
  let [stdout, stderr, isOver, hung] = ['', '', false, false];
  child.stdout?.setEncoding('utf8').on('data', (text: string) => (stdout += text));
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-2000)));
  const watchdog = setTimeout(() => (hung = child.kill('SIGKILL')), TIMEOUT_SECONDS * 1000);
  child.on('message', (outcome: Outcome) => {
    const next = first + outcomes.push(outcome);
    isOver = next === CASES.length || CASES[next - 1].endsProcess === true || outcome.result === 'fail';
    if (isOver) child.kill('SIGKILL');
    watchdog.refresh();
  });
  const [code, signal] = (await once(child, 'close')) as [number | null, string | null];
  clearTimeout(watchdog);
  if (!isOver) {
    const how = hung ? `it did not end within ${TIMEOUT_SECONDS} s` : `the process ended with ${signal ?? code}`;
    outcomes.push({ result: 'fail', message: `${how}\n${stderr}`.trim() });
  }
  return outcomes.map((outcome, index) => {
    const { prints = '' } = CASES[first + index];
    if (outcome.result !== 'pass' || stdout.includes(prints)) return outcome;
    return { result: 'fail', message: `it printed ${JSON.stringify(stdout)}, not ${JSON.stringify(prints)}` };
  });
}

/** Runs every case on one device. */
export async function runSelftest(deviceIndex: number, deviceName: string): Promise<CaseResult[]> {
  const outcomes: Outcome[] = [];
  while (outcomes.length < CASES.length) outcomes.push(...(await runInChild(deviceIndex, outcomes.length)));
  return outcomes.map((outcome, index) => ({
    name: CASES[index].name,
    device: `${deviceIndex}: ${deviceName}`,
    ...outcome,
  }));
}
