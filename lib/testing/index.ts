// llvm-offload/testing: helpers for integration tests against real drivers.
export { describeEachDevice } from './each-device';
export { type GuardedArray, guarded } from './guards';
export { failOnLeaks, type LeakTracker, trackLeaks } from './leaks';
export { type ArrayComparison, compareArrays, matchers, type Tolerance } from './matchers';
