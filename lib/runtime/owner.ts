import type { Resource } from '../memory/resource';
import { checkRecord, releaseNow, releaseWhenCollected } from './ownership';

/** Something that owns a native resource, until it is disposed or collected. */
export abstract class Owner implements Disposable {
  readonly #resource: Resource;

  /** @internal */
  constructor(resource: Resource) {
    checkRecord(resource, new.target.name);
    this.#resource = resource;
    releaseWhenCollected(this, resource);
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
