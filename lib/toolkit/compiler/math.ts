// A GPU has no instruction for sinf and its kin. This points the IR's calls to them at a device math library.
import { refuse } from '../../core/errors';
import { declaredFunctions, type Module, renameDeclarations } from '../ir';
import type { MathLibrary } from './vendor-files';

// prettier-ignore
const FUNCTIONS = new Set([
  'acos', 'acosh', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'cbrt', 'cos', 'cosh', 'erf', 'erfc', 'exp', 'exp10',
  'exp2', 'expm1', 'fmod', 'hypot', 'ilogb', 'lgamma', 'log', 'log10', 'log1p', 'log2', 'logb', 'nextafter', 'pow',
  'remainder', 'sin', 'sinh', 'tan', 'tanh', 'tgamma', 'j0', 'j1', 'jn', 'y0', 'y1', 'yn',
]);

/** The headers make these instructions. They are calls only in a source that declares them itself. */
const INSTRUCTIONS = new Set([
  'ceil',
  'copysign',
  'fabs',
  'floor',
  'fma',
  'fmax',
  'fmin',
  'rint',
  'round',
  'sqrt',
  'trunc',
]);

interface MathFunction {
  readonly stem: string;
  readonly isSingle: boolean;
}

/** The function behind `sinf`, `sin`, or the intrinsic that `__builtin_sinf` becomes. */
function mathFunctionOf(symbol: string): MathFunction | undefined {
  const intrinsic = /^llvm\.(\w+)\.f(32|64)$/.exec(symbol);
  if (intrinsic)
    return FUNCTIONS.has(intrinsic[1]) ? { stem: intrinsic[1], isSingle: intrinsic[2] === '32' } : undefined;
  const isKnown = (stem: string): boolean => FUNCTIONS.has(stem) || INSTRUCTIONS.has(stem);
  if (isKnown(symbol)) return { stem: symbol, isSingle: false };
  return symbol.endsWith('f') && isKnown(symbol.slice(0, -1))
    ? { stem: symbol.slice(0, -1), isSingle: true }
    : undefined;
}

function nameIn(maker: MathLibrary['maker'], { stem, isSingle }: MathFunction): string {
  if (maker === 'amd') return `__ocml_${stem}_f${isSingle ? 32 : 64}`;
  return `${maker === 'nvidia' ? '__nv_' : ''}${stem}${isSingle ? 'f' : ''}`;
}

/**
 * Renames the module's math calls to the library's names, and returns the files to link it with: none, if it calls no
 * such function. `remedy` says how to get a library.
 */
export function bindMath(
  module: Module,
  library: MathLibrary | undefined,
  target: string,
  remedy: string,
): readonly string[] {
  const used = declaredFunctions(module).flatMap((name) => mathFunctionOf(name.slice(1)) ?? []);
  if (used.length === 0) return [];
  if (library === undefined) {
    const names = [...new Set(used.map((each) => nameIn('llvm', each)))].join(', ');
    throw refuse(
      'OL_ERRC_HOST_TOOL_NOT_FOUND',
      `The source calls ${names}, which on ${target} needs a device math library, and none was found. ${remedy}`,
    );
  }
  renameDeclarations(module, (name) => {
    const found = mathFunctionOf(name.slice(1));
    return found && `@${nameIn(library.maker, found)}`;
  });
  return library.files;
}

/** The flags that make clang link in what a module needs from these bitcode files. */
export function linkFlags(paths: readonly string[]): string[] {
  return paths.flatMap((path) => ['-Xclang', '-mlink-builtin-bitcode', '-Xclang', path]);
}
