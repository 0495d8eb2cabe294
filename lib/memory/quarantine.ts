// The library gives a destroyed thing's address to the very next one, so a stale handle would name that. What the C
// functions destroy is therefore kept a while, and destroying it twice is refused instead of hitting something else.
import { onMemoryPressure } from './allocations';
import type { Resource } from './resource';

const MOST_KEPT = 32;
const kept: Resource[] = [];

export function releaseIntoQuarantine(resource: Resource): void {
  resource.hold();
  resource.release();
  if (kept.push(resource) > MOST_KEPT) kept.shift()?.unhold();
}

export function emptyQuarantine(): void {
  for (const resource of kept.splice(0)) resource.unhold();
}

onMemoryPressure(emptyQuarantine);
