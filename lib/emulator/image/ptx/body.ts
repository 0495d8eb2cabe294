// The statements of a function, or of a piece of inline assembly: scopes, labels, guards, branches and calls.
//
// A function takes a pointer for each result, and then its parameters: up to 8 bytes as an i64, and more by a pointer.
// It returns whether the thread has run `exit`, in which case its caller leaves too.
import { quote } from '../../../toolkit/ir';
import type { Builder, Value } from './builder';
import { type Declaration, isDeclaration, parseDeclarations, Scope } from './declarations';
import { Instruction } from './instruction';
import { atLineOf, listIn, Malformed, splitCommas, type Statement, Unsupported } from './syntax';
import { translateInstruction } from './table';
import { PREDICATE, ptxType, U32, U64 } from './types';

/** What differs between a module's function and inline assembly. */
export interface Surroundings {
  readonly isVolatile: boolean;
  /** Makes a variable that all threads or all of a group's share, and binds its name. */
  declareVariable(declaration: Declaration, scope: Scope): void;
  /** Is shown each statement first, to keep track of the place in the source. */
  visit(statement: Statement): void;
  /** Ends the block with a return, or with the end of the thread. */
  leave(how: 'ret' | 'exit'): void;
}

/** The functions that NVIDIA's driver gives to every module: the type of the result, and those of the parameters. */
const DRIVER_FUNCTIONS = new Map([
  ['vprintf', ['i32', 'ptr', 'ptr']],
  ['malloc', ['ptr', 'i64']],
  ['free', ['void', 'ptr']],
  ['__assertfail', ['void', 'ptr', 'ptr', 'i32', 'ptr', 'i64']],
]);

/** Whether a parameter goes to its function as an i64. */
export function isPassedByValue({ size }: Declaration): boolean {
  return size > 0 && size <= 8;
}

/** The constraint of a mark of `markUnsupported`, which tells it from assembly that is still to be translated. */
export const UNSUPPORTED = '~{unsupported}';

/** Marks something that cannot run. ../lower.ts refuses the kernels that can reach it, with its text and its place. */
export function markUnsupported(builder: Builder, text: string): void {
  builder.add('void', `call void asm sideeffect ${quote(text.slice(0, 400).replace(/\s+/g, ' '))}, "${UNSUPPORTED}"()`);
}

/** Translates the statements of one function. */
export class Body {
  constructor(
    private readonly builder: Builder,
    private readonly surroundings: Surroundings,
  ) {}

  /** Gives a name to registers or to memory. */
  declare(declaration: Declaration, scope: Scope): void {
    const { name, space, size, alignment } = declaration;
    if (space === 'reg') return scope.declareRegisters(declaration, this.builder);
    if (space !== 'local' && space !== 'param') return this.surroundings.declareVariable(declaration, scope);
    scope.bind(name, { kind: 'variable', pointer: this.builder.allocate(`[${size} x i8]`, alignment), declaration });
  }

  translateBlock(statements: readonly Statement[], outer: Scope): void {
    const { builder } = this;
    const scope = new Scope(outer);
    const labelOf = ({ text }: Statement): string | null => (text.endsWith(':') ? text.slice(0, -1).trim() : null);
    for (const [index, statement] of statements.entries()) {
      const [name, list] = [labelOf(statement), /^\.branchtargets\s(.*)$/s.exec(statements[index + 1]?.text)?.[1]];
      if (name === null) continue;
      atLineOf(statement, () =>
        scope.bind(name, { kind: 'label', label: builder.name(), targets: splitCommas(list ?? '') }),
      );
    }
    for (const statement of statements) {
      const [{ text, block }, name] = [statement, labelOf(statement)];
      atLineOf(statement, () => {
        this.surroundings.visit(statement);
        if (block && text === '') return this.translateBlock(block, scope);
        if (name !== null) return builder.goOnIn(scope.get('label', name).label);
        if (isDeclaration(text)) return parseDeclarations(text).forEach((each) => this.declare(each, scope));
        if (!/^\.(loc|file|pragma|branchtargets|calltargets|callprototype)\b/.test(text))
          this.translateGuarded(text, scope);
      });
    }
  }

