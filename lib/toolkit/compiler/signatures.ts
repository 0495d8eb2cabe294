// The signatures of a module's kernels and variables, from the debug information that clang wrote for them.
import { fail, OffloadError } from '../../core/errors';
import {
  alignmentOf,
  alignUp,
  checkParameterLimits,
  checkValueType,
  isValueType,
  sizeOf,
  type ValueType,
} from '../../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../../core/signature';
import type { ImageRecord } from '../../image';
import * as ir from '../ir';
import { isConstType, qualifiedName, typeOf, TypeTooLarge } from './debug-types';
import { positionReaders } from './position';

/** Beyond this, NVIDIA's offsets depend on the GPU that the PTX is finally compiled for. */
const LARGEST_ALIGNMENT = 16;

/** Why no argument could be given for this parameter, if that is so. */
function obstacle(type: ValueType, printed: string, alignment: number): string | undefined {
  if (sizeOf(type) === 0) return 'is an empty struct, which takes no room; remove it, or give it a member';
  if (/^ptr addrspace\([35]\)/.test(printed)) {
    return 'points to shared or private memory, which the host cannot address; take an offset, and declare it as local()';
  }
  if (/^ptr addrspace\(4\)/.test(printed) && !printed.includes('byref(')) {
    return 'points to constant memory, which cannot be allocated; make it a pointer to const';
  }
  if (/^i(?!(1|8|16|32|64|128)\b)\d/.test(printed)) return 'is an integer of an unusual width; use a standard one';
  if (alignment > LARGEST_ALIGNMENT) {
    return `is aligned to ${alignment} bytes, and a parameter can be aligned to ${LARGEST_ALIGNMENT}; pass a pointer`;
  }
  return undefined;
}

/** The type of a parameter, within the limits. `what` names the parameter in a refusal. */
function parameterType(debug: ir.DebugInfo, node: ir.DebugNode | undefined, what: string): ValueType {
  try {
    const type = typeOf(debug, node);
    checkValueType(type, what);
    return type;
  } catch (error) {
    throw error instanceof TypeTooLarge ? fail('OL_ERRC_COMPILE_FAILURE', `${what} ${error.message}`) : error;
  }
}

