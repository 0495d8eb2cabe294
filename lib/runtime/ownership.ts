import type { Resource } from '../c/resource';

/** Called with each resource that is about to be released because its owner was dropped. */
export const collectionListeners = new Set<(resource: Resource) => void>();

const collected = new FinalizationRegistry<Resource>((resource) => {
  if (!resource.released) collectionListeners.forEach((listener) => listener(resource));
  resource.release();
});

/** Releases `resource` if `owner` is dropped undisposed. The record must not refer to its owner. */
export function releaseWhenCollected(owner: object, resource: Resource): void {
  collected.register(owner, resource, resource);
}

export function releaseNow(resource: Resource): void {
  // The registry would hold the record until the event loop's next turn, however many a loop disposes before then.
  collected.unregister(resource);
  resource.release();
}
