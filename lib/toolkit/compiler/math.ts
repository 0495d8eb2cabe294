// A GPU has no instruction for sinf and its kin. This points the IR's calls to them at a device math library.
import { refuse } from '../../core/errors';
import {
  declare,
  declaredFunctions,
  type Module,
  operationOf,
  parseCall,
  renameDeclarations,
  resultOf,
  splitList,
} from '../ir';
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

/** Replaces each instruction for which `rewrite` gives others. It may add to `needed` what those call. */
function rewriteLines(module: Module, rewrite: (line: string, needed: string[]) => string[] | undefined): void {
  const needed: string[] = [];
  for (const block of module.definitions.flatMap(({ blocks }) => blocks)) {
    block.lines = block.lines.flatMap((line) => rewrite(line, needed) ?? line);
  }
  declare(module, needed);
}

/** The C++ library's `fmod` is the instruction `frem`, which for NVIDIA becomes the inexact `x - trunc(x / y) * y`. */
function callForRemainder(line: string, needed: string[]): string[] | undefined {
  const [start, type] = /^frem (?:\w+ )*?(float|double) /.exec(operationOf(line)) ?? [];
  if (start === undefined) return undefined;
  const [x, y] = splitList(operationOf(line), start.length);
  const callee = `${type} @fmod${type === 'float' ? 'f' : ''}`;
  needed.push(`declare ${callee}(${type}, ${type})`);
  return [`${resultOf(line)} = call ${callee}(${type} ${x}, ${type} ${y})`];
}

/** NVIDIA's code generator crashes on the intrinsics for `lround` and `lrint`. They round, and then convert. */
function roundThenConvert(line: string, needed: string[]): string[] | undefined {
  const call = line.includes('@llvm.l') ? parseCall(line) : null;
  const [, how, integer, bits] = /^@llvm\.ll?(round|rint)\.(i\d+)\.f(32|64)$/.exec(call?.callee ?? '') ?? [];
  if (!call?.result || how === undefined) return undefined;
  const [type, whole] = [bits === '32' ? 'float' : 'double', `%"whole.${call.result.replace(/[%"]/g, '')}"`];
  const [round, convert] = [`${type} @llvm.${how}.f${bits}`, `${integer} @llvm.fptosi.sat.${integer}.f${bits}`];
  needed.push(`declare ${round}(${type})`, `declare ${convert}(${type})`);
  return [`${whole} = call ${round}(${call.operands[0]})`, `${call.result} = call ${convert}(${type} ${whole})`];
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
  if (target.startsWith('sm_')) {
    rewriteLines(module, (line, needed) => callForRemainder(line, needed) ?? roundThenConvert(line, needed));
  }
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
