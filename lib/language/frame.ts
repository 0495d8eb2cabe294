// The state of a translation. The whole function is translated again and again, each pass with the types that the
// last one found, until a pass finds nothing new. The C of that pass is the result.
import type { Scalar } from '../core/scalars';
import type { Flow } from './flow';
import type { Typedefs } from './layout';
import type { Names } from './names';
import type { Binding, Scopes } from './scopes';
import type { FunctionNode, Node, Source } from './syntax';
import type { Type } from './types';
import type { Value } from './values';

export interface SharedArray {
  readonly name: string;
  readonly element: Scalar;
  readonly length: number;
}

/** What one pass writes outside the functions' bodies. */
export interface Pass {
  readonly typedefs: Typedefs;
  readonly shared: Map<Node, SharedArray>;
  /** The helpers' definitions, each after those that it calls. */
  readonly functions: string[];
  /** The C name of each helper by its text, so that equal translations are written once. */
  readonly functionNames: Map<string, string>;
  readonly globalNames: Names;
  /** A type grew, so what this pass wrote is out of date. */
  changed: boolean;
}

export interface Translation {
  readonly source: Source;
  readonly scopes: Scopes;
  readonly flow: Flow;
  /** Whether to check every index. */
  readonly check: boolean;
  readonly names: Names;
  readonly variableNames: Map<Binding | string, string>;
  /** The functions being translated, outermost first. */
  readonly calling: FunctionNode[];
  /** See `precisionOf`. */
  tentative: boolean;
  /** Every frame, by its id. */
  readonly frames: Frame[];
  /** Expressions, statements and helpers contain each other. This is the one way back to the top of that recursion. */
  readonly translateExpression: (frame: Frame, node: Node, used: boolean) => Value;
  pass: Pass;
}

/** A user's variable, a temporary or a helper's result. */
export interface Variable {
  readonly name: string;
  readonly owner: Frame;
  readonly binding?: Binding;
  type?: Type;
  growths: number;
  /** Its -0 can be seen, so a double holds it though it is an integer. */
  exact: boolean;
  /** The last pass that met its declaration. */
  declaredIn?: Pass;
  /** Its value, if it is one of the C kernel's own parameters. */
  parameter?: Value;
}

/** A statement that `break` or `continue` may leave. */
export interface JumpTarget {
  readonly node: Node;
  readonly labels: string[];
  breakLabel?: string;
  continueLabel?: string;
}

/** The kernel, or a helper as it is translated for one kind of arguments. */
export class Frame {
  readonly id: number;
  readonly variables = new Map<Binding | string, Variable>();
  /** The translations of the helpers that this function declares. */
  readonly helpers = new Map<string, Frame>();
  /** The variables of outer functions that it uses, which become further parameters. */
  captures = new Set<Variable>();
  /** It changes something that its caller can see. */
  hasEffects = false;
  targets: JumpTarget[] = [];
  labelCount = 0;
  translatedIn?: Pass;
  cName = '';
  private lines: string[] = [];

  constructor(
    readonly translation: Translation,
    readonly node: FunctionNode,
    /** The function in which this one is declared. */
    readonly parent: Frame | null,
    /** Whether the caller uses the result. */
    readonly returnsValue: boolean,
  ) {
    this.id = translation.frames.push(this) - 1;
  }

  /** Forgets all that the last pass wrote, but not the types. */
  restart(): void {
    this.captures = new Set();
    this.hasEffects = false;
    this.labelCount = 0;
    this.translatedIn = this.translation.pass;
  }

  emit(...lines: string[]): void {
    this.lines.push(...lines);
  }

  /** Runs `work`, and hands back the statements that it emits instead of placing them. */
  divert<Result>(work: () => Result): { lines: string[]; result: Result } {
    const outer = this.lines;
    const lines = (this.lines = []);
    const result = work();
    this.lines = outer;
    return { lines, result };
  }
}
