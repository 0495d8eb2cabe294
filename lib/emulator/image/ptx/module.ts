// Turns a module of PTX into IR like that of clang's front end, so that ../build.ts takes it from there.
import { refuse } from '../../../core/errors';
import * as ir from '../../../toolkit/ir';
import { Body, isPassedByValue, markUnsupported } from './body';
import { Builder } from './builder';
import {
  type Declaration,
  isDeclaration,
  parseDeclarations,
  parseSignature,
  Scope,
  type Signature,
} from './declarations';
import { Locations } from './locations';
import { atLineOf, isFunctionHead, Malformed, parseStatements, type Statement } from './syntax';
import { variableLine } from './variables';

/** The most PTX that the emulator takes in one module. */
export const MAX_PTX_BYTES = 32 << 20;

/** The shared memory that the driver reserves for NVIDIA's cooperative groups. This register holds its address. */
const RESERVED_SHARED = '.shared .align 16 .b8 %reserved_smem_offset_1[288]';

/** As LLVM prints it. */
const globalName = (name: string): string => (/[$%]/.test(name) ? `@"${name}"` : `@${name}`);

/** A function has a prefix, so that it cannot take the place of one in the C library. */
const functionName = ({ name, isKernel }: Signature): string => globalName(isKernel ? name : `ptx.${name}`);

/** Binds a kernel's parameters, and returns them as the IR has them. Any integer of 64 bits may be a pointer. */
function receiveArguments({ parameters }: Signature, scope: Scope, builder: Builder): string[] {
  return parameters.map((declaration, index) => {
    const { name, space, type, size, alignment, lengths } = declaration;
    if (space !== 'param') throw new Malformed(`a kernel's parameter cannot be .${space}`);
    const isScalar = lengths.length === 0 && alignment === size;
    const value = `${size === 8 && !type.isFloat ? 'ptr' : `i${8 * size}`} %p${index}`;
    const pointer = isScalar ? builder.allocate(`i${8 * size}`, alignment) : `ptr %p${index}`;
    scope.bind(name, { kind: 'variable', pointer, declaration });
    if (isScalar) builder.add('void', `store ${builder.cast('ptrtoint', value, `i${8 * size}`)}, ${pointer}`);
    return isScalar ? value : `ptr byval([${size} x i8]) align ${alignment} %p${index}`;
  });
}

/** The same for a function, in the way that body.ts describes. */
function receiveParameters({ results, parameters }: Signature, scope: Scope, builder: Builder): string[] {
  return [...results, ...parameters].map((declaration, index) => {
    const { name, space, type, size, alignment } = declaration;
    const isValue = index >= results.length && isPassedByValue(declaration);
    const bits = space === 'reg' ? type.bits : 8 * size;
    const pointer = isValue ? builder.allocate(`i${bits}`, alignment) : `ptr %p${index}`;
    if (isValue) builder.add('void', `store ${builder.resize(`i64 %p${index}`, bits)}, ${pointer}`);
    scope.bind(
      name,
      space === 'reg' ? { kind: 'register', pointer, bits } : { kind: 'variable', pointer, declaration },
    );
    return `${isValue ? 'i64' : 'ptr'} %p${index}`;
  });
}

class Translation {
  readonly module: ir.Module = { lines: ['attributes #0 = { cold noinline }'], definitions: [] };
  private readonly scope = new Scope();
  private readonly locations: Locations;
  private readonly declarations = new Set<string>();
  private readonly names = new Set<string>();
  private readonly functions = new Map<string, { signature: Signature; statement: Statement }>();

  constructor(statements: readonly Statement[]) {
    this.locations = new Locations(statements);
    this.declareVariable(parseDeclarations(RESERVED_SHARED)[0], this.scope)();
    // Names come first, since an initialiser may hold the address of what follows it.
    const steps = statements.map((statement) => atLineOf(statement, () => this.declare(statement)));
    for (const [name, { signature, statement }] of this.functions) {
      const binding = {
        pointer: `ptr ${functionName(signature)}`,
        signature,
        isDefined: statement.block !== undefined,
      };
      atLineOf(statement, () => this.scope.bind(name, { kind: 'function', ...binding }));
    }
    steps.forEach((step, index) => atLineOf(statements[index], () => step?.()));
    this.inlineWhatPolls();
    this.module.lines = [...this.module.lines, ...this.declarations, ...this.locations.lines];
  }

