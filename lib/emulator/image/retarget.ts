// The first step: makes nvptx64 IR valid for the host, and gives each kernel a body that everything is inlined into.
import { alignUp } from '../../core/parameters';
import * as ir from '../../toolkit/ir';
import { hostTriple } from '../host';
import { type Entry, MAX_GROUP_THREADS, type Parameter, type Space, type Variable } from './abi';
import { DRIVER_FUNCTIONS, isInCLibrary, isPureMath } from './externals';
import { expandAssembly } from './ptx/inline';

/**
 * What every function in an image has. SafeStack keeps local arrays away from return addresses. Probes make a large
 * frame hit the stack's guard. Without tail calls, endless recursion overflows as it does on a GPU.
 */
export const FUNCTION_ATTRIBUTES =
  'nounwind safestack null_pointer_is_valid "no-builtins" "probe-stack"="inline-asm" "disable-tail-calls"="true"';

const DROPPED = /^(target |source_filename|attributes #|\$|!nvvm|@llvm\.(compiler\.)?used |module asm)/;
const LINKAGE =
  /^define ((private|internal|available_externally|linkonce\w*|weak\w*|dso_local|hidden|protected|ptx_\w+) )*/;
const WAITING_INTRINSICS = /^@nvvm\.(bar|matrix$|shfl|vote|match|redux|activemask|nanosleep|exit)/;
const SPACE_NUMBERS: Record<string, Space> = { 3: 'shared', 4: 'constant' };

function rename(name: string): string | undefined {
  if (name.startsWith('@llvm.nvvm.')) return `@${name.slice('@llvm.'.length)}`;
  if (name === '@__nvvm_reflect') return '@nvvm.reflect.call';
  // NVIDIA's math library has the C library's functions under a prefix.
  if (name.startsWith('@__nv_') && isInCLibrary(`@${name.slice('@__nv_'.length)}`)) return name.replace('__nv_', '');
  return DRIVER_FUNCTIONS.has(name) ? `@emulator.${name.slice(1)}` : undefined;
}

/** The host has one address space and one scope for atomics. */
function flatten(line: string): string {
  let flat = ir.replaceCode(line.replace(/ syncscope\("\w+"\)/, ''), / addrspace\(\d+\)| #\d+\b/g, '');
  flat = ir.replaceCode(flat, /\baddrspacecast /g, 'bitcast ');
  return flat.replace(/, !noalias\.addrspace !\d+/, '');
}

function declarationOf(line: string): string {
  const [name] = ir.namesIn(line, '@');
  const bare = line.replace(/^declare (!dbg !\d+ )?((hidden|protected|dso_local) )*/, 'declare ');
  if (name === '@nvvm.exit' || name === '@emulator.__assertfail') return `${bare} cold noreturn nounwind`;
  if (name.startsWith('@nvvm.')) return `${bare} convergent nounwind`;
  return isPureMath(name) || /^@emulator\.(pointer|shared)$/.test(name)
    ? `${bare} nounwind willreturn memory(none)`
    : bare;
}

function readVariable(line: string, layoutOf: ir.LayoutOf): { line: string; variable?: Variable } {
  const global = ir.parseVariable(line);
  if (!global) return { line: flatten(line) };
  const { name, traits, mutability, isFixed } = global;
  const type = ir.typeOf(flatten(global.rest));
  const isDeclared = /\bextern(al|_weak)\b/.test(traits);
  const space = SPACE_NUMBERS[/addrspace\((\d+)\)/.exec(traits)?.[1] ?? ''] ?? 'global';
  const { size, alignment: natural } = layoutOf(type);
  const alignment = Number(/, align (\d+)[^"]*$/.exec(line)?.[1] ?? natural);
  if (space === 'shared') {
    const variable = { name, space: isDeclared ? ('dynamic shared' as const) : space, size, alignment };
    return { line: `${name} = external global ${type}, align ${alignment}`, variable };
  }
  if (isDeclared) return { line: flatten(line) };
  // The host may look up whatever can change, so that must survive even if no kernel uses it.
  const kept = isFixed ? traits : traits.replace(/\b(private|internal|linkonce\w*|(local_)?unnamed_addr) /g, '');
  const rest = global.rest.replace(new RegExp(`, comdat(\\(\\$${ir.NAME}\\))?(?=(, [^"]*)?$)`), '');
  return { line: flatten(`${name} = ${kept}${mutability} ${rest}`), variable: { name, space, size, alignment } };
}

function unpackArguments(
  kernel: ir.Definition,
  layoutOf: ir.LayoutOf,
  slices: ReadonlySet<string>,
): { lines: string[]; parameters: Parameter[] } {
  const lines: string[] = [];
  const parameters: Parameter[] = [];
  let next = 0;
  const operands = ir.parametersOf(kernel).map((parameter, index) => {
    const byValue = parameter.indexOf(' byval(') + ' byval('.length;
    const isStruct = parameter.includes(' byval(');
    const type = isStruct ? parameter.slice(byValue, ir.scanTo(parameter, byValue, ')')) : ir.typeOf(parameter);
    const { size, alignment: natural } = layoutOf(type);
    const alignment = Math.max(natural, isStruct ? Number(/ align (\d+)/.exec(parameter)?.[1] ?? 1) : 1);
    const offset = alignUp(next, alignment);
    next = offset + size;
    parameters.push({ offset, size, isPointer: isStruct ? slices.has(type) : type === 'ptr' });
    const [address, value] = [`%-address.${index}`, `%-argument.${index}`];
    lines.push(`${address} = getelementptr inbounds i8, ptr %-arguments, i64 ${offset}`);
    if (isStruct) {
      const copy = `%-struct.${index}`;
      lines.push(`${copy} = alloca ${type}, align ${alignment}`);
      lines.push(`call void @llvm.memcpy.p0.p0.i64(ptr ${copy}, ptr ${address}, i64 ${size}, i1 false)`);
      if (slices.has(type))
        lines.push(`${value} = load ptr, ptr ${address}, align 1`, `store ptr ${value}, ptr ${copy}`);
      return `ptr byval(${type}) align ${alignment} ${copy}`;
    }
    if (type === 'i1') lines.push(`${value}.byte = load i8, ptr ${address}`, `${value} = icmp ne i8 ${value}.byte, 0`);
    else lines.push(`${value} = load ${type}, ptr ${address}, align 1`);
    return `${type} ${value}`;
  });
  return { lines: [...lines, `call void ${kernel.name}(${operands.join(', ')})`, 'ret void'], parameters };
}

/** The functions that are not inlined, which saves compiling them again for each call. A thread cannot wait in one. */
function findColdFunctions(module: ir.Module): Set<ir.Definition> {
  const groups = {
    lines: module.lines.filter((line) => /^attributes .* cold .*noinline /.test(line)),
    definitions: [],
  };
  const cold = module.definitions.filter((each) => !ir.isKernel(each) && ir.attributesOf(groups, each) !== '');
  if (cold.length === 0) return new Set();
  const hasAssembly = (each: ir.Definition): boolean => ir.linesOf(each).some((line) => line.includes(' asm '));
  const withAssembly = new Set(module.definitions.filter(hasAssembly).map(({ name }) => name));
  const mayWait = (name: string): boolean => withAssembly.has(name) || WAITING_INTRINSICS.test(name);
  const waiting = ir.functionsLeadingTo(module, mayWait);
  return new Set(cold.filter(({ name }) => !waiting.has(name)));
}

/** Rewrites the module in place, and returns its kernels and its variables. */
export function retarget(module: ir.Module): { entries: Entry[]; variables: Variable[] } {
  ir.renameDeclarations(module, rename);
  const cold = findColdFunctions(module);
  const kernels = module.definitions.filter(ir.isKernel);
  const launchBounds = new Map(kernels.map((kernel) => [kernel, ir.launchBoundOf(module, kernel)]));
  const layoutOf = ir.layoutsIn({
    lines: module.lines.filter((line) => line[0] === '%').map(flatten),
    definitions: [],
  });
  const variables: Variable[] = [];
  const retargetLine = (line: string): string => {
    if (line[0] === '!') return line;
    if (line.startsWith('declare ')) return declarationOf(flatten(line));
    const read = readVariable(line, layoutOf);
    if (read.variable) variables.push(read.variable);
    return read.line;
  };
  // A pointer with a length, as a TypeScript kernel takes each array, counts as a pointer parameter.
  const slices = new Set(module.lines.flatMap((line) => /^(%.*) = type \{ ptr, i64 \}$/.exec(line)?.[1] ?? []));
  module.lines = [
    `target triple = "${hostTriple()}"`,
    ...module.lines.filter((line) => !DROPPED.test(line)).map(retargetLine),
  ];

  const entries: Entry[] = [];
  for (const definition of [...module.definitions]) {
    const original = definition.head;
    definition.head = flatten(original).replace(LINKAGE, 'define internal ');
    const start = definition.head.slice(0, definition.head.indexOf(`${definition.name}(`));
    const signature = `${start}${definition.name}(${ir.parametersOf(definition).join(', ')})`;
    const inlining = cold.has(definition) ? 'cold noinline' : 'alwaysinline';
    definition.head = `${signature} ${inlining} ${FUNCTION_ATTRIBUTES}${/ !dbg !\d+/.exec(original)?.[0] ?? ''}`;
    for (const block of definition.blocks) block.lines = block.lines.map(flatten);
    if (!launchBounds.has(definition)) continue;
    const body = `@emulator.body.${entries.length}`;
    const { lines, parameters } = unpackArguments(definition, layoutOf, slices);
    const head = `define void ${body}(ptr %-arguments) ${FUNCTION_ATTRIBUTES}`;
    module.definitions.push({ name: body, head, blocks: [{ label: '%-unpack', lines }] });
    const maxThreads = Math.min(launchBounds.get(definition) ?? Infinity, MAX_GROUP_THREADS);
    entries.push({ name: definition.name, body, parameters, maxThreads });
  }
  ir.declare(module, expandAssembly(module, `alwaysinline ${FUNCTION_ATTRIBUTES}`).map(declarationOf));
  return { entries, variables };
}
