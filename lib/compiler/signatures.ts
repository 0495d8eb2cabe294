// The signatures of a module's kernels and variables, from the debug information that clang wrote for them.
import { fail, type OffloadError } from '../core/errors';
import { alignmentOf, alignUp, isValueType, sizeOf, type ValueType } from '../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../core/signature';
import type { ImageRecord } from '../image';
import { isConstType, typeOf } from './debug-types';
import { type DebugNode, type IrKernel, IrModule, unquote } from './ir';

/** Beyond this, NVIDIA's offsets depend on the GPU that the PTX is finally compiled for. */
const LARGEST_ALIGNMENT = 16;

function qualifiedName(module: IrModule, node: DebugNode | undefined): string {
  if (node === undefined || node.kind === 'DIFile' || node.kind === 'DICompileUnit') return '';
  const name = unquote(node.fields.name).replace(/> (?=>)/g, '>');
  return [qualifiedName(module, module.node(node.fields.scope)), name].filter(Boolean).join('::');
}

/** Why no argument could be given for this parameter, if that is so. */
function obstacle(type: ValueType, printed: string, alignment: number): string | undefined {
  if (!isValueType(type)) return 'has a type that is nested too deeply';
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

function readKernel(module: IrModule, kernel: IrKernel): KernelSignature {
  const { symbol, subprogram } = kernel;
  // A C symbol has no scope, whichever namespace declares it.
  const name = symbol.startsWith('_Z') && subprogram ? qualifiedName(module, subprogram) : symbol;
  const refusal = (problem: string): OffloadError => {
    const file = unquote(module.node(subprogram?.fields.file)?.fields.filename);
    return fail('OL_ERRC_COMPILE_FAILURE', `${file && `${file}:${subprogram?.fields.line}: `}error: ${problem}`);
  };
  const types = module.tuple(module.node(subprogram?.fields.type)?.fields.types).slice(1);
  if (subprogram === undefined || types.length !== kernel.parameters.length || kernel.parameters.includes('...')) {
    throw refusal(`the parameters of the kernel ${name} cannot be read; it must not be variadic or nodebug`);
  }
  const variables = module.tuple(subprogram.fields.retainedNodes);
  let end = 0;
  const parameters = kernel.parameters.map((printed, index): Parameter => {
    const variable = variables.find((candidate) => Number(candidate?.fields.arg) === index + 1);
    const parameterName = unquote(variable?.fields.name) || `arg${index}`;
    const declared = typeOf(module, types[index]);
    // The IR knows about packing and aligned typedefs, which the debug information hides.
    const alignment = Number(/\bby(?:val|ref)\(.*\balign (\d+)/.exec(printed)?.[1] ?? alignmentOf(declared));
    const problem = obstacle(declared, printed, alignment);
    if (problem) throw refusal(`the parameter ${parameterName} of the kernel ${name} ${problem}`);
    const isRecord = typeof declared === 'object' && (declared.kind === 'struct' || declared.kind === 'opaque');
    const [offset, size] = [alignUp(end, alignment), sizeOf(declared)];
    end = offset + size;
    return { name: parameterName, type: isRecord ? { ...declared, alignment } : declared, offset, size };
  });
  const bound = /"nvvm\.(?:max|req)ntid"="([\d,]+)"/.exec(kernel.attributes)?.[1];
  const maxGroupSize = bound?.split(',').reduce((product, extent) => product * Number(extent), 1);
  return { name, symbol, parameters, ...(maxGroupSize ? { maxGroupSize } : {}) };
}

export function readSignatures(ir: string): ImageRecord {
  const module = new IrModule(ir);
  const globals = module.globals().flatMap(({ symbol, isConstant, variable }): GlobalSignature[] => {
    // The compiler's own variables have no debug information.
    if (variable === undefined) return [];
    const declared = module.node(variable.fields.type);
    const type = typeOf(module, declared);
    const name = symbol.startsWith('_Z') ? qualifiedName(module, variable) : symbol;
    const readOnly = isConstant || isConstType(module, declared);
    return [{ name, symbol, ...(isValueType(type) ? { type } : {}), ...(readOnly ? { readOnly } : {}) }];
  });
  return { kernels: module.kernels().map((kernel) => readKernel(module, kernel)), globals };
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
    return { ...own, name: kernel.name, parameters };
  };
  return { ...record, kernels: record.kernels.map(place) };
}
