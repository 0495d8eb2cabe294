// Writes the IR of one function, an instruction at a time.
import { type Block, typeOf, valueOf } from '../../../toolkit/ir';
import { Malformed } from './syntax';

/** An IR value with its type before it, such as `i32 %x`. */
export type Value = string;

/** Where the type follows from another operand, a number will do. */
export type Operand = Value | number;

/** How an intrinsic's name spells a float's type. */
const FLOAT_SUFFIXES: Record<string, string | undefined> = { float: 'f32', double: 'f64' };

/** The operand as a value of the type. A number for a float must be exact in it. */
export function constant(type: string, operand: Operand): Value {
  if (typeof operand === 'string') {
    if (typeOf(operand) !== type) throw new Malformed('its types do not go together');
    return operand;
  }
  if (!FLOAT_SUFFIXES[type]) return `${type} ${BigInt.asIntN(Number(type.slice(1)), BigInt(operand))}`;
  return `${type} 0x${new BigUint64Array(Float64Array.of(operand).buffer)[0].toString(16)}`;
}

/** Each method adds an instruction, and returns its result. */
export class Builder {
  /** Those of the functions that the instructions call, but for LLVM's own. */
  readonly declarations = new Set<string>();
  /** What follows each instruction from now on, such as `, !dbg !3`. */
  location = '';
  private readonly entry: Block = { label: '%entry', lines: [] };
  private readonly blocks: Block[] = [{ label: '%start', lines: [] }];
  private count = 0;

  /** The function's blocks, once the last one has been ended. */
  finish(): Block[] {
    return [{ ...this.entry, lines: [...this.entry.lines, 'br label %start'] }, ...this.blocks];
  }

  /** A new name for a value or a block. */
  name(): string {
    return `%v${this.count++}`;
  }

  /** Ends the current block with an instruction such as `br label %v3`, and starts another. */
  end(terminator: string, next = this.name()): void {
    this.add('void', terminator);
    this.blocks.push({ label: next, lines: [] });
  }

  /** Ends the current block with a jump to a new one. */
  goOnIn(label: string): void {
    this.end(`br label ${label}`, label);
  }

  /** Memory on the stack that lasts for the whole function. */
  allocate(type: string, alignment: number, initial?: Value): Value {
    const name = this.name();
    this.entry.lines.push(`${name} = alloca ${type}, align ${alignment}`);
    if (initial) this.entry.lines.push(`store ${initial}, ptr ${name}`);
    return `ptr ${name}`;
  }

  /** Any instruction whose result has the type. */
  add(type: string, operation: string): Value {
    const name = this.name();
    this.blocks[this.blocks.length - 1].lines.push(
      `${type === 'void' ? '' : `${name} = `}${operation}${this.location}`,
    );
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
    if (value[0] !== 'i' || !Number.isInteger(bits) || bits < 1) throw new Malformed('its types do not go together');
    const narrows = Number(typeOf(value).slice(1)) > bits;
    return this.cast(narrows ? 'trunc' : isSigned ? 'sext' : 'zext', value, `i${bits}`);
  }

  /** Joins integers of `bits` each into one, with the first in its lowest bits. */
  pack(parts: Value[], bits: number): Value {
    const [first, ...others] = parts.map((part) => this.resize(this.resize(part, bits), bits * parts.length));
    return this.apply('or', first, ...others.map((part, index) => this.apply('shl', part, (index + 1) * bits)));
  }

  /** One of the parts that `pack` joins. */
  part(whole: Value, index: number, bits: number): Value {
    return this.resize(this.apply('lshr', whole, index * bits), bits);
  }

  /** Calls one of LLVM's intrinsics whose result and operands have one type. A flag such as `i1 false` may follow. */
  intrinsic(name: string, first: Value, ...others: Operand[]): Value {
    const type = typeOf(first);
    const operands = others.map((each) => (each === 'i1 false' ? each : constant(type, each)));
    return this.call(type, `llvm.${name}.${FLOAT_SUFFIXES[type] ?? type}`, first, ...operands);
  }

  call(type: string, name: string, ...operands: Value[]): Value {
    if (!name.startsWith('llvm.')) this.declarations.add(`declare ${type} @${name}(${operands.map(typeOf).join()})`);
    return this.add(type, `call ${type} @${name}(${operands.join(', ')})`);
  }
}
