// Turns the bigints that the C functions take into the records that the checks work on.
import { hex } from '../core/errors';
import { isNull } from '../core/numbers';
import type { ContextRecord } from '../liboffload/contexts';
import type { DeviceRecord, PlatformRecord } from '../liboffload/devices';
import type { EventRecord } from '../liboffload/events';
import { type HandleKind, invalid, notA } from '../liboffload/handle-kinds';
import { startedLibrary } from '../liboffload/lifecycle';
import type { ProgramRecord, SymbolRecord } from '../liboffload/programs';
import type { QueueRecord } from '../liboffload/queues';

interface Records {
  platform: PlatformRecord;
  device: DeviceRecord;
  context: ContextRecord;
  queue: QueueRecord;
  event: EventRecord;
  program: ProgramRecord;
  symbol: SymbolRecord;
}

/** A handle as a C function takes it. */
export type Handle = bigint | null;

/** The record behind a live handle of this kind, or a refusal. */
export function recordOf<Kind extends HandleKind>(kind: Kind, handle: unknown, name: string): Records[Kind] {
  const { handles } = startedLibrary();
  if (isNull(handle) || typeof handle !== 'bigint') throw notA(kind, handle, name, `the ${kind}'s handle, a bigint`);
  const record = handles.get(handle);
  if (record?.kind === kind) return record as Records[Kind];
  const reason =
    record === undefined
      ? `no live ${kind}: it was destroyed, is from before a shutdown, or was never a handle`
      : `the handle of ${record.kind === 'event' ? 'an' : 'a'} ${record.kind}, and no ${kind}`;
  throw invalid(kind, `${name} is ${hex(handle)}, which is ${reason}`);
}

/** The same for a queue that may be null. */
export function optionalQueue(handle: unknown): QueueRecord | null {
  startedLibrary();
  return isNull(handle) ? null : recordOf('queue', handle, 'Queue');
}
