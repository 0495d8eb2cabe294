// The source names of an image's kernels and variables: reading them from symbols, and finding an item by its name.
import { sizeOf } from '../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../core/signature';
import { demangle, spell } from './demangle';

/** A kernel or a variable. */
interface Named {
  readonly name: string;
  readonly symbol: string;
  readonly requestedAs?: readonly string[];
}

/** A kernel of an image built elsewhere, with the name and the parameter types that its symbol tells. */
export function namedKernel(kernel: Omit<KernelSignature, 'name'>): KernelSignature {
  const source = demangle(kernel.symbol);
  const declared = source?.parameters?.length === kernel.parameters.length ? source.parameters : [];
  const typed = (parameter: Parameter, index: number): Parameter => {
    const type = declared[index]?.type;
    return type !== undefined && sizeOf(type) === parameter.size ? { ...parameter, type } : parameter;
  };
  return { name: source?.name ?? kernel.symbol, ...kernel, parameters: kernel.parameters.map(typed) };
}

/** A variable of an image built elsewhere, with the name that its symbol tells. */
export function namedGlobal(symbol: string): GlobalSignature {
  return { name: demangle(symbol)?.name ?? symbol, symbol };
}

/** Overloads share a name, so each gets its parameter types too: `fill(int *)`, `fill(float *)`. */
export function tellOverloadsApart(kernels: readonly KernelSignature[]): KernelSignature[] {
  const counts = new Map<string, number>();
  for (const { name } of kernels) counts.set(name, (counts.get(name) ?? 0) + 1);
  return kernels.map((kernel) => {
    if (counts.get(kernel.name) === 1) return kernel;
    const parameters = demangle(kernel.symbol)?.parameters;
    return { ...kernel, name: parameters ? `${kernel.name}(${spell(parameters)})` : kernel.symbol };
  });
}

// prettier-ignore
const STANDARD_TYPEDEFS = {
  'std::size_t': 'unsigned long', 'std::ptrdiff_t': 'long', 'std::uintptr_t': 'unsigned long', 'std::intptr_t': 'long',
  'std::int8_t': 'signed char', 'std::int16_t': 'short', 'std::int32_t': 'int', 'std::int64_t': 'long',
  'std::uint8_t': 'unsigned char', 'std::uint16_t': 'unsigned short', 'std::uint32_t': 'unsigned int',
  'std::uint64_t': 'unsigned long', ushort: 'unsigned short', uint: 'unsigned int', ulong: 'unsigned long',
  half: '__half', half2: '__half2', nv_bfloat16: '__nv_bfloat16', nv_bfloat162: '__nv_bfloat162',
  true: '1', false: '0',
};

const INTEGER_TYPE = /\b(?:unsigned|signed|short|long|int|char)(?:\s+(?:unsigned|signed|short|long|int|char))*\b/g;
const LITERAL = /'(?:\\x([\da-f]+)|([^\\]))'|\b(0x[\da-f]+|\d+)[ul]*\b/gi;

const withoutSpaces = (text: string): string => text.replace(/\s+/g, '');
const endsInName = (qualified: string, name: string): boolean => qualified === name || qualified.endsWith(`::${name}`);

/** One spelling for `unsigned`, `unsigned int` and `int unsigned`, and likewise for the other integer types. */
function integerType(spelling: string): string {
  const words = spelling.split(/\s+/);
  const isImplied = (word: string): boolean => word === 'int' || (word === 'signed' && !words.includes('char'));
  return (
    words
      .filter((word) => !isImplied(word))
      .sort()
      .join(' ') || 'int'
  );
}

/** Rewrites a name's template arguments and parameters so that all ways to spell them agree: `16U` and `0x10` as `16`. */
function canonical(name: string): string {
  const known = Object.entries(STANDARD_TYPEDEFS);
  const meaningOf = (word: string): string => known.find(([typedef]) => endsInName(typedef, word))?.[1] ?? word;
  const valueOf = (_: string, code?: string, character?: string, digits?: string): string =>
    String(character?.charCodeAt(0) ?? BigInt(digits ?? `0x${code}`));
  const rewrite = (list: string): string =>
    list
      .replace(LITERAL, valueOf)
      .replace(/[A-Za-z_]\w*(::\w+)*/g, meaningOf)
      .replace(/\([\w: ]+\)(?=-?\d)/g, '')
      .replace(INTEGER_TYPE, integerType);
  return withoutSpaces(name.replace(/[<(].*/s, rewrite));
}

/**
 * Finds a kernel or a variable by its symbol, by its name in the source, or as it was requested. White space does not
 * count, nor how numbers and standard types are spelled. The namespace and the arguments may be left out if one item fits.
 */
export function findNamed<Item extends Named>(items: readonly Item[] | null, name: string): Item | null {
  const wanted = withoutSpaces(name);
  const exact =
    items?.find((item) => item.symbol === name) ??
    items?.find((item) => withoutSpaces(item.name) === wanted) ??
    items?.find((item) => item.requestedAs?.some((each) => withoutSpaces(each) === wanted));
  if (exact !== undefined || items === null) return exact ?? null;
  const onlyOne = (fits: (item: Item) => boolean): Item | null => {
    const found = items.filter(fits);
    return found.length === 1 ? found[0] : null;
  };
  const isShortened = (whole: string): boolean =>
    [whole, whole.replace(/[<(].*/, '')].some((form) => endsInName(form, wanted));
  return (
    onlyOne((item) => isShortened(withoutSpaces(item.name))) ??
    onlyOne((item) => canonical(item.name) === canonical(name)) ??
    onlyOne((item) => endsInName(canonical(item.name), canonical(name)))
  );
}
