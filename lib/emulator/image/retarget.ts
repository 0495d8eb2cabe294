// The first step: makes nvptx64 IR valid for the host, and gives each kernel a body that everything is inlined into.
import { fail } from '../../core/errors';
import { alignUp } from '../../core/parameters';
import { hostTriple } from '../host';
import { type Entry, MAX_GROUP_THREADS, type Parameter, type Space, type Variable } from './abi';
import { DRIVER_FUNCTIONS, isPureMath } from './externals';
import * as ir from './ir';
import { type LayoutOf, layoutsIn } from './layout';

// Probes make a large frame hit the stack's guard; without tail calls, endless recursion overflows as on a GPU.
export const FUNCTION_ATTRIBUTES =
  'nounwind null_pointer_is_valid "no-builtins" "probe-stack"="inline-asm" "disable-tail-calls"="true"';

const DROPPED = /^(target |source_filename|attributes #|\$|!nvvm|@llvm\.(compiler\.)?used |module asm)/;
const LINKAGE =
  /^define ((private|internal|available_externally|linkonce\w*|weak\w*|dso_local|hidden|protected|ptx_\w+) )*/;
const VARIABLE = new RegExp(`^(@${ir.NAME}) = ((?:[\\w()]+ )*?)(global|constant) (.*)$`);
const SPACE_NUMBERS: Record<string, Space> = { 3: 'shared', 4: 'constant' };

function rename(name: string, defined: Set<string>): string | undefined {
  if (name.startsWith('@llvm.nvvm.')) return `@${name.slice('@llvm.'.length)}`;
  if (name === '@__nvvm_reflect') return '@nvvm.reflect.call';
  return DRIVER_FUNCTIONS.has(name) && !defined.has(name) ? `@emulator.${name.slice(1)}` : undefined;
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
  return isPureMath(name) ? `${bare} nounwind willreturn memory(none)` : bare;
}

function readVariable(line: string, layoutOf: LayoutOf): { line: string; variable?: Variable } {
  const match = VARIABLE.exec(line);
  if (!match) return { line: flatten(line) };
  const [, name, words, mutability] = match;
  if (name.startsWith('@llvm.global_')) {
    throw fail('OL_ERRC_COMPILE_FAILURE', 'the emulator cannot run constructors or destructors of global variables');
  }
  const type = ir.typeOf(flatten(match[4]));
  const isDeclared = /\bextern(al|_weak)\b/.test(words);
  const space = SPACE_NUMBERS[/addrspace\((\d+)\)/.exec(words)?.[1] ?? ''] ?? 'global';
  const { size, alignment: natural } = layoutOf(type);
  const alignment = Number(/, align (\d+)[^"]*$/.exec(line)?.[1] ?? natural);
  if (space === 'shared') {
    const variable = { name, space: isDeclared ? ('dynamic shared' as const) : space, size, alignment };
    return { line: `${name} = external global ${type}, align ${alignment}`, variable };
  }
  if (isDeclared) return { line: flatten(line) };
  // The host may look up whatever can change, so that must survive even if no kernel uses it.
  const isFixed = mutability === 'constant' && !words.includes('externally_initialized');
  const kept = isFixed ? words : words.replace(/\b(private|internal|linkonce\w*|(local_)?unnamed_addr) /g, '');
  const rest = match[4].replace(new RegExp(`, comdat(\\(\\$${ir.NAME}\\))?(?=(, [^"]*)?$)`), '');
  return { line: flatten(`${name} = ${kept}${mutability} ${rest}`), variable: { name, space, size, alignment } };
}

function parameterListOf({ head, name }: ir.Definition): { start: number; end: number } {
  const start = head.indexOf(`${name}(`) + name.length + 1;
  return { start, end: ir.scanTo(head, start, ')') };
}

function maxThreadsOf(head: string, attributeGroups: string[]): number {
  const group = attributeGroups.find((line) => line.startsWith(`attributes ${/ (#\d+)/.exec(head)?.[1]} `));
  const bounds = /"nvvm\.(?:max|req)ntid"="([\d,]+)"/.exec(group ?? '')?.[1].split(',');
  return Math.min(bounds?.reduce((product, each) => product * Number(each), 1) ?? Infinity, MAX_GROUP_THREADS);
}

function unpackArguments(kernel: ir.Definition, layoutOf: LayoutOf): { lines: string[]; parameters: Parameter[] } {
  const { start, end } = parameterListOf(kernel);
  const lines: string[] = [];
  const parameters: Parameter[] = [];
  let next = 0;
  const operands = ir.splitList(kernel.head.slice(start, end)).map((parameter, index) => {
    const byValue = parameter.indexOf(' byval(') + ' byval('.length;
    const isStruct = parameter.includes(' byval(');
    const type = isStruct ? parameter.slice(byValue, ir.scanTo(parameter, byValue, ')')) : ir.typeOf(parameter);
    const { size, alignment: natural } = layoutOf(type);
    const alignment = Math.max(natural, isStruct ? Number(/ align (\d+)/.exec(parameter)?.[1] ?? 1) : 1);
    const offset = alignUp(next, alignment);
    next = offset + size;
    parameters.push({ offset, size, isPointer: !isStruct && type === 'ptr' });
    const [address, value] = [`%-address.${index}`, `%-argument.${index}`];
    lines.push(`${address} = getelementptr inbounds i8, ptr %-arguments, i64 ${offset}`);
    if (isStruct) {
      lines.push(`${value} = alloca ${type}, align ${alignment}`);
      lines.push(`call void @llvm.memcpy.p0.p0.i64(ptr ${value}, ptr ${address}, i64 ${size}, i1 false)`);
      return `ptr byval(${type}) align ${alignment} ${value}`;
    }
    if (type === 'i1') lines.push(`${value}.byte = load i8, ptr ${address}`, `${value} = icmp ne i8 ${value}.byte, 0`);
    else lines.push(`${value} = load ${type}, ptr ${address}, align 1`);
    return `${type} ${value}`;
  });
  return { lines: [...lines, `call void ${kernel.name}(${operands.join(', ')})`, 'ret void'], parameters };
}

/** Rewrites the module in place. */
export function retarget(module: ir.Module): { entries: Entry[]; variables: Variable[] } {
  const defined = new Set(module.definitions.map(({ name }) => name));
  const renamed = (line: string): string => ir.replaceNames(line, (name) => rename(name, defined));
  const attributeGroups = module.lines.filter((line) => line.startsWith('attributes #'));
  const layoutOf = layoutsIn({ lines: module.lines.filter((line) => line[0] === '%').map(flatten), definitions: [] });
  const variables: Variable[] = [];
  const retargetLine = (line: string): string => {
    if (line[0] === '!') return line;
    if (line.startsWith('declare ')) return declarationOf(flatten(renamed(line)));
    const read = readVariable(renamed(line), layoutOf);
    if (read.variable) variables.push(read.variable);
    return read.line;
  };
  module.lines = [
    `target triple = "${hostTriple()}"`,
    ...module.lines.filter((line) => !DROPPED.test(line)).map(retargetLine),
  ];

  const entries: Entry[] = [];
  for (const definition of [...module.definitions]) {
    const original = definition.head;
    definition.head = flatten(original).replace(LINKAGE, 'define internal ');
    const signature = definition.head.slice(0, parameterListOf(definition).end + 1);
    definition.head = `${signature} alwaysinline ${FUNCTION_ATTRIBUTES}${/ !dbg !\d+/.exec(original)?.[0] ?? ''}`;
    for (const block of definition.blocks) block.lines = block.lines.map((line) => flatten(renamed(line)));
    if (!LINKAGE.exec(original)?.[0].includes('ptx_kernel')) continue;
    const body = `@emulator.body.${entries.length}`;
    const { lines, parameters } = unpackArguments(definition, layoutOf);
    const head = `define void ${body}(ptr %-arguments) ${FUNCTION_ATTRIBUTES}`;
    module.definitions.push({ name: body, head, blocks: [{ label: '%-unpack', lines }] });
    entries.push({ name: definition.name, body, parameters, maxThreads: maxThreadsOf(original, attributeGroups) });
  }
  return { entries, variables };
}
