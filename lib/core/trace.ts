// The timeline of LLVM_OFFLOAD_TRACE, in the Trace Event JSON format that Perfetto and chrome://tracing open.
import { closeSync, fstatSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { performance } from 'node:perf_hooks';
import { runInThisContext } from 'node:vm';
import { threadId } from 'node:worker_threads';
import { fail, messageOf } from './errors';
import { settings } from './settings';

/** One bar on a track. */
export interface Bar {
  readonly name: string;
  readonly category: 'copy' | 'launch' | 'fill' | 'call' | 'wait' | 'compile' | 'openmp';
  /** In microseconds, on the scale of `traceTime`. */
  readonly start: number;
  readonly end: number;
  /** Whose clock measured it. */
  readonly clock: 'device' | 'host';
  readonly details?: Record<string, unknown>;
}

/** Records a bar. Bars that overlap go to further lanes of the same name, since a viewer can only nest them. */
export type Track = (bar: Bar) => void;

interface TraceFile {
  readonly descriptor: number;
  length: number;
  lanes: number;
  /** A write has failed, and nothing more is recorded. */
  stopped: boolean;
}

const CLOSING = '\n]\n';

/** Microseconds since this thread began. Counted from 1970 they would be too large to keep their fractions. */
export function traceTime(): number {
  return performance.now() * 1000;
}

function openTrace(path: string): TraceFile {
  // Jest suites each load this module anew, and must share one file instead of truncating each other's.
  const shared = runInThisContext('globalThis') as Record<symbol, Map<string, TraceFile> | undefined>;
  const files = (shared[Symbol.for('llvm-offload.traces')] ??= new Map<string, TraceFile>());
  let file = files.get(path);
  if (file !== undefined) return file;
  try {
    file = {
      descriptor: openSync(threadId === 0 ? path : `${path}.worker-${threadId}`, 'w'),
      length: 0,
      lanes: 0,
      stopped: false,
    };
    if (!fstatSync(file.descriptor).isFile()) {
      closeSync(file.descriptor);
      throw new Error('it is not a regular file');
    }
  } catch (error) {
    throw fail('OL_ERRC_HOST_IO', `LLVM_OFFLOAD_TRACE names ${path}, which cannot be written: ${messageOf(error)}`);
  }
  files.set(path, file);
  append(file, { ph: 'M', name: 'process_name', args: { name: 'llvm-offload' } });
  return file;
}

// Each event overwrites the closing bracket and adds it again, so the file is whole however the process ends.
function append(file: TraceFile, event: object): void {
  if (file.stopped) return;
  const text = `${file.length === 0 ? '[' : ','}\n${JSON.stringify({ pid: process.pid, ...event })}`;
  const bytes = Buffer.from(text + CLOSING);
  try {
    // A full disk first cuts a write short. Only the next one tells why.
    for (let done = 0; done < bytes.length;)
      done += writeSync(file.descriptor, bytes, done, undefined, file.length + done);
    file.length += bytes.length - CLOSING.length;
  } catch (error) {
    stop(file, error);
  }
}

/** Ends the file after its last whole event. The closing bracket stood there before, so it needs no new space. */
function stop(file: TraceFile, cause: unknown): void {
  file.stopped = true;
  let state = 'the file holds all events up to now';
  try {
    const ending = file.length === 0 ? '[]' : CLOSING;
    ftruncateSync(file.descriptor, file.length + ending.length);
    writeSync(file.descriptor, ending, file.length);
  } catch {
    state = 'the file could not be closed either';
  }
  process.emitWarning(`llvm-offload stopped tracing (${messageOf(cause)}); ${state}`, { code: 'LLVM_OFFLOAD_TRACE' });
}

/** A new track, or null when tracing is off. Ask once and keep the answer, so that being off costs one comparison. */
export function openTrack(name: string): Track | null {
  const path = settings.trace;
  if (path === undefined) return null;
  const file = openTrace(path);
  const lanes: { id: number; end: number }[] = [];
  return ({ name: barName, category, start, end, clock, details }) => {
    let lane = lanes.find((candidate) => candidate.end <= start);
    if (lane === undefined) {
      lanes.push((lane = { id: ++file.lanes, end }));
      append(file, { ph: 'M', name: 'thread_name', tid: lane.id, args: { name } });
    }
    lane.end = end;
    const args = { clock, ...details };
    append(file, { ph: 'X', name: barName, cat: category, tid: lane.id, ts: start, dur: end - start, args });
  };
}
