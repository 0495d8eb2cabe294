// Writes the IR of one function, an instruction at a time.
import { typeOf, valueOf } from '../../../toolkit/ir';

/** An IR value with its type before it, such as `i32 %x`. */
export type Value = string;

/** Where the type follows from another operand, a number will do. */
export type Operand = Value | number;

const FLOAT_SUFFIXES: Record<string, string | undefined> = { half: 'f16', bfloat: 'bf16', float: 'f32', double: 'f64' };

/** How an intrinsic's name spells a type. */
function suffixOf(type: string): string {
  const [, length, element] = /^<(\d+) x (\w+)>$/.exec(type) ?? [];
  return element ? `v${length}${suffixOf(element)}` : (FLOAT_SUFFIXES[type] ?? type);
}

/** The operand as a value of the type. A number for a float must be exact in it. */
export function constant(type: string, operand: Operand): Value {
  if (typeof operand === 'string') return operand;
  const element = /^<\d+ x (\w+)>$/.exec(type)?.[1];
  if (element) return `${type} splat (${constant(element, operand)})`;
  return `${type} ${FLOAT_SUFFIXES[type] ? operand.toExponential(20) : operand}`;
}

/** Each method adds an instruction, and returns its result. */
export class Builder {
  readonly lines: string[] = [];
  /** Those of the functions that the instructions call, but for LLVM's own. */
  readonly declarations: string[] = [];

  /** Any instruction whose result has the type. */
  add(type: string, operation: string): Value {
    const name = `%v${this.lines.length}`;
    this.lines.push(type === 'void' ? operation : `${name} = ${operation}`);
    return `${type} ${name}`;
  }

  /** Applies an operator, such as `add` or `lshr`, from left to right. */
  apply(operator: string, first: Value, ...others: Operand[]): Value {
    const type = typeOf(first);
    const step = (a: Value, b: Operand): Value => this.add(type, `${operator} ${a}, ${valueOf(constant(type, b))}`);
    return others.reduce(step, first);
  }

  /** `comparison` is `icmp ult`, `fcmp oeq` or the like. */
  compare(comparison: string, a: Value, b: Operand): Value {
    return this.add('i1', `${comparison} ${a}, ${valueOf(constant(typeOf(a), b))}`);
  }

  select(condition: Value, a: Value, b: Operand): Value {
    return this.add(typeOf(a), `select ${condition}, ${a}, ${constant(typeOf(a), b)}`);
  }

  cast(operator: string, value: Value, type: string): Value {
    return typeOf(value) === type ? value : this.add(type, `${operator} ${value} to ${type}`);
  }

  /** Truncates or extends an integer. */
  resize(value: Value, bits: number, isSigned = false): Value {
    const narrows = Number(typeOf(value).slice(1)) > bits;
    return this.cast(narrows ? 'trunc' : isSigned ? 'sext' : 'zext', value, `i${bits}`);
  }

  /** Calls one of LLVM's intrinsics whose result has the type of its first operand. */
  intrinsic(name: string, first: Value, ...others: Operand[]): Value {
    const type = typeOf(first);
    return this.call(type, `llvm.${name}.${suffixOf(type)}`, first, ...others.map((each) => constant(type, each)));
  }

  call(type: string, name: string, ...operands: Value[]): Value {
    if (!name.startsWith('llvm.')) this.declarations.push(`declare ${type} @${name}(${operands.map(typeOf).join()})`);
    return this.add(type, `call ${type} @${name}(${operands.join(', ')})`);
  }
}