  /** Takes note of the names in one of the module's statements. Returns what is left to do for it. */
  private declare(statement: Statement): (() => void) | void {
    const { text, block } = statement;
    if (isDeclaration(text)) {
      const steps = parseDeclarations(text).map((declaration) => this.declareVariable(declaration, this.scope));
      return () => steps.forEach((step) => step());
    }
    if (isFunctionHead(statement)) {
      const signature = parseSignature(text);
      const isDefined = this.functions.get(signature.name)?.statement.block !== undefined;
      if (isDefined && block) throw new Malformed(`${signature.name} is defined twice`);
      if (!isDefined) this.functions.set(signature.name, { signature, statement });
      this.names.add(signature.name);
      return block && ((): void => this.define(signature, statement));
    }
    const [, alias, original] = /^\.alias\s+([\w$%]+)\s*,\s*([\w$%]+)$/.exec(text) ?? [];
    const aliased = this.functions.get(original);
    if (aliased) return void this.functions.set(alias, aliased);
    if (!/^\.(version|target|address_size|file|section|pragma)\b/.test(text))
      throw new Malformed('a declaration is expected');
  }

  /** Variables in two functions may have one name. */
  private declareVariable(declaration: Declaration, scope: Scope): () => void {
    const unique = this.names.has(declaration.name) ? `${declaration.name}.${this.names.size}` : declaration.name;
    this.names.add(unique);
    scope.bind(declaration.name, { kind: 'variable', pointer: `ptr ${globalName(unique)}`, declaration });
    return () => void this.module.lines.push(variableLine(globalName(unique), declaration, scope));
  }

  private define(signature: Signature, statement: Statement): void {
    const { isKernel, directives } = signature;
    const [builder, scope, subprogram] = [new Builder(), new Scope(this.scope), this.locations.begin()];
    const visit = (each: Statement): void => void (builder.location = this.locations.of(each));
    const leave = (how: string): void => builder.end(isKernel ? 'br label %exit' : `ret i1 ${how === 'exit'}`);
    visit(statement);
    const parameters = (isKernel ? receiveArguments : receiveParameters)(signature, scope, builder);
    const clustered = /\.(reqnctapercluster|explicitcluster|blocksareclusters)[^.]*/.exec(directives);
    if (clustered) markUnsupported(builder, clustered[0]);
    const declareVariable = (declaration: Declaration, own: Scope): void => this.declareVariable(declaration, own)();
    new Body(builder, { isVolatile: true, declareVariable, visit, leave }).translateBlock(statement.block ?? [], scope);
    builder.goOnIn('%exit');
    // Nothing in PTX tells an early return from the kernel's end, so to the checker each is an exit.
    if (isKernel) builder.call('void', 'nvvm.exit');
    builder.add('void', isKernel ? 'ret void' : 'ret i1 false');

    const group = isKernel ? this.module.definitions.length + 1 : 0;
    const bound = /\.(?:max|req)ntid\s+(\d[\d,\s]*)/.exec(directives)?.[1].match(/\d+/g)?.join();
    if (isKernel && bound) this.module.lines.push(`attributes #${group} = { "nvvm.maxntid"="${bound}" }`);
    const name = functionName(signature);
    const head = `define ${isKernel ? 'ptx_kernel void' : 'i1'} ${name}(${parameters.join(', ')}) #${group} ${subprogram}`;
    this.module.definitions.push({ name, head, blocks: builder.finish() });
    for (const declaration of builder.declarations) this.declarations.add(declaration);
  }

  /**
   * The module's compiler has inlined what was worth it, so functions stay apart unless threads wait in them. That
   * includes one that may be polling memory, since only a kernel's body can let other threads run.
   */
  private inlineWhatPolls(): void {
    const { definitions } = this.module;
    const watches = (line: string): boolean => / = (load (atomic|volatile)|cmpxchg|atomicrmw) /.test(line);
    const polling = new Set(definitions.filter((each) => ir.linesOf(each).some(watches)).map(({ name }) => name));
    const inlined = ir.functionsLeadingTo(this.module, (name) => polling.has(name));
    for (const each of definitions) if (inlined.has(each.name)) each.head = each.head.replace(') #0 ', ') ');
  }
}

/** The IR for a module. Text that is not PTX is `OL_ERRC_INVALID_BINARY`, with its line. */
export function translateModule(ptx: Uint8Array): ir.Module {
  if (ptx.length > MAX_PTX_BYTES) {
    throw refuse('OL_ERRC_INVALID_BINARY', `the PTX has ${ptx.length} bytes, and the emulator takes ${MAX_PTX_BYTES}`);
  }
  try {
    return new Translation(parseStatements(new TextDecoder().decode(ptx).split('\0', 1)[0])).module;
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    throw refuse('OL_ERRC_INVALID_BINARY', `line ${error.line} of the PTX is not valid: ${error.message}`);
  }
}
