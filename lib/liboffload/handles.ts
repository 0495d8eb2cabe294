// The live handles. The library dereferences whatever it is given, so nothing reaches it that is not in here.
import { type ErrorCode, hex, type OffloadError, refuse, show } from '../core/errors';
import { isNull } from '../core/numbers';
import type { DeviceRecord, PlatformRecord } from './devices';
import type { EventRecord } from './events';
import { liboffload } from './library';
import type { ProgramRecord, SymbolRecord } from './programs';
import type { QueueRecord } from './queues';

interface Records {
  platform: PlatformRecord;
  device: DeviceRecord;
  queue: QueueRecord;
  event: EventRecord;
  program: ProgramRecord;
  symbol: SymbolRecord;
}

export type HandleKind = keyof Records;
type AnyRecord = Records[HandleKind];

/** A handle as a C function takes it. */
export type Handle = bigint | null;

const INVALID: Record<HandleKind, ErrorCode> = {
  platform: 'OL_ERRC_INVALID_PLATFORM',
  device: 'OL_ERRC_INVALID_DEVICE',
  queue: 'OL_ERRC_INVALID_QUEUE',
  event: 'OL_ERRC_INVALID_EVENT',
  program: 'OL_ERRC_INVALID_VALUE',
  symbol: 'OL_ERRC_INVALID_VALUE',
};

const records = new Map<bigint, AnyRecord>();

export function addHandle(record: AnyRecord): void {
  records.set(record.handle, record);
}

export function removeHandle(record: AnyRecord): void {
  records.delete(record.handle);
}

export function liveRecords<Kind extends HandleKind>(kind: Kind): Records[Kind][] {
  return [...records.values()].filter((record): record is Records[Kind] => record.kind === kind);
}

/** The refusal of something that should be a live thing of this kind. */
export function invalid(kind: HandleKind, message: string): OffloadError {
  return refuse(INVALID[kind], message);
}

/** The refusal of a value that is not the object that was wanted. */
export function notA(kind: HandleKind, value: unknown, name: string, wanted: string): OffloadError {
  if (isNull(value)) return refuse('OL_ERRC_INVALID_NULL_HANDLE', `${name} is ${show(value)}; give ${wanted}`);
  return invalid(kind, `${name} is ${show(value)}; give ${wanted}`);
}

/** The record behind a live handle of this kind, or a refusal. */
export function recordOf<Kind extends HandleKind>(kind: Kind, handle: unknown, name: string): Records[Kind] {
  liboffload();
  if (isNull(handle) || typeof handle !== 'bigint') throw notA(kind, handle, name, `the ${kind}'s handle, a bigint`);
  const record = records.get(handle);
  if (record?.kind === kind) return record as Records[Kind];
  const reason =
    record === undefined
      ? `no live ${kind}: it was destroyed, is from before a shutdown, or was never a handle`
      : `the handle of ${record.kind === 'event' ? 'an' : 'a'} ${record.kind}, and no ${kind}`;
  throw invalid(kind, `${name} is ${hex(handle)}, which is ${reason}`);
}

/** The same for a queue that may be null. */
export function optionalQueue(handle: unknown): QueueRecord | null {
  liboffload();
  return isNull(handle) ? null : recordOf('queue', handle, 'Queue');
}
