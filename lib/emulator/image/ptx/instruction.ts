// One PTX instruction: its opcode in parts, and the reading and writing of its operands.
import { splitList, typeOf } from '../../../toolkit/ir';
import { type Builder, constant, type Value } from './builder';

/** Thrown where the emulator lacks an instruction, or a modifier or an operand of it. */
export class Unsupported extends Error {}

/** One of PTX's types, such as `.u32` or `.f16x2`. */
export interface PtxType {
  readonly name: string;
  readonly ir: string;
  readonly bits: number;
  readonly isFloat: boolean;
  readonly isSigned: boolean;
}

const FLOATS: Record<string, string | undefined> = {
  f16: 'half',
  bf16: 'bfloat',
  f32: 'float',
  tf32: 'float',
  f64: 'double',
};
const TYPE_NAME = /^(pred|[bsu](8|16|32|64)|b?f16(x2)?|t?f32|f64)$/;

/** The type of this name, without its dot. */
export function ptxType(name: string): PtxType {
  const [element, isPair] = [name.replace(/x2$/, ''), name.endsWith('x2')];
  const bits = Number(/\d+/.exec(element)?.[0] ?? 1) * (isPair ? 2 : 1);
  const ir = isPair ? `<2 x ${FLOATS[element]}>` : (FLOATS[element] ?? `i${bits}`);
  return { name, ir, bits, isFloat: element in FLOATS, isSigned: name[0] === 's' };
}

/** Types that instructions fix for some of their operands. */
export const [PREDICATE, U32, U64] = ['pred', 'u32', 'u64'].map(ptxType);

/** An instruction that is being translated. Each register is 8 bytes on the stack, so it can be read as any type. */
export class Instruction {
  readonly name: string;
  readonly modifiers: string[];
  /** In the order of the opcode, where the destination's comes first. */
  readonly types: PtxType[];
  readonly operands: string[];

  constructor(
    text: string,
    private readonly builder: Builder,
    /** The address of each register, by its name. */
    private readonly registers: ReadonlyMap<string, Value>,
    /** Whether the source marks the assembly as volatile. */
    readonly isVolatile: boolean,
  ) {
    const [, opcode = '', operands = ''] = /^([\w.:]+)\s*(.*)$/s.exec(text) ?? [];
    const [name, ...parts] = opcode.split('.');
    this.name = name;
    this.modifiers = parts.filter((part) => !TYPE_NAME.test(part));
    this.types = parts.filter((part) => TYPE_NAME.test(part)).map(ptxType);
    this.operands = splitList(operands);
  }

  /** The type of the sources. */
  get type(): PtxType {
    return this.types.at(-1) ?? U32;
  }

  has(modifier: string): boolean {
    return this.modifiers.includes(modifier);
  }

  /** Whichever of these modifiers, with spaces between them, the instruction has. */
  oneOf(modifiers: string): string | undefined {
    return modifiers.split(' ').find((modifier) => this.has(modifier));
  }

  /** Refuses the instruction unless there is a value. */
  require<T>(value: T | undefined): T {
    if (value === undefined) throw new Unsupported();
    return value;
  }

  /** The elements of an operand: several for a vector such as `{a, b}`, and otherwise one. */
  elements(index: number): string[] {
    const operand = this.require(this.operands[index]);
    return operand[0] === '{' ? splitList(operand, 1) : [operand];
  }

  /** The value of an operand, given by its position or its text. */
  read(operand: number | string, type = this.type): Value {
    const { builder } = this;
    const text = typeof operand === 'number' ? this.require(this.operands[operand]) : operand.trim();
    if (text[0] === '!') return builder.apply('xor', this.read(text.slice(1), type), 1);
    const register = this.registers.get(text);
    if (register === undefined) return this.readFixed(text, type);
    if (type.bits === 1) return builder.resize(builder.add('i8', `load i8, ${register}`), 1);
    return this.flushed(builder.add(type.ir, `load ${type.ir}, ${register}`));
  }

  /** The values of all operands after the destination. There must be this many. */
  sources(count: number, type = this.type): Value[] {
    if (this.operands.length !== count + 1) throw new Unsupported();
    return this.operands.slice(1).map((operand) => this.read(operand, type));
  }

  /** Sets a register. An integer is extended to fill it, and the sink `_` takes anything. */
  write(operand: string, value: Value, isSigned = this.types[0]?.isSigned): void {
    if (operand.trim() === '_') return;
    const whole = /^i\d/.test(value) ? this.builder.resize(value, 64, isSigned) : this.flushed(value);
    this.builder.add('void', `store ${whole}, ${this.require(this.registers.get(operand.trim()))}`);
  }

  /** The pointer for an operand such as `[a+16]`. An address in shared memory may have been cut to 32 bits. */
  address(index: number, isShared = this.modifiers.some((each) => each.startsWith('shared'))): Value {
    const { builder } = this;
    const [, base, offset = '0'] = this.require(/^\[([^+]+)(?:\+(.+))?\]$/s.exec(this.operands[index]) ?? undefined);
    const start = isShared
      ? builder.call('ptr', 'emulator.shared', this.read(base, U32))
      : builder.add('ptr', `load ptr, ${this.require(this.registers.get(base.trim()))}`);
    return builder.add('ptr', `getelementptr i8, ${start}, ${this.read(offset, U64)}`);
  }

  /** Under `.ftz`, a subnormal float counts as zero. */
  private flushed(value: Value): Value {
    if (!this.has('ftz') || typeOf(value) !== 'float') return value;
    const isTiny = this.builder.compare('fcmp olt', this.builder.intrinsic('fabs', value), 'float 0x3810000000000000');
    return this.builder.select(isTiny, this.builder.intrinsic('copysign', constant('float', 0), value), value);
  }

  /** A literal, or a special register such as `%tid.x`. */
  private readFixed(text: string, type: PtxType): Value {
    const { builder } = this;
    const fromBits = (bits: Value): Value => builder.cast('bitcast', builder.resize(bits, type.bits), type.ir);
    if (text[0] === '%' || text === 'WARP_SZ') {
      const name = text === 'WARP_SZ' ? 'warpsize' : text.slice(1).replace(/^(lanemask|globaltimer)_/, '$1.');
      if (!/^[\w.]+$/.test(name)) throw new Unsupported();
      return fromBits(builder.call(/^(clock64|globaltimer)$/.test(name) ? 'i64' : 'i32', `nvvm.read.ptx.sreg.${name}`));
    }
    const [, sign, integer] = /^(-?)\s*(0x[\da-f]+|0b[01]+|\d+)u?$/i.exec(text) ?? [];
    if (integer) return fromBits(`i64 ${sign}${BigInt(integer.replace(/^0(?=[0-7]+$)/, '0o'))}`);
    const [, letter, digits] = /^0([fd])([\da-f]+)$/i.exec(text) ?? [];
    if (letter && (/f/i.test(letter) ? 32 : 64) === type.bits) return fromBits(`i64 ${BigInt(`0x${digits}`)}`);
    if (!type.isFloat || type.bits < 32 || !/^-?[\d.]+(e[-+]?\d+)?$/i.test(text)) throw new Unsupported();
    return builder.cast('fptrunc', constant('double', Number(text)), type.ir);
  }
}

/**
 * What instructions mean: their names, the modifiers that they may have, and how to compute them. If `translate`
 * returns a value, that goes to the first operand.
 */
export type Row = readonly [
  names: string,
  modifiers: string,
  translate: (instruction: Instruction, builder: Builder) => Value | void,
];
