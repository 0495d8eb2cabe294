/** @type {import('jest').Config} */
module.exports = {
  testEnvironment: 'node',
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['ts-jest', {}] },
  // A first use builds the emulator, and many tests run clang.
  testTimeout: 120_000,
};
