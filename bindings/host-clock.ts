// A C function that a driver can call as a host function, and that stores the time at its one argument.
import { once, processLibrary } from './native';

/** Bun aborts in any libuv function that it lacks. There the C library's `ftime` serves, which counts milliseconds. */
const hasLibuv = process.versions.bun === undefined;

/** The size of what the function stores. */
export const TIME_BYTES = 16;

/** The function's address. */
export const storeTimeFunction = once(() => processLibrary().symbol(hasLibuv ? 'uv_gettimeofday' : 'ftime'));

/** What it stored. The bytes must start as all ones, and give null until every field has been written. */
export function decodeTime(bytes: Buffer): { seconds: number; microseconds: number } | null {
  const seconds = Number(bytes.readBigInt64LE(0));
  const [microseconds, ...others] = hasLibuv
    ? [bytes.readInt32LE(8)]
    : [8, 10, 12].map((at) => 1000 * bytes.readInt16LE(at));
  return Math.min(seconds, microseconds, ...others) < 0 ? null : { seconds, microseconds };
}
