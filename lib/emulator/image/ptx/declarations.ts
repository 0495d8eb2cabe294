// PTX's declarations of registers, variables and functions, and the scopes in which their names hold.
import type { Builder, Value } from './builder';
import { excerpt, integerOf, Malformed, splitCommas } from './syntax';
import { isTypeName, ptxType, type PtxType } from './types';

/** One name of a declaration such as `.shared .align 4 .f32 tile[16][16]`. */
export interface Declaration {
  readonly name: string;
  readonly space: string;
  readonly type: PtxType;
  readonly isExternal: boolean;
  /** The lengths of an array, and then that of a vector. */
  readonly lengths: readonly number[];
  readonly size: number;
  readonly alignment: number;
  /** For `r<8>`, which stands for `r0` to `r7`. */
  readonly count?: number;
  readonly initializer?: string;
}

/** The head of a kernel or a function. */
export interface Signature {
  readonly name: string;
  readonly isKernel: boolean;
  readonly results: readonly Declaration[];
  readonly parameters: readonly Declaration[];
  /** Such as `.maxntid 256, 1, 1`. */
  readonly directives: string;
}

/** What a name stands for. A register is an integer on the stack, which LLVM later turns into values. */
export type Binding =
  | { readonly kind: 'register'; readonly pointer: Value; readonly bits: number }
  | { readonly kind: 'vector'; readonly elements: string[] }
  | { readonly kind: 'variable'; readonly pointer: Value; readonly declaration: Declaration }
  | { readonly kind: 'function'; readonly pointer: Value; readonly signature: Signature; readonly isDefined: boolean }
  | { readonly kind: 'label'; readonly label: string; readonly targets: string[] };

/** The pattern of a name. */
export const IDENTIFIER = '[A-Za-z_$%][\\w$]*';

const DIRECTIVES = /^(?:\.\w+\s*(?:\([^)]*\)\s*|\d\w*\s*)?)*/;
const DECLARATOR = new RegExp(`^(${IDENTIFIER})\\s*(?:<([^>]*)>|((?:\\[[^\\]]*\\]\\s*){1,8})?(?:=([^]*))?)$`);
const HEAD = new RegExp(`^(?:\\(([^()]*)\\)\\s*)?(${IDENTIFIER})\\s*(?:\\(([^()]*)\\)\\s*)?(\\.[^()]*)?$`);
const LARGEST_VARIABLE_BYTES = 2 ** 30;

function countOf(text: string): number {
  const count = Number(integerOf(text));
  if (!(count >= 0)) throw new Malformed(`${excerpt(text)} is no count`);
  return count;
}

/** Whether the statement declares registers or variables. */
export function isDeclaration(text: string): boolean {
  return /^(\.(visible|extern|weak|common)\s*)?\.(reg|param|local|shared|global|const)\b/.test(text);
}

/** The names that a declaration has. */
export function parseDeclarations(text: string): Declaration[] {
  const [head] = DIRECTIVES.exec(text) as string[];
  // What follows .ptr describes the memory that a parameter points to.
  const own = head.split(/\.ptr\b/)[0].replace(/\.(tex|sampler|surf)ref\b/, '.u64');
  const words: string[] = own.match(/\w+/g) ?? [];
  const typeName = words.find(isTypeName);
  if (!isDeclaration(text) || typeName === undefined) throw new Malformed('a state space and a type are expected');
  const [type, vector] = [ptxType(typeName), /\.v([248])\b/.exec(own)?.[1]];
  const elementBytes = Math.ceil(type.bits / 8);
  const aligned = /\.align\s*(\w+)/.exec(own)?.[1];
  const alignment = aligned ? countOf(aligned) : elementBytes * Number(vector ?? 1);
  if (!Number.isInteger(Math.log2(alignment)) || alignment > 2 ** 16)
    throw new Malformed(`${alignment} is no alignment`);
  const space = /\.(reg|param|local|shared|global|const)\b/.exec(own)?.[1] as string;
  const declarators = splitCommas(text.slice(head.length));
  return (declarators.length > 0 ? declarators : ['']).map((declarator) => {
    const [, name, count, extents = '', initial] = DECLARATOR.exec(declarator) ?? [];
    if (name === undefined) throw new Malformed(`${excerpt(declarator)} is no name`);
    const initializer = initial?.trim();
    const implied = (): number => (initializer ? splitCommas(initializer.slice(1, -1)).length : 0);
    const lengths = [...extents.matchAll(/\[([^\]]*)\]/g)].map(([, each]) => (each.trim() ? countOf(each) : implied()));
    if (vector) lengths.push(Number(vector));
    const size = lengths.reduce((product, length) => product * length, elementBytes);
    if (!(size <= LARGEST_VARIABLE_BYTES)) throw new Malformed(`${name} has more than ${LARGEST_VARIABLE_BYTES} bytes`);
    const details = { lengths, size, alignment, initializer, count: count === undefined ? count : countOf(count) };
    return { name, space, type, isExternal: words.includes('extern'), ...details };
  });
}

