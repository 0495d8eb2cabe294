// The `report` command: sums a timeline that LLVM_OFFLOAD_TRACE wrote.
import { messageOf, refuse } from '../../core/errors';
import { type Command, readInput } from './command';

interface TraceEvent {
  readonly ph: string;
  readonly name: string;
  readonly cat: string;
  readonly tid: number;
  /** In microseconds, as `dur` is. */
  readonly ts: number;
  readonly dur: number;
  readonly args?: { readonly name?: string; readonly bytes?: number };
}

/** All calls of one kernel, or of one kind of copy. */
interface Operation {
  readonly category: string;
  readonly name: string;
  calls: number;
  milliseconds: number;
  bytes: number;
}

function readEvents(path: string): TraceEvent[] {
  const text = new TextDecoder().decode(readInput(path));
  try {
    const trace = JSON.parse(text) as TraceEvent[] | { traceEvents?: TraceEvent[] } | null;
    const events = Array.isArray(trace) ? trace : trace?.traceEvents;
    if (!Array.isArray(events)) throw new Error('it holds no list of events');
    const isWhole = (event: TraceEvent | null): boolean =>
      typeof event?.ph === 'string' &&
      (event.ph !== 'X' || (typeof event.name === 'string' && Number.isFinite(event.ts) && event.dur >= 0));
    const damaged = events.findIndex((event) => !isWhole(event));
    if (damaged >= 0) throw new Error(`event ${damaged} lacks its kind, name, start or duration`);
    return events;
  } catch (error) {
    throw refuse('OL_ERRC_INVALID_VALUE', `${path} is not a timeline from LLVM_OFFLOAD_TRACE: ${messageOf(error)}`);
  }
}

function sumOperations(bars: readonly TraceEvent[]): (Operation & { gigabytesPerSecond: number | null })[] {
  const operations = new Map<string, Operation>();
  for (const { cat: category, name, dur, args } of bars) {
    const key = `${category} ${name}`;
    const operation = operations.get(key) ?? { category, name, calls: 0, milliseconds: 0, bytes: 0 };
    operation.calls++;
    operation.milliseconds += dur / 1000;
    operation.bytes += Number(args?.bytes) || 0;
    operations.set(key, operation);
  }
  const rate = ({ bytes, milliseconds }: Operation): number | null =>
    bytes > 0 && milliseconds > 0 ? bytes / milliseconds / 1e6 : null;
  return [...operations.values()]
    .map((operation) => ({ ...operation, gigabytesPerSecond: rate(operation) }))
    .sort((a, b) => b.milliseconds - a.milliseconds);
}

/** From a queue's first operation to the end of its last. Waiting for another queue counts as idle. */
function sumQueue(
  name: string,
  bars: TraceEvent[],
): { name: string; busyMilliseconds: number; idleMilliseconds: number } {
  bars.sort((a, b) => a.ts - b.ts);
  let [busy, busyUntil, end] = [0, -Infinity, -Infinity];
  for (const { cat, ts, dur } of bars) {
    end = Math.max(end, ts + dur);
    if (cat === 'wait') continue;
    busy += Math.max(ts + dur - Math.max(ts, busyUntil), 0);
    busyUntil = Math.max(busyUntil, ts + dur);
  }
  return { name, busyMilliseconds: busy / 1000, idleMilliseconds: Math.max(end - bars[0].ts - busy, 0) / 1000 };
}

function sumQueues(events: readonly TraceEvent[]): ReturnType<typeof sumQueue>[] {
  // A track whose bars overlap has several lanes, all with its name.
  const lanes = events.filter(({ name, args }) => name === 'thread_name' && String(args?.name).startsWith('queue '));
  const barsOfQueue = new Map(lanes.map(({ args }) => [String(args?.name), [] as TraceEvent[]]));
  const barsOfLane = new Map(lanes.map(({ tid, args }) => [tid, barsOfQueue.get(String(args?.name))]));
  for (const event of events) if (event.ph === 'X') barsOfLane.get(event.tid)?.push(event);
  return [...barsOfQueue].filter(([, bars]) => bars.length > 0).map(([name, bars]) => sumQueue(name, bars));
}

/** Columns of figures, with the name last. Names are users' text, so their control characters are spelled out. */
function table(rows: readonly (readonly string[])[]): string {
  const escape = (text: string): string => text.replace(/\p{Cc}/gu, (each) => encodeURIComponent(each));
  const line = (row: readonly string[]): string =>
    row.map((cell, column) => (column < row.length - 1 ? cell.padStart(10) : escape(cell))).join('  ');
  return rows.map(line).join('\n');
}

/** `llvm-offload report TRACE`. */
export const reportCommand: Command = {
  summary: "sum a timeline: each kernel's and copy's calls, time and bandwidth, and each queue's idle time",
  operand: 'TRACE',
  run(_, path) {
    const events = readEvents(path);
    const [operations, queues] = [sumOperations(events.filter(({ ph }) => ph === 'X')), sumQueues(events)];
    const operationRows = operations.map(({ calls, milliseconds, gigabytesPerSecond, category, name }) => [
      String(calls),
      milliseconds.toFixed(3),
      (milliseconds / calls).toFixed(3),
      gigabytesPerSecond?.toFixed(2) ?? '',
      `${category}: ${name}`,
    ]);
    const queueRows = queues.map((each) => [
      each.busyMilliseconds.toFixed(3),
      each.idleMilliseconds.toFixed(3),
      each.name,
    ]);
    const tables = [
      table([['calls', 'total ms', 'mean ms', 'GB/s', 'operation'], ...operationRows]),
      table([['busy ms', 'idle ms', 'queue'], ...queueRows]),
    ];
    return { text: tables.join('\n\n'), data: { operations, queues } };
  },
};
