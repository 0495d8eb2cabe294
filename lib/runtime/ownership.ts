// Frees the resources of objects that are dropped without being disposed.
import { addon } from '../../bindings/addon';
import { Allocation, ledger } from '../memory/allocations';
import { Resource } from '../memory/resource';
import { refuse } from '../core/errors';

/** The collector sees only a small object. Told of the memory behind it, it runs as often as it would for typed arrays. */
function countBytes(resource: Resource, sign: 1 | -1): void {
  if (resource instanceof Allocation) addon().engine.countExternalBytes(sign * resource.byteLength);
}

const collected = new FinalizationRegistry<Resource>((resource) => {
  if (resource.keepers-- > 0) return;
  countBytes(resource, -1);
  if (!resource.released) ledger.collectionListeners.forEach((listener) => listener(resource));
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
  resource.keepers++;
  collected.register(keeper, resource, resource);
  return keeper;
}

/** Releases a resource that was given to `releaseWhenCollected`. */
export function releaseNow(resource: Resource): void {
  // The registry would hold the record until the event loop's next turn, however many a loop disposes before then.
  if (collected.unregister(resource)) countBytes(resource, -1);
  resource.release();
}
