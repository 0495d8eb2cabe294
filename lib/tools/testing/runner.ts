import { refuse } from '../../core/errors';

/** The functions of a test runner that the kit calls. */
export interface Runner {
  describe(title: string, body: () => void): unknown;
  beforeEach(hook: () => void): unknown;
  afterEach(hook: () => void): unknown;
}

/** One of the runner's functions: the one that the caller gave, or else the global that jest and its kin define. */
export function runnerFunction<Name extends keyof Runner>(
  name: Name,
  given: Partial<Runner> | undefined,
): Runner[Name] {
  const found = given?.[name] ?? (globalThis as Partial<Runner>)[name];
  if (typeof found === 'function') return found as Runner[Name];
  throw refuse(
    'OL_ERRC_NOT_FOUND',
    `there is no global ${name}(); call this from a test file, and where the runner has no globals, ` +
      `import ${name} from it and give { ${name} } as the last argument`,
  );
}
