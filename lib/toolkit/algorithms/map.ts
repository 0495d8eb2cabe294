// map, which runs one thread for each element.
import type { ElementType } from '../../core/elements';
import { refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { input, output, struct } from '../../core/parameters';
import { helper, kernel, type ReadonlyKernelArray, type TypeScriptKernel } from '../language';
import type { AnyFunction } from '../language/uses';
import {
  checkApartOrSame,
  checkSameLength,
  type ElementArray,
  elementType,
  operand,
  type TypeOf,
  type ValueOf,
  type ValueOfType,
} from './arrays';
import { type AlgorithmOptions, type Call, type OnDevice, run, WHERE } from './call';
import { applying, checkFunction, defineOnce } from './definitions';

/** What a store into an element of type `T` takes. */
type Storable<T> = ValueOfType<T> extends number ? number | boolean : ValueOfType<T>;

/** The sources as one parameter: a tree that halves their list, with an array at each leaf. */
type Tree = ReadonlyKernelArray<number> & { readonly left: Tree; readonly right: Tree };

type Reader = (tree: Tree, index: number) => number[];

/** Builds such a tree, or something of its shape, from at least one leaf. */
function treeOf<Node>(leaves: Node[], join: (left: Node, right: Node) => Node): Node {
  if (leaves.length === 1) return leaves[0];
  const middle = leaves.length >> 1;
  return join(treeOf(leaves.slice(0, middle), join), treeOf(leaves.slice(middle), join));
}

/** A helper that gives the tuple of all the sources' elements at an index. */
function readerOf(types: ElementType[]): Reader {
  if (types.length === 0) return () => [];
  return treeOf<Reader>(
    types.map(() => (source, index) => [source[index]]),
    (first, second) =>
      helper(({ left, right }, index) => [...first(left, index), ...second(right, index)], {
        uses: () => [first, second],
      }),
  );
}

/** Takes `[destination, sources]`. With no sources, the second is unused. */
export function mapKernel(type: ElementType, sourceTypes: ElementType[], fn: AnyFunction): TypeScriptKernel {
  checkFunction(fn, 'the function', '(x, y) => x + y');
  return defineOnce(['map', type, fn, ...sourceTypes], () => {
    const [read, apply] = [readerOf(sourceTypes), applying(fn)];
    const leaves = sourceTypes.map((each): unknown => input(each));
    const Sources = leaves.length === 0 ? 'bool' : treeOf(leaves, (left, right) => struct({ left, right } as never));
    return kernel(
      [output(type as 'f64'), Sources as never],
      function map(thread, destination, sources: Tree) {
        const index = thread.globalId.x;
        if (index < destination.length) destination[index] = apply(read(sources, index), index);
      },
      { uses: () => [read, apply] },
    );
  });
}

/** Enqueues a kernel from `mapKernel`. */
export function enqueueMap(call: Call, mapper: TypeScriptKernel, destination: OnDevice, sources: OnDevice[]): void {
  const tree = sources.length > 0 && treeOf<unknown>(sources, (left, right) => ({ left, right }));
  call.launch(mapper, [destination, tree], { threads: destination.length });
}

function checkList(list: unknown, what: string, example: string): void {
  if (Array.isArray(list)) return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} are ${show(list)}; give a list, such as ${example}`);
}

/** The kernels that `map` runs for a destination of this type, sources of those, and this function. */
export function mapKernels<T extends ElementType, const Types extends readonly ElementType[]>(
  type: T,
  sourceTypes: Types,
  fn: (...args: [...{ [Index in keyof Types]: ValueOfType<Types[Index]> }, index: number]) => Storable<T>,
): TypeScriptKernel[] {
  checkList(sourceTypes, 'the types of the sources', "['f32']");
  const types = sourceTypes.map((each, index) => elementType(each, `the type of source ${index}`));
  return [mapKernel(elementType(type, 'the type'), types, fn)];
}

/**
 * Sets each element of `destination` to what `fn` gives for the sources' elements at that index, and for the index.
 * The result is converted as a store converts it. The destination may be one of the sources.
 *
 * @example
 * await map(total, [price, quantity], (p, q) => p * q);
 */
export async function map<Destination extends ElementArray, const Sources extends readonly ElementArray[]>(
  destination: Destination,
  sources: Sources,
  fn: (
    ...args: [...{ [Index in keyof Sources]: ValueOf<Sources[Index]> }, index: number]
  ) => Storable<TypeOf<Destination>>,
  options?: AlgorithmOptions,
): Promise<void> {
  const where = checkOptions(options, WHERE, 'map');
  const to = operand(destination, 'the destination');
  checkList(sources, 'the sources', '[x] or [x, y]');
  const from = Array.from(sources, (source, index) => operand(source, `source ${index}`));
  for (const source of from) {
    checkSameLength(to, source);
    checkApartOrSame(to, source);
  }
  const types = from.map(({ type }) => type);
  const mapper = mapKernel(to.type, types, fn);
  await run([to, ...from], where, (call) => {
    if (to.length === 0) return;
    const inputs = from.map((source) => call.input(source));
    enqueueMap(call, mapper, call.output(to), inputs);
  });
}