  private translateGuarded(text: string, scope: Scope): void {
    const { builder } = this;
    const [, guard, rest] = /^(?:@\s*((?:!\s*)?[\w$%]+)\s*)?(.*)$/s.exec(text) as string[];
    const op = new Instruction(rest, builder, scope, this.surroundings.isVolatile);
    const [taken, after] = [builder.name(), builder.name()];
    if (guard) scope.get('register', guard.replace('!', '').trim());
    if (guard) builder.end(`br ${op.bits(guard, PREDICATE)}, label ${taken}, label ${after}`, taken);
    try {
      this.translate(op);
      if (op.usedOperands < op.operands.length) throw new Malformed('it has too many operands');
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      markUnsupported(builder, text);
    }
    if (guard) builder.goOnIn(after);
  }

  private translate(op: Instruction): void {
    const { builder } = this;
    const labelOf = (name: string): string => `label ${op.scope.get('label', name).label}`;
    if (!/^(bra|brx|call|ret|exit)$/.test(op.name)) return translateInstruction(op, builder);
    if (!op.modifiers.every((each) => /^(uni|idx)$/.test(each))) throw new Malformed(`${op.name} has no such modifier`);
    if (op.name === 'ret' || op.name === 'exit') return this.surroundings.leave(op.name);
    if (op.name === 'call') return this.call(op);
    if (op.name === 'bra') return builder.end(`br ${labelOf(op.operand(0))}`);
    const cases = op.scope.get('label', op.operand(1)).targets.map((name, index) => `i32 ${index}, ${labelOf(name)}`);
    const outOfRange = builder.name();
    builder.end(`switch ${op.bits(0, U32)}, label ${outOfRange} [ ${cases.join(' ')} ]`, outOfRange);
    builder.end('unreachable');
  }

  private argument(op: Instruction, name: string): Value {
    const { builder } = this;
    const binding = op.scope.find(name);
    if (binding?.kind !== 'variable') {
      return builder.resize(op.bits(name, binding?.kind === 'register' ? ptxType(`b${binding.bits}`) : U64), 64);
    }
    const type = `i${8 * binding.declaration.size}`;
    if (!isPassedByValue(binding.declaration)) return binding.pointer;
    return builder.resize(builder.add(type, `load ${type}, ${binding.pointer}, align 1`), 64);
  }

  /** `call (results), callee, (arguments), prototype`, where all but the callee may be left out. */
  private call(op: Instruction): void {
    const { builder } = this;
    const resultNames = listIn('()', op.operand(0));
    const at = resultNames ? 1 : 0;
    const values = (listIn('()', op.operands[at + 1] ?? '') ?? []).map((name) => this.argument(op, name));
    const results = (resultNames ?? []).map((name) => {
      const binding = op.scope.find(name);
      return (binding?.kind === 'register' ? binding : op.scope.get('variable', name)).pointer;
    });
    const isIndirect = op.scope.find(op.operand(at))?.kind === 'register';
    const callee = isIndirect ? null : op.scope.get('function', op.operand(at));
    op.usedOperands = at + (isIndirect ? 3 : 2);
    if (callee) {
      const { signature, isDefined } = callee;
      if (signature.isKernel) throw new Malformed('a kernel cannot be called');
      if (signature.parameters.length !== values.length || signature.results.length !== results.length) {
        throw new Malformed(`${signature.name} has other parameters or results`);
      }
      if (!isDefined) return this.callDriver(signature.name, values, results[0]);
    }
    const pointer = callee?.pointer ?? builder.cast('inttoptr', op.bits(at, U64), 'ptr');
    const hasExited = builder.add(
      'i1',
      `call i1 ${pointer.slice('ptr '.length)}(${[...results, ...values].join(', ')})`,
    );
    const [exit, after] = [builder.name(), builder.name()];
    builder.end(`br ${hasExited}, label ${exit}, label ${after}`, exit);
    this.surroundings.leave('exit');
    builder.goOnIn(after);
  }

  private callDriver(name: string, values: Value[], result?: Value): void {
    const { builder } = this;
    const [type, ...types] = DRIVER_FUNCTIONS.get(name) ?? [];
    if (type === undefined) return markUnsupported(builder, `call ${name}, which the module does not define`);
    if (types.length !== values.length || values.some((value) => value.startsWith('ptr '))) {
      throw new Malformed(`${name} has other parameters`);
    }
    const operands = values.map((value, index) =>
      builder.cast(types[index] === 'ptr' ? 'inttoptr' : 'trunc', value, types[index]),
    );
    const value = builder.call(type, name, ...operands);
    if (result && type !== 'void') builder.add('void', `store ${value}, ${result}, align 1`);
  }
}
