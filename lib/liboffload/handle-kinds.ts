// The kinds of thing that liboffload hands out, and the error for a wrong one of each.
import { type ErrorCode, type OffloadError, refuse, show } from '../core/errors';
import { isNull } from '../core/numbers';

/** What a handle can stand for. */
export type HandleKind = 'platform' | 'device' | 'context' | 'queue' | 'event' | 'program' | 'symbol';

/** What the package knows about one live handle. Each kind adds its own fields. */
export interface HandleRecord {
  readonly kind: HandleKind;
  readonly handle: bigint;
}

const INVALID: Record<HandleKind, ErrorCode> = {
  platform: 'OL_ERRC_INVALID_PLATFORM',
  device: 'OL_ERRC_INVALID_DEVICE',
  queue: 'OL_ERRC_INVALID_QUEUE',
  event: 'OL_ERRC_INVALID_EVENT',
  program: 'OL_ERRC_INVALID_VALUE',
  context: 'OL_ERRC_INVALID_VALUE',
  symbol: 'OL_ERRC_INVALID_VALUE',
};

/** The refusal of something that should be a live thing of this kind. */
export function invalid(kind: HandleKind, message: string): OffloadError {
  return refuse(INVALID[kind], message);
}

/** The refusal of a value that is not the object that was wanted. */
export function notA(kind: HandleKind, value: unknown, name: string, wanted: string): OffloadError {
  if (isNull(value)) return refuse('OL_ERRC_INVALID_NULL_HANDLE', `${name} is ${show(value)}; give ${wanted}`);
  return invalid(kind, `${name} is ${show(value)}; give ${wanted}`);
}
