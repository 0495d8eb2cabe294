// The state of a translation. The whole kernel is translated again and again, each pass with the types that the last
// one found, until a pass finds nothing new. The C of that pass is the result.
import type { Checks } from './checks';
import type { Code } from './code';
import { type Flow, isLoop } from './flow';
import type { Typedefs } from './layout';
import type { Names } from './names';
import { DEEPEST } from './nesting';
import { ENTRY, type Path, type Store } from './paths';
import type { Quotes } from './quotes';
import type { Binding, Scopes } from './scopes';
import type { FunctionNode, Node, Unsupported } from './syntax';
import type { Type } from './types';
import type { Value } from './values';

/** The C array behind a call of `thread.shared` or `thread.array`. */
export interface DeclaredArray {
  readonly name: string;
  /** The C type of an element. */
  readonly cType: string;
  length: number;
}

/** An assignment, a declaration or a `return`, which can be translated again by itself. See `inference.ts`. */
export interface Step {
  readonly frame: Frame;
  readonly repeat: () => void;
}

/** What one pass writes outside the functions' bodies, and what it learns. */
export interface Pass {
  readonly typedefs: Typedefs;
  readonly checks: Checks;
  /** The arrays of each call of `thread.shared`: one for each element type that it is given. */
  readonly shared: Map<Node, DeclaredArray[]>;
  /** The helpers' definitions, each after those that it calls. */
  readonly functions: string[];
  /** The C name of each helper by its text, so that equal translations are written once. */
  readonly functionNames: Map<string, string>;
  readonly globalNames: Names;
  /** The steps that read or write each variable. */
  readonly steps: Map<Variable, Set<Step>>;
  /** The steps that were translated before one of their variables changed its type. */
  readonly outdated: Set<Step>;
  currentStep?: Step;
  /** The statement being translated, for the checks that belong to no one part of it. */
  statement: Node;
  /** What references.ts has found. It counts only if no type has changed. */
  staleReference?: Unsupported;
  /** The pairs of parameters whose arrays must not overlap, each with its check. */
  readonly overlaps: Map<string, { positions: number[]; check: Code }>;
  /** True once a type has grown, so that what this pass wrote is out of date. */
  changed: boolean;
  /** True once the kernel has read which thread it is. */
  readsPosition: boolean;
  /** True once the kernel has used a barrier or a warp operation. */
  synchronizes: boolean;
}

/** What lasts through all the passes over one kernel. */
export interface Translation {
  readonly quotes: Quotes;
  readonly scopes: Scopes;
  readonly flow: Flow;
  readonly checksIndices: boolean;
  /** Whether the C names the user's files and lines, for the checker. */
  readonly namesPlaces: boolean;
  /** The size of a group along each axis, if the kernel declares it. */
  readonly groupSize?: readonly number[];
  /** False once so many passes have gone by that guards are no longer waited for. */
  trustsGuards: boolean;
  /** Each kind of store, by its description. */
  readonly stores: Map<string, Store>;
  /** Counts the stores, to put them and the declarations in order. */
  clock: number;
  readonly names: Names;
  readonly variableNames: Map<Binding | string, string>;
  /** The functions being translated, outermost first. */
  calling: readonly FunctionNode[];
  /** See `precisionOf`. */
  tentative: boolean;
  /** Every frame, by its id. */
  readonly frames: Frame[];
  /** Expressions, statements and helpers contain each other. This is the one way back to the top of that recursion. */
  readonly translateExpression: (frame: Frame, node: Node, used: boolean) => Value;
  pass: Pass;
}

/** The number of a check that reports `problem` for the statement being translated. */
export function checkHere({ pass }: Translation, problem: string): Code {
  return pass.checks.of(pass.statement, problem);
}

/** A user's variable, a temporary or a helper's result. */
export interface Variable {
  readonly name: string;
  readonly owner: Frame;
  readonly binding?: Binding;
  type?: Type;
  /** How often its type has grown. */
  growths: number;
  /** For a record or a tuple, the variable of each member. Those hold the members' current types. */
  members?: Map<string, Variable>;
  /** For such a member, the variable of the record. */
  readonly record?: Variable;
  /** The `Frame.lifetime` at its declaration. */
  lifetime?: number;
  /** Its -0 can be seen, so a double holds it though it is an integer. */
  exact: boolean;
  /** It goes into an index. */
  isIndex?: boolean;
  /** Its digits past 2^53 can be seen, so it must be rounded there. See integers.ts. */
  rounds?: boolean;
  /** It is stored as an f64, or goes into something that is. */
  keepsDigits?: boolean;
  /** How often it has been assigned. */
  writes: number;
  /** The `Translation.clock` at its declaration. */
  declaredAt?: number;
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
  /** What is known at the jumps to its end, and to its next round. */
  broken: Path;
  continued: Path;
}

/** The kernel, or a helper as it is translated for one kind of arguments. */
export class Frame {
  readonly id: number;
  readonly variables = new Map<Binding | string, Variable>();
  /** The translations of the helpers that this function declares. */
  readonly helpers = new Map<string, Frame>();
  readonly translationCounts = new Map<FunctionNode, number>();
  /** The variables of outer functions that it uses, which become further parameters. */
  captures = new Set<Variable>();
  /** It changes something that its caller can see. */
  hasEffects = false;
  /** The statements around the one being translated, outermost first. */
  targets: readonly JumpTarget[] = [];
  /** What is known at the point being translated. */
  path = ENTRY;
  /** The kinds of store that it makes, and those that reach the next round of each loop. See references.ts. */
  readonly stores = new Set<Store>();
  readonly storesInLoops = new Map<Node, Set<Store>>();
  privateArrays: DeclaredArray[] = [];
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

  /** A number for what is declared outside the function's loops. It is greater in a helper than in its caller. */
  get outerLifetime(): number {
    return this.translation.calling.length * DEEPEST;
  }

  /** A number for what is declared here. The greater it is, the sooner that ends. */
  get lifetime(): number {
    return this.outerLifetime + this.targets.filter(({ node }) => isLoop(node)).length;
  }

  /** Forgets all that the last pass wrote, but not the types. */
  restart(): void {
    this.captures = new Set();
    this.hasEffects = false;
    this.labelCount = 0;
    this.privateArrays = [];
    this.targets = [];
    this.path = ENTRY;
    this.translatedIn = this.translation.pass;
  }

  /** Adds lines of C. A list is taken whole, since a long one would not fit among a call's arguments. */
  emit(...lines: (string | string[])[]): void {
    for (const each of lines) {
      if (typeof each === 'string') this.lines.push(each);
      else for (const line of each) this.lines.push(line);
    }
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
