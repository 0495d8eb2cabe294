// Depend objects, laid out as clang builds them for `#pragma omp depobj`.
import { types } from 'node:util';
import { addressOf, once } from '../../bindings/native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND } from '../../bindings/openmp';
import { oncePerThread } from '../../bindings/openmp-shared';
import { hex, refuse, show } from '../core/errors';
import { Allocation } from '../memory/allocations';
import { OPENMP_CODES, spanAt } from '../memory/spans';
import type { Dependence } from './dependences';
import { taskGraph } from './graph';

/** OpenMP's dependence types. */
export type DependKind = keyof typeof FLAGS_OF_KIND;

/** The options of everything that joins the task graph. */
export interface DependOptions {
  /** What it must wait for, and what later operations wait for it by. */
  readonly depend?: readonly Depobj[];
}

/** libomp ignores a dependence on 0, and takes this one to mean all memory. */
const ALL_MEMORY = 2n ** 64n - 1n;

// Tokens get addresses that no memory can have. The counter is the thread's, as libomp's table of addresses is.
const tokenCounter = oncePerThread('tokens', () => ({ next: 0xa5a5n << 48n }));

/** The addresses of tokens, and the depobjs whose handles have been asked for. It keeps neither alive. */
const registry = once(() => {
  const byHandle = new Map<bigint, WeakRef<Depobj>>();
  const collected = new FinalizationRegistry<[handle: bigint, address: bigint]>(([handle, address]) => {
    if (byHandle.get(handle)?.deref() === undefined) byHandle.delete(handle);
    taskGraph.unshare(address);
  });
  return { tokens: new WeakMap<object, bigint>(), byHandle, collected };
});

/** The address that stands for an object in a dependence. */
function tokenAddress(token: object): bigint {
  const { tokens } = registry();
  if (!tokens.has(token)) tokens.set(token, (tokenCounter().next += 4n));
  return tokens.get(token) as bigint;
}

function rangeOfAllocation(allocation: Allocation): [address: bigint, byteLength: number] {
  if (allocation.released) throw refuse('OFFLOAD_FAIL', 'the array to depend on has been disposed');
  return [allocation.byteLength === 0 ? tokenAddress(allocation) : allocation.base, allocation.byteLength];
}

function rangeOfBuffer(view: ArrayBufferView): [address: bigint, byteLength: number] {
  const { allocation } = spanAt(view, 'the array to depend on', OPENMP_CODES);
  if (allocation !== null) return rangeOfAllocation(allocation);
  const { buffer } = view;
  return [buffer.byteLength === 0 ? tokenAddress(buffer) : addressOf(new DataView(buffer)), buffer.byteLength];
}

function rangeOf(on: unknown): [address: bigint, byteLength: number] {
  if (typeof on === 'bigint') {
    if (on > 0n && on < ALL_MEMORY) return [on, 1];
    throw refuse(
      'OFFLOAD_FAIL',
      `the address to depend on is ${hex(on)}; it must be from 0x1 to ${hex(ALL_MEMORY - 1n)}`,
    );
  }
  if (on === null || (typeof on !== 'object' && typeof on !== 'function')) {
    throw refuse('OFFLOAD_FAIL', `cannot depend on ${show(on)}; give an array, an address as a bigint, or any object`);
  }
  if (types.isArrayBufferView(on)) return rangeOfBuffer(on);
  if (types.isAnyArrayBuffer(on) && on.byteLength > 0) return rangeOfBuffer(new DataView(on));
  // DeviceArray belongs to the layer above, so it is known by its record.
  if ('allocation' in on && on.allocation instanceof Allocation) return rangeOfAllocation(on.allocation);
  return [tokenAddress(on), 1];
}

function flagsOf(kind: unknown): number {
  if (typeof kind === 'string' && Object.hasOwn(FLAGS_OF_KIND, kind)) return FLAGS_OF_KIND[kind as DependKind];
  throw refuse(
    'OFFLOAD_FAIL',
    `${show(kind)} is no dependence kind; use one of ${Object.keys(FLAGS_OF_KIND).join(', ')}`,
  );
}

/** One dependence, for any number of copies and tasks. Updating or disposing it affects none already submitted. */
export class Depobj implements Disposable {
  /** @internal */
  dependence: Dependence;
  /** The `omp_depend_t`. */
  readonly #pointer: bigint;
  /** A record that holds the count, 1, and then the dependence's. */
  readonly #records = new BigUint64Array(new ArrayBuffer(2 * DEPENDENCE_WORDS * 8));
  #kind: DependKind;
  #disposed = false;
  /** True once native code may have been given it. */
  #isShared = false;

  /** @internal */
  constructor(kind: DependKind, on: unknown) {
    const flags = flagsOf(kind);
    const [address, byteLength] = rangeOf(on);
    this.#kind = kind;
    this.#records.set([1n, 0n, 0n, address, BigInt(byteLength), BigInt(flags)]);
    this.dependence = { address, flags, target: on };
    this.#pointer = addressOf(this.#records) + BigInt(DEPENDENCE_WORDS * 8);
  }

