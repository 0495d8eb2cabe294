import { type OffloadError, show } from '../core/errors';
import { type HandleKind, invalid, notA } from '../liboffload/handle-kinds';
import type { Resource } from '../memory/resource';
import { checkRecord, releaseNow, releaseWhenCollected } from './ownership';

const NOT_SHAREABLE = 'a copy, such as postMessage makes, cannot stand for one, so let each thread make its own';

/** The refusal of a value that is not one of the package's objects, though it may look like one. */
export function notTheObject(kind: HandleKind, value: unknown, name: string, wanted: string): OffloadError {
  if (typeof value !== 'object' || value === null) return notA(kind, value, name, wanted);
  return invalid(kind, `${name} is ${show(value)}; give ${wanted} (${NOT_SHAREABLE})`);
}

/** Something that owns a native resource, until it is disposed or collected. */
export abstract class Owner implements Disposable {
  readonly #resource: Resource;

  /** @internal */
  constructor(resource: Resource) {
    checkRecord(resource, new.target.name);
    this.#resource = resource;
    // What the package keeps for itself is only lent to this object.
    if (!resource.internal) releaseWhenCollected(this, resource);
  }

  /** Whether it has been disposed, or its handle destroyed through `llvm-offload/c`. */
  get disposed(): boolean {
    return this.#resource.released;
  }

  /** Releases it once the queued work that uses it is over. Disposing again does nothing. */
  dispose(): void {
    releaseNow(this.#resource);
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}
