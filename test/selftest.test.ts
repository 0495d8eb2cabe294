// The self-test's own cases, run as users run them. Each is reported as one test.
import { join } from 'node:path';
import { CASES } from '../lib/tools/selftest/all-cases';
import { ROOT, runNode } from './support/child';

function selftest() {
  const { status, stdout } = runNode([join(ROOT, 'dist/lib/tools/cli/index.js'), 'selftest', '--json'], {
    timeout: 280_000,
  });
  return { status, ...JSON.parse(stdout) };
}

let report;
beforeAll(() => void (report = selftest()), 300_000);

it.each(CASES.map(({ name }) => name))('%s', (name) => {
  const results = report.cases.filter((each) => each.name === name);
  expect(results).toHaveLength(report.devices.length);
  // A case may be skipped only with a reason.
  expect(results.filter(({ result, message }) => result !== 'pass' && !(result === 'skip' && message))).toEqual([]);
});

it('names the device, the driver and LLVM, and passes at least 60 cases on each device', () => {
  expect(report).toMatchObject({ status: 0, ok: true, llvm: expect.stringMatching(/^\d\d in /) });
  expect(report.devices[0].driver).toMatch(/^(cuda|amdgpu|level-zero) \S/);
  expect(report.cases.filter(({ result }) => result === 'pass').length).toBeGreaterThanOrEqual(
    60 * report.devices.length,
  );
});