  /** The `omp_depend_t`, for native code. It is valid for as long as this object is kept and not disposed. */
  get handle(): bigint {
    if (!this.#disposed && !this.#isShared) {
      this.#isShared = true;
      taskGraph.share(this.dependence);
      registry().byHandle.set(this.#pointer, new WeakRef(this));
      registry().collected.register(this, [this.#pointer, this.dependence.address], this);
    }
    return this.#pointer;
  }

  /** Its dependence type. */
  get kind(): DependKind {
    return this.#kind;
  }

  /** Whether `dispose` has been called. */
  get disposed(): boolean {
    return this.#disposed;
  }

  /** Changes the kind, as `depobj(...) update(kind)` does. */
  update(kind: DependKind): void {
    if (this.#disposed) throw refuse('OFFLOAD_FAIL', 'the depobj has been disposed');
    const flags = flagsOf(kind);
    this.#kind = kind;
    this.#records[2 * DEPENDENCE_WORDS - 1] = BigInt(flags);
    this.dependence = { ...this.dependence, flags };
  }

  /** Ends its use, as `depobj(...) destroy` does. */
  dispose(): void {
    this.#disposed = true;
    this.dependence = { ...this.dependence, target: null };
    if (!this.#isShared) return;
    this.#isShared = false;
    registry().byHandle.delete(this.#pointer);
    registry().collected.unregister(this);
    taskGraph.unshare(this.dependence.address);
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Depobj(${this.#disposed ? 'disposed' : `${this.#kind}: ${hex(this.dependence.address)}`})`;
  }
}

/**
 * A dependence on an array, an address or any other object. An array, or any view of it, names its whole allocation
 * or buffer; addresses and other objects match only themselves.
 */
export function depobj(kind: DependKind, on: ArrayBufferView | bigint | object): Depobj {
  return new Depobj(kind, on);
}

/** As in libomp, an operation that names an address with two kinds writes it. */
function mergeByAddress(depobjs: readonly Depobj[]): Dependence[] {
  const merged = new Map<bigint, Dependence>();
  for (const { dependence } of depobjs) {
    const differs = (merged.get(dependence.address) ?? dependence).flags !== dependence.flags;
    merged.set(dependence.address, differs ? { ...dependence, flags: FLAGS_OF_KIND.inout } : dependence);
  }
  return [...merged.values()];
}

function liveDepobj(item: unknown): Depobj | null {
  const found = typeof item === 'bigint' ? registry().byHandle.get(item)?.deref() : item;
  return found instanceof Depobj && !found.disposed ? found : null;
}

/** Checks the first `count` items of a list, each a depobj or its handle. It gives one dependence for each address. */
export function checkDepobjs(list: ArrayLike<unknown>, count: number, name: string): Dependence[] {
  const depobjs: Depobj[] = [];
  for (let index = 0; index < count; index++) {
    const item = list[index];
    const found = liveDepobj(item);
    if (found === null) {
      const problem = item instanceof Depobj ? 'has been disposed' : `is ${show(item)}, which is no live depobj`;
      throw refuse('OFFLOAD_FAIL', `${name}[${index}] ${problem}; make one with depobj(kind, on)`);
    }
    depobjs.push(found);
  }
  return mergeByAddress(depobjs);
}

/** Refuses anything but an object with some of these keys. A misspelt one would silently lose an ordering or a copy. */
export function checkKeys(value: unknown, names: readonly string[], what: 'option' | 'list'): void {
  if (
    typeof value !== 'object' ||
    value === null ||
    Array.isArray(value) ||
    ArrayBuffer.isView(value) ||
    value instanceof Depobj
  ) {
    throw refuse('OFFLOAD_FAIL', `the ${what}s are ${show(value)}; give an object, { ${names.join(', ')} }`);
  }
  for (const key in value) {
    if (names.includes(key)) continue;
    const known = names.length === 1 ? `the only one is ${names[0]}` : `they are ${names.join(', ')}`;
    throw refuse('OFFLOAD_FAIL', `${show(key)} is no ${what} of this call; ${known}`);
  }
}

const ONLY_DEPEND = ['depend'];

/** Checks options that may have these names, and gives their `depend`, or null if there is none. */
export function readDependOptions(options: unknown, names: readonly string[] = ONLY_DEPEND): Dependence[] | null {
  if (options === undefined) return null;
  checkKeys(options, names, 'option');
  const { depend } = options as { depend?: unknown };
  if (depend === undefined) return null;
  if (!Array.isArray(depend)) throw refuse('OFFLOAD_FAIL', `depend is ${show(depend)}; give an array of depobjs`);
  return checkDepobjs(depend, depend.length, 'depend');
}

/** What a refused call meant to depend on, as far as its options tell. */
export function intendedDependences(options: unknown): Dependence[] {
  const list = Array.isArray(options) ? options : (options as DependOptions | null | undefined)?.depend;
  return mergeByAddress([list].flat().filter((item) => item instanceof Depobj));
}
