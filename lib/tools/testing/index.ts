// llvm-offload/testing: helpers for integration tests against real drivers.
import { fillHooks } from '../../fill-hooks';

export { describeEachDevice } from './each-device';
export { type GuardedArray, guarded } from './guards';
export { failOnLeaks, type LeakTracker, trackLeaks } from './leaks';
export { type ArrayComparison, assertMatchesArray, compareArrays, matchers, type Tolerance } from './matchers';
export type { Runner } from './runner';

fillHooks();
