// No test opens a connection, and reading these certificates would add 0.2 s to each of hundreds of child processes.
delete process.env.NODE_EXTRA_CA_CERTS;

/** @type {import('jest').Config} */
module.exports = {
  testEnvironment: 'node',
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['ts-jest', {}] },
  // Jest's default leaves a core idle, which on a machine with two doubles the time.
  maxWorkers: '100%',
  // A first use builds the emulator, and many tests run clang.
  testTimeout: 120_000,
};
