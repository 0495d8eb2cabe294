// The live handles. The library dereferences whatever it is given, so nothing reaches it that is not in here.
import { hex } from '../core/errors';
import { invalid, notA } from './handle-kinds';
export { invalid, notA };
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

export function addHandle(record: AnyRecord): void {
  liboffload().addHandle(record);
}

export function removeHandle(record: AnyRecord): void {
  liboffload().removeHandle(record);
}

export function liveRecords<Kind extends HandleKind>(kind: Kind): Records[Kind][] {
  try { liboffload(); } catch { return []; }
  return [...liboffload().handles.values()].filter((record): record is Records[Kind] => record.kind === kind);
}

/** The record behind a live handle of this kind, or a refusal. */
export function recordOf<Kind extends HandleKind>(kind: Kind, handle: unknown, name: string): Records[Kind] {
  liboffload();
  if (isNull(handle) || typeof handle !== 'bigint') throw notA(kind, handle, name, `the ${kind}'s handle, a bigint`);
  const record = liboffload().handles.get(handle);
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
