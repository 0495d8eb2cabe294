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
