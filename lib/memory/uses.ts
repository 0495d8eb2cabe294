// A span's part in the order of work: what an operation that reads or writes it must wait for, and be waited for by.
import type { RectanglePlan } from '../core/rectangles';
import { extentOf, type Side, startOf } from '../core/rows';
import { Access } from '../schedule/history';
import { History, Use } from '../schedule/operation';
import { ledger } from './allocations';
import type { Span } from './spans';

const READS = { strict: Access.Read, loose: Access.LooseRead, none: Access.Unordered };
const WRITES = { strict: Access.Write, loose: Access.LooseWrite, none: Access.Unordered };

/** How a span is used by an operation that writes it, or only reads it. */
export function accessOf({ order }: Span, writes: boolean): Access {
  return (writes ? WRITES : READS)[order ?? 'strict'];
}

function historyOf({ allocation, array }: Span): History | null {
  if (array === null) return allocation?.history ?? null;
  let history = ledger.bufferHistories.get(array.buffer);
  if (history === undefined) ledger.bufferHistories.set(array.buffer, (history = new History()));
  return history;
}

function useOf(span: Span, writes: boolean): Use {
  const { allocation, byteLength } = span;
  if (byteLength === 0) return new Use(allocation);
  const start = Number(span.address) + (allocation?.orderShift ?? 0);
  const writesHostMemory = writes && allocation?.kind !== 'device';
  return new Use(allocation, historyOf(span), start, start + byteLength, accessOf(span, writes), writesHostMemory);
}

/** The use of a span by an operation that only reads it. */
export function reading(span: Span): Use {
  return useOf(span, false);
}

/** The use of a span by an operation that may write it. */
export function writing(span: Span): Use {
  return useOf(span, true);
}

/** The same memory, for the C names and OpenMP's asynchronous calls. Those are not ordered among themselves by it. */
export function loosely(span: Span): Span {
  const { address, byteLength, allocation, array, order } = span;
  return order === 'none' ? span : { address, byteLength, allocation, array, order: 'loose' };
}

/** The bytes of one side of a rectangle's copy, from its first row to its last. */
export function touchedBy(span: Span, plan: RectanglePlan, side: Side): Span {
  const byteLength = plan.rowCount === 0 ? 0 : extentOf(plan, side);
  return { ...span, address: span.address + BigInt(startOf(plan, side)), byteLength };
}
