// A library gives the address of what was destroyed to the very next thing that it makes, so a stale handle or pointer
// would name that. What the C functions destroy is therefore kept for a while, and a second destruction is refused.
import { settings } from '../core/settings';
import { type Allocation, ledger, onMemoryPressure } from './allocations';
import type { Resource } from './resource';

const MOST_KEPT = 32;
const MOST_BYTES_EACH = 1 << 20;

/** Releases a resource, and puts its destruction off until 32 more have come here, or memory runs short. */
export function releaseIntoQuarantine(resource: Resource): void {
  onMemoryPressure(emptyQuarantine);
  resource.hold();
  resource.release();
  if (ledger.quarantine.push(resource) > MOST_KEPT) ledger.quarantine.shift()?.unhold();
}

/** What a C function does to free memory. A large allocation is given back at once, and only its address remembered. */
export function freeIntoQuarantine(allocation: Allocation): void {
  // The emulator's checker must see the memory go.
  if (allocation.byteLength <= MOST_BYTES_EACH && !settings.check) return releaseIntoQuarantine(allocation);
  ledger.lastFreedAddress = allocation.base;
  allocation.release();
}

/** What a C function does to allocate. It tries once more if it gets the address that was last given back. */
export function allocateAtNewAddress(allocate: () => Allocation): Allocation {
  const first = allocate();
  if (first.base !== ledger.lastFreedAddress) return first;
  try {
    const second = allocate();
    first.release();
    return second;
  } catch {
    // There is room for only one, and a program that is right must not fail for the sake of catching one that is wrong.
    return first;
  }
}

/** Destroys all that is in quarantine. */
export function emptyQuarantine(): void {
  for (const resource of ledger.quarantine.splice(0)) resource.unhold();
}
