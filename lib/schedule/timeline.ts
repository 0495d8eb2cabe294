export { type HostWork, Schedule as Timeline, type Stall, type Step } from './schedule';
/** @deprecated */
export const SLICE_BYTES = 32 << 20;