/** Reads a head such as `.visible .func (.param .b32 result) twice(.param .b32 x)`. */
export function parseSignature(text: string): Signature {
  const [start, kind] = /^.*?\.(entry|func)\s*/s.exec(text) as string[];
  const [, results = '', name, parameters = '', directives = ''] = HEAD.exec(text.slice(start.length)) ?? [];
  if (name === undefined) throw new Malformed('a name and its parameters are expected');
  const list = (items: string): Declaration[] => splitCommas(items).flatMap(parseDeclarations);
  return { name, isKernel: kind === 'entry', results: list(results), parameters: list(parameters), directives };
}

/** The names of a module or of a block. */
export class Scope {
  private readonly bindings = new Map<string, Binding>();
  /** A register of a numbered range is only made when it is used. */
  private readonly ranges = new Map<string, { count: number; declare(name: string): void }>();

  constructor(private readonly parent?: Scope) {}

  bind(name: string, binding: Binding): void {
    if (this.bindings.has(name)) throw new Malformed(`${name} is declared twice`);
    this.bindings.set(name, binding);
  }

  declareRegisters(declaration: Declaration, builder: Builder): void {
    const { name, count, lengths, type } = declaration;
    if (count !== undefined) {
      const declare = (each: string): void =>
        this.declareRegisters({ ...declaration, name: each, count: undefined }, builder);
      return void this.ranges.set(name, { count, declare });
    }
    if (lengths.length > 1 || lengths[0] > 4) throw new Malformed('a register cannot be an array');
    const elements = [...'xyzw'.slice(0, lengths[0] ?? 0)].map((axis) => `${name}.${axis}`);
    if (lengths.length > 0) this.bind(name, { kind: 'vector', elements });
    for (const each of lengths.length > 0 ? elements : [name]) {
      // It starts undefined, as in PTX. Most are then written once, which spares LLVM a pass over the function for each.
      const pointer = builder.allocate(`i${type.bits}`, 16);
      this.bind(each, { kind: 'register', pointer, bits: type.bits });
    }
  }

  find(name: string): Binding | undefined {
    const [stem] = name.split('.');
    for (let digits = 1; !this.bindings.has(stem) && digits < 10 && /^\d+$/.test(stem.slice(-digits)); digits++) {
      const range = this.ranges.get(stem.slice(0, -digits));
      if (range && Number(stem.slice(-digits)) < range.count) range.declare(stem);
    }
    return this.bindings.get(name) ?? this.parent?.find(name);
  }

  /** What the name stands for, which must be of this kind. */
  get<Kind extends Binding['kind']>(kind: Kind, name: string): Extract<Binding, { kind: Kind }> {
    const binding = this.find(name);
    if (binding?.kind !== kind) throw new Malformed(`${excerpt(name)} is ${binding ? `no ${kind}` : 'not declared'}`);
    return binding as Extract<Binding, { kind: Kind }>;
  }
}
