// Frees the resources of objects that are dropped without being disposed.
import { addon } from '../../bindings/addon';
import { Allocation } from '../memory/allocations';
import { Resource } from '../memory/resource';
import { refuse } from '../core/errors';

/** Called with each resource that is about to be released because its owner was dropped. */
export const collectionListeners = new Set<(resource: Resource) => void>();

/** The collector sees only a small object. Told of the memory behind it, it runs as often as it would for typed arrays. */
function countBytes(resource: Resource, sign: 1 | -1): void {
  if (resource instanceof Allocation) addon().engine.countExternalBytes(sign * resource.byteLength);
}

/** How many objects besides its owner keep a resource from being collected. */
const keeperCounts = new WeakMap<Resource, number>();

const collected = new FinalizationRegistry<Resource>((resource) => {
  const keepers = keeperCounts.get(resource) ?? 0;
  if (keepers > 0) return void keeperCounts.set(resource, keepers - 1);
  countBytes(resource, -1);
  if (!resource.released) collectionListeners.forEach((listener) => listener(resource));
  resource.release();
});

/** The classes are exported for their types and for instanceof. Only the package has the records to construct them. */
export function checkRecord(record: unknown, className: string): void {
  if (record instanceof Resource) return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `new ${className}() is not for callers; get one from getDevice() and its methods`,
  );
}

/** Releases `resource` if `owner` is dropped undisposed. The record must not refer to its owner. */
export function releaseWhenCollected(owner: object, resource: Resource): void {
  collected.register(owner, resource, resource);
  countBytes(resource, 1);
}

/** A new object. While it is reachable, dropping the resource's owner releases nothing. Disposing the owner still does. */
export function keeperOf(resource: Resource): object {
  const keeper = {};
  keeperCounts.set(resource, (keeperCounts.get(resource) ?? 0) + 1);
  collected.register(keeper, resource, resource);
  return keeper;
}

/** Releases a resource that was given to `releaseWhenCollected`. */
export function releaseNow(resource: Resource): void {
  // The registry would hold the record until the event loop's next turn, however many a loop disposes before then.
  if (collected.unregister(resource)) countBytes(resource, -1);
  resource.release();
}
