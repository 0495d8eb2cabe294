// Registering a typed array gives it an address, which the C functions of both libraries then take for the array.
import { ledger } from './allocations';
import type { Span } from './spans';

/** Makes these addresses stand for a span that starts a typed array, until the returned function is called. */
export function addRegisteredArray({ array, byteLength }: Span, addresses: readonly bigint[]): () => void {
  const entries = array === null ? [] : [...new Set(addresses)].map((base) => ({ base, byteLength, array }));
  for (const entry of entries) ledger.registeredArrays.add(entry);
  return () => entries.forEach((entry) => ledger.registeredArrays.delete(entry));
}

/** The bytes from an address in a registered array to the end of what was registered. Anything else is returned as it is. */
export function resolveRegistered(memory: unknown): unknown {
  if (typeof memory !== 'bigint') return memory;
  const entry = ledger.registeredArrays.find(memory);
  if (entry === null) return memory;
  const { array, base, byteLength } = entry;
  const offset = Number(memory - base);
  if (offset === byteLength) return memory;
  // A transferred array is passed on whole, to be refused as one.
  return array.byteLength === 0 ? array : new Uint8Array(array.buffer, array.byteOffset + offset, byteLength - offset);
}
