// A module as lines of text that can be edited in place, and what it defines.
import { NAME, namesIn, operationOf, replaceNames, splitList, symbolOf } from './syntax';

/** A basic block, with one instruction to a line. The label has its `%`, and is empty for an unnamed entry block. */
export interface Block {
  label: string;
  lines: string[];
}

/** A function with a body. The name has its `@`, and the head runs from `define` up to the brace. */
export interface Definition {
  name: string;
  head: string;
  blocks: Block[];
}

/** The functions that a module defines, and the lines of everything else. */
export interface Module {
  lines: string[];
  definitions: Definition[];
}

/** The line of a global variable, in parts: `name = traits (global|constant) rest`. */
export interface GlobalVariable {
  readonly name: string;
  /** Linkage, visibility and address space, each followed by a space. */
  readonly traits: string;
  readonly mutability: string;
  /** The type, the initialiser and all that follows. */
  readonly rest: string;
  /** True if not even the host may change it. CUDA's `__constant__` is constant to kernels only. */
  readonly isFixed: boolean;
}

const LABEL = new RegExp(`^(${NAME}):`);
const VARIABLE = new RegExp(`^(@${NAME}) = ((?:[\\w()]+ )*?)(global|constant) (.*)$`);

/** Reads IR as LLVM prints it. Comments and `#dbg_` records are dropped, and a `switch` becomes one line. */
export function parseModule(text: string): Module {
  const module: Module = { lines: [], definitions: [] };
  let blocks: Block[] | null = null;
  let inSwitch = false;
  for (const raw of text.split('\n')) {
    const line = raw.trim();
    if (line === '' || line.startsWith(';') || line.startsWith('#dbg_')) continue;
    if (line.startsWith('define ')) {
      blocks = [];
      module.definitions.push({ name: namesIn(line, '@')[0], head: line.slice(0, -2), blocks });
    } else if (blocks === null) {
      module.lines.push(line);
    } else if (raw === '}') {
      blocks = null;
    } else if (!raw.startsWith(' ')) {
      blocks.push({ label: `%${LABEL.exec(line)?.[1]}`, lines: [] });
    } else {
      if (blocks.length === 0) blocks.push({ label: '', lines: [] });
      const { lines } = blocks[blocks.length - 1];
      lines.push(inSwitch ? `${lines.pop()} ${line}` : line);
      inSwitch = inSwitch ? !line.startsWith(']') : line.startsWith('switch ') && line.endsWith('[');
    }
  }
  return module;
}

/** The text of a module, for LLVM's tools to read. */
export function printModule({ lines, definitions }: Module): string {
  const printBlock = ({ label, lines }: Block): string => `${label && `${label.slice(1)}:\n`}  ${lines.join('\n  ')}\n`;
  const printed = definitions.map(({ head, blocks }) => `${head} {\n${blocks.map(printBlock).join('')}}`);
  return [...lines, ...printed, ''].join('\n');
}

/** Returns null unless the line defines or declares a global variable. */
export function parseVariable(line: string): GlobalVariable | null {
  const [, name, traits, mutability, rest] = VARIABLE.exec(line) ?? [];
  const isFixed = mutability === 'constant' && !traits.includes('externally_initialized');
  return name === undefined ? null : { name, traits, mutability, rest, isFixed };
}

/** The symbol of the global variable or function that a line outside the functions defines or declares, if any. */
export function definedSymbolOf(line: string): string | undefined {
  return line[0] === '@' || line.startsWith('declare ') ? symbolOf(namesIn(line, '@')[0]) : undefined;
}

/** The names of the functions that the module declares and does not define. */
export function declaredFunctions({ lines }: Module): string[] {
  return lines.filter((line) => line.startsWith('declare ')).map((line) => namesIn(line, '@')[0]);
}

/** Adds those of the declarations whose functions the module does not declare yet. */
export function declare(module: Module, declarations: readonly string[]): void {
  const byName = new Map(declarations.map((line) => [namesIn(line, '@')[0], line]));
  for (const name of declaredFunctions(module)) byName.delete(name);
  module.lines.push(...byName.values());
}

/** Renames functions that the module only declares. If two come to have one name, one declaration is kept. */
export function renameDeclarations(module: Module, rename: (name: string) => string | undefined): void {
  const newNames = new Map(declaredFunctions(module).map((name) => [name, rename(name)]));
  const renamed = (line: string): string => (line.includes('@') ? replaceNames(line, (n) => newNames.get(n)) : line);
  const taken = new Set(module.definitions.map(({ name }) => name));
  const isFirst = (name: string): boolean => !taken.has(name) && Boolean(taken.add(name));
  module.lines = module.lines.map(renamed).filter((line) => !/^declare /.test(line) || isFirst(namesIn(line, '@')[0]));
  for (const block of module.definitions.flatMap(({ blocks }) => blocks)) block.lines = block.lines.map(renamed);
}

/** Whether the function is a kernel for an NVIDIA or an AMD GPU. */
export function isKernel({ head }: Definition): boolean {
  return /^define [^@]*\b(ptx|amdgpu)_kernel /.test(head);
}

/** A function's parameters as printed, such as `ptr noundef byval(%struct.Point) align 4 %0`. */
export function parametersOf({ head, name }: Definition): string[] {
  return splitList(head, head.indexOf(`${name}(`) + name.length + 1);
}

/** The line of the attribute group that a function's head names; empty if it names none. */
export function attributesOf({ lines }: Module, { head }: Definition): string {
  const start = `attributes ${/\) [^#]*(#\d+)/.exec(head)?.[1]} `;
  return lines.find((line) => line.startsWith(start)) ?? '';
}

/** The globals that `isTarget` accepts, and the functions that lead to one of them through any chain of calls. */
export function functionsLeadingTo({ definitions }: Module, isTarget: (name: string) => boolean): Set<string> {
  const callers = new Map<string, string[]>();
  for (const definition of definitions) {
    for (const name of new Set(linesOf(definition).flatMap((line) => namesIn(line, '@')))) {
      if (callers.get(name)?.push(definition.name) === undefined) callers.set(name, [definition.name]);
    }
  }
  return reachable([...callers.keys()].filter(isTarget), (name) => callers.get(name) ?? []);
}

/** The most threads that a kernel's `__launch_bounds__` allow in a group on NVIDIA, if it has any. */
export function launchBoundOf(module: Module, kernel: Definition): number | undefined {
  const bound = /"nvvm\.(?:max|req)ntid"="([\d,]+)"/.exec(attributesOf(module, kernel));
  return bound?.[1].split(',').reduce((product, extent) => product * Number(extent), 1);
}

/** All instructions of a function, in the order of its blocks. */
export function linesOf({ blocks }: Definition): string[] {
  // Nearly every pass calls this, and `flatMap` takes several times as long.
  const lines: string[] = [];
  for (const block of blocks) for (const line of block.lines) lines.push(line);
  return lines;
}

/** The labels that a block may jump to. */
export function successorsOf({ lines }: Block): string[] {
  return [...lines[lines.length - 1].matchAll(new RegExp(`label (%${NAME})`, 'g'))].map((match) => match[1]);
}

/** Makes the phis of a block name another predecessor. */
export function renamePredecessor(block: Block, from: string, to: string): void {
  block.lines = block.lines.map((line) =>
    operationOf(line).startsWith('phi ') ? line.split(`, ${from} ]`).join(`, ${to} ]`) : line,
  );
}

/** The starts, and everything that can be reached from them in a graph of blocks, functions or values. */
export function reachable<T>(starts: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const seen = new Set(starts);
  for (const item of seen) for (const each of next(item)) seen.add(each);
  return seen;
}