function readParameters(debug: ir.DebugInfo, kernel: ir.Definition, name: string): Parameter[] {
  const [subprogram, printedParameters] = [debug.attachedTo(kernel.head), ir.parametersOf(kernel)];
  const types = debug.tuple(debug.node(subprogram?.fields.type)?.fields.types).slice(1);
  if (subprogram === undefined || types.length !== printedParameters.length || printedParameters.includes('...')) {
    const problem = `the parameters of the kernel ${name} cannot be read; it must not be variadic or nodebug`;
    throw fail('OL_ERRC_COMPILE_FAILURE', problem);
  }
  const names = new Map(
    debug.tuple(subprogram.fields.retainedNodes).map((each) => [each?.fields.arg, each?.fields.name]),
  );
  let end = 0;
  const parameters = printedParameters.map((printed, index): Parameter => {
    const parameterName = ir.unquote(names.get(String(index + 1))) || `arg${index}`;
    const what = `the parameter ${parameterName} of the kernel ${name}`;
    const declared = parameterType(debug, types[index], what);
    // The IR knows about packing and aligned typedefs, which the debug information hides.
    const alignment = Number(/\bby(?:val|ref)\(.*\balign (\d+)/.exec(printed)?.[1] ?? alignmentOf(declared));
    const problem = obstacle(declared, printed, alignment);
    if (problem) throw fail('OL_ERRC_COMPILE_FAILURE', `${what} ${problem}`);
    const isRecord = typeof declared === 'object' && (declared.kind === 'struct' || declared.kind === 'opaque');
    const [offset, size] = [alignUp(end, alignment), sizeOf(declared)];
    end = offset + size;
    return { name: parameterName, type: isRecord ? { ...declared, alignment } : declared, offset, size };
  });
  checkParameterLimits(
    parameters.map(({ type }) => type),
    `the kernel ${name}`,
  );
  return parameters;
}

/** A kernel's name in the source and in the image. */
export function namesOf(debug: ir.DebugInfo, kernel: ir.Definition): { name: string; symbol: string } {
  const [symbol, subprogram] = [ir.symbolOf(kernel.name), debug.attachedTo(kernel.head)];
  // A C symbol has no scope, whichever namespace declares it.
  return { name: symbol.startsWith('_Z') && subprogram ? qualifiedName(debug, subprogram) : symbol, symbol };
}

function readKernel(module: ir.Module, debug: ir.DebugInfo, kernel: ir.Definition): KernelSignature {
  const [{ name, symbol }, subprogram] = [namesOf(debug, kernel), debug.attachedTo(kernel.head)];
  const maxGroupSize = ir.launchBoundOf(module, kernel);
  try {
    return { name, symbol, parameters: readParameters(debug, kernel, name), ...(maxGroupSize ? { maxGroupSize } : {}) };
  } catch (error) {
    if (!(error instanceof OffloadError)) throw error;
    // A refusal reads like an error of clang's, at the kernel's line.
    const file = ir.unquote(debug.node(subprogram?.fields.file)?.fields.filename);
    throw fail('OL_ERRC_COMPILE_FAILURE', `${file && `${file}:${subprogram?.fields.line}: `}error: ${error.message}`);
  }
}

/** A variable whose type is beyond the limits can still be read and written, as any type that the caller names. */
function variableType(debug: ir.DebugInfo, node: ir.DebugNode | undefined): { type?: ValueType } {
  try {
    const type = typeOf(debug, node);
    return isValueType(type) ? { type } : {};
  } catch (error) {
    if (error instanceof TypeTooLarge) return {};
    throw error;
  }
}

/** The signature of the variable that a line defines, if it is in device memory and the host can look it up. */
function readGlobal(debug: ir.DebugInfo, line: string): GlobalSignature[] {
  const global = ir.parseVariable(line);
  if (!global || /\b(private|internal|extern(al|_weak)|appending|addrspace\([35]\)) /.test(global.traits)) return [];
  const [symbol, variable] = [ir.symbolOf(global.name), debug.node(debug.attachedTo(line)?.fields.var)];
  // The compiler's own variables have no debug information, and those of our headers are not the user's.
  if (variable === undefined || symbol.startsWith('__offload_')) return [];
  const declared = debug.node(variable.fields.type);
  const name = symbol.startsWith('_Z') ? qualifiedName(debug, variable) : symbol;
  const readOnly = global.isFixed || isConstType(debug, declared);
  return [{ name, symbol, ...variableType(debug, declared), ...(readOnly ? { readOnly } : {}) }];
}

/** The signatures of a module's variables. */
export function readGlobals({ lines }: ir.Module, debug: ir.DebugInfo): GlobalSignature[] {
  return lines.flatMap((line) => readGlobal(debug, line));
}

/** The signatures of a module's kernels and variables, with each parameter where C would put it. */
export function readSignatures(module: ir.Module): ImageRecord {
  const debug = new ir.DebugInfo(module);
  const readers = positionReaders(module);
  const kernels = module.definitions
    .filter(ir.isKernel)
    .map((kernel) => ({ ...readKernel(module, debug, kernel), readsPosition: readers.has(kernel.name) }));
  return { kernels, globals: readGlobals(module, debug) };
}

/** The signatures at the offsets, and with the limits, that a GPU's own image declares. */
export function placeSignatures(record: ImageRecord, declared: readonly KernelSignature[]): ImageRecord {
  const bySymbol = new Map(declared.map((kernel) => [kernel.symbol, kernel]));
  const sizesOf = (kernel?: KernelSignature): string | undefined =>
    kernel?.parameters.map(({ size }) => size).join(', ');
  const place = (kernel: KernelSignature): KernelSignature => {
    const own = bySymbol.get(kernel.symbol);
    if (own === undefined || sizesOf(own) !== sizesOf(kernel)) {
      throw fail(
        'OL_ERRC_COMPILE_FAILURE',
        `the kernel ${kernel.name} has parameters of (${sizesOf(kernel)}) bytes, but the compiled image ` +
          (own ? `takes (${sizesOf(own)}); put those that differ in a struct` : 'lacks it'),
      );
    }
    const parameters = kernel.parameters.map((each, index) => ({ ...each, offset: own.parameters[index].offset }));
    return { ...kernel, ...own, name: kernel.name, parameters };
  };
  return { ...record, kernels: record.kernels.map(place) };
}
