import { refuse } from '../core/errors';

interface RunnerGlobals {
  describe(title: string, body: () => void): void;
  beforeEach(hook: () => void): void;
  afterEach(hook: () => void): void;
}

/** One of the functions that jest and its kin put in the global scope. */
export function runnerGlobal<Name extends keyof RunnerGlobals>(name: Name): RunnerGlobals[Name] {
  const found = (globalThis as Partial<RunnerGlobals>)[name];
  if (typeof found === 'function') return found as RunnerGlobals[Name];
  throw refuse(
    'OL_ERRC_NOT_FOUND',
    `there is no global ${name}(); call this from a test file, in a runner that defines it`,
  );
}
