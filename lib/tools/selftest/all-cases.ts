import type { Case } from './case';
import { LAUNCH_CASES } from './launches';
import { MEMORY_CASES } from './memory';
import { NATIVE_CASES } from './native';
import { OPENMP_CASES } from './openmp';
import { QUEUE_CASES } from './queues';

/** Every case of the self-test, in the order in which they run. */
export const CASES: readonly Case[] = [
  ...MEMORY_CASES,
  ...QUEUE_CASES,
  ...OPENMP_CASES,
  ...LAUNCH_CASES,
  ...NATIVE_CASES,
];
