// One PTX instruction: its opcode in parts, and the reading and writing of its operands.
import { ROUNDINGS } from '../abi';
import { type Builder, constant, type Value } from './builder';
import { IDENTIFIER, type Scope } from './declarations';
import { constantOf, integerOf, listIn, Malformed, splitCommas, Unsupported } from './syntax';
import { decode, encode, isTypeName, ptxType, type PtxType, U32, U64 } from './types';

/** ../intrinsics.ts gives those that the emulator has, and the others are refused by name. */
const SPECIAL_REGISTER = new RegExp(
  '^%((n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\\.[xyzw]|laneid|n?warpid|n?smid|gridid|lanemask_(eq|[lg][et])|' +
    'clock(64|_hi)?|globaltimer(_lo|_hi)?|envreg\\d+|pm\\d(_64)?|cluster_n?ctarank|is_explicit_cluster|' +
    '(total|aggr|dynamic)_smem_size|reserved_smem_offset_(begin|end|cap|0)|current_graph_exec)$',
);
/** A name and an offset in bytes, or an index of its elements. */
const DISPLACED = new RegExp(`^(${IDENTIFIER}(?:\\.[xyzw])?)\\s*(?:\\+(.*)|(-.*)|\\[(.*)\\])?$`, 's');
const SMALLEST_NORMALS: Record<string, number | undefined> = { f16: 2 ** -14, f32: 2 ** -126, f64: 2 ** -1022 };

/** An instruction that is being translated. */
export class Instruction {
  readonly name: string;
  readonly modifiers: string[];
  /** In the order of the opcode, where the destination's comes first. */
  readonly types: PtxType[];
  readonly operands: string[];
  /** Which half of each pair is read. An instruction on pairs is translated once for each. */
  half = 0;
  /** How many operands the translation has looked at. */
  usedOperands = 0;

  constructor(
    text: string,
    private readonly builder: Builder,
    readonly scope: Scope,
    /** Whether the compiler that wrote it had to keep it where it is. */
    readonly isVolatile: boolean,
  ) {
    const [opcode] = /^[\w.:]*/.exec(text) as string[];
    const [name, ...parts] = opcode.split('.');
    this.name = name;
    this.modifiers = parts.filter((part) => !isTypeName(part));
    this.types = parts.filter(isTypeName).map(ptxType);
    this.operands = splitCommas(text.slice(opcode.length));
    // The last operand is then a policy for the cache, which changes nothing here.
    if (this.has('L2::cache_hint')) this.operands.pop();
  }

  /** The type of the sources, or of their halves. */
  get type(): PtxType {
    return this.typeAt(-1);
  }

  /** The instruction's rounding, as an index of ROUNDINGS. */
  get rounding(): number {
    return Math.max(
      0,
      ROUNDINGS.findIndex((name) => this.has(name)),
    );
  }

  get isShared(): boolean {
    return this.modifiers.some((modifier) => modifier.startsWith('shared'));
  }

  typeAt(index: number): PtxType {
    const type = this.types.at(index);
    if (type === undefined) throw new Malformed('a type is missing');
    return type;
  }

  has(modifier: string): boolean {
    return this.modifiers.includes(modifier);
  }

  /** Whichever of these modifiers, with spaces between them, the instruction has. */
  oneOf(modifiers: string): string | undefined {
    return modifiers.split(' ').find((modifier) => this.has(modifier));
  }

  /** As `oneOf`, where the instruction must have one. */
  choice(modifiers: string): string {
    const found = this.oneOf(modifiers);
    if (found === undefined) throw new Malformed(`one of .${modifiers.replaceAll(' ', ', .')} is missing`);
    return found;
  }

  operand(index: number): string {
    if (!this.operands[index]) throw new Malformed('an operand is missing');
    this.usedOperands = Math.max(this.usedOperands, index + 1);
    return this.operands[index];
  }

  /** The elements of an operand: several for a vector such as `{a, b}`, and otherwise one. */
  elements(index: number, count?: number): string[] {
    const [operand, binding] = [this.operand(index), this.scope.find(this.operand(index))];
    const elements = binding?.kind === 'vector' ? binding.elements : (listIn('{}', operand) ?? [operand]);
    if (elements.length !== (count ?? (elements.length || 1))) {
      throw new Malformed(`operand ${index + 1} has ${elements.length} elements, and needs ${count ?? 'some'}`);
    }
    return elements;
  }

  /** An operand as an integer of the type's width. It is given by its position or its text. */
  bits(operand: number | string, type = this.type): Value {
    const { builder } = this;
    const text = typeof operand === 'number' ? this.operand(operand) : operand.trim();
    if (text[0] === '!' && type.bits === 1) return builder.apply('xor', this.bits(text.replace(/^!+/, ''), type), 1);
    const register = this.scope.find(text);
    if (register?.kind === 'register') {
      if (register.bits < type.bits) throw new Malformed(`${text} is narrower than .${type.name}`);
      return builder.resize(builder.add(`i${register.bits}`, `load i${register.bits}, ${register.pointer}`), type.bits);
    }
    const value = constantOf(text, type);
    if (value !== undefined) return `i${type.bits} ${BigInt.asIntN(type.bits, value)}`;
    return builder.resize(SPECIAL_REGISTER.test(text) ? this.readSpecial(text) : this.readAddressOf(text), type.bits);
  }

  /** The value of an operand, or of the current half of a pair. */
  read(operand: number | string, type = this.type): Value {
    const [bits, own] = [this.bits(operand, type), type.element ?? type];
    return this.flushed(
      decode(this.builder, type.element ? this.builder.part(bits, this.half, own.bits) : bits, own),
      own,
    );
  }

  /** The values of this many operands after the destination. */
  sources(count: number, type = this.type): Value[] {
    return Array.from({ length: count }, (_, index) => this.read(index + 1, type));
  }

  /** The bits of a result. A float is rounded to the destination's type, as the modifiers say. */
  encoded(value: Value): Value {
    if (value[0] === 'i') return value;
    const type = this.typeAt(0).element ?? this.typeAt(0);
    if (!type.isFloat) throw new Malformed('its types do not go together');
    return encode(this.builder, this.flushed(value, type), type, this.rounding, this.has('satfinite'));
  }

  /** Sets a register to an integer, which is extended to fill it. The sink `_` takes anything. */
  write(operand: number | string, bits: Value, isSigned = this.types[0]?.isSigned): void {
    const text = typeof operand === 'number' ? this.operand(operand) : operand.trim();
    if (text === '_') return;
    const register = this.scope.get('register', text);
    this.builder.add('void', `store ${this.builder.resize(bits, register.bits, isSigned)}, ${register.pointer}`);
  }

  /** The pointer for an operand such as `[a+16]`. An address in shared memory has 32 bits. */
  address(index: number, isShared = this.isShared): Value {
    const { builder } = this;
    const [inside = this.operand(index)] = listIn('[]', this.operand(index)) ?? [];
    if (!this.operand(index).endsWith(']')) throw new Malformed(`operand ${index + 1} is no address`);
    const { base, offset } = this.displaced(inside);
    const binding = this.scope.find(base);
    // Short pointers into local or constant memory.
    if (binding?.kind === 'register' && binding.bits < 64 && !isShared) throw new Unsupported();
    const start =
      binding?.kind === 'variable'
        ? binding.pointer
        : builder.call('ptr', isShared ? 'emulator.shared' : 'emulator.pointer', this.bits(base, isShared ? U32 : U64));
    return builder.add('ptr', `getelementptr i8, ${start}, ${offset}`);
  }

  private displaced(text: string): { base: string; offset: Value } {
    const [, base = text, plus, minus, index] = DISPLACED.exec(text) ?? [];
    const [binding, distance] = [this.scope.find(base), (plus ?? minus ?? index ?? '0').trim()];
    // In inline assembly, a constant comes in a register.
    const isKnown = integerOf(distance) !== undefined || this.scope.find(distance)?.kind === 'register';
    if (!isKnown) throw new Malformed('its offset cannot be read');
    const offset = this.bits(distance, U64);
    if (index === undefined || binding?.kind !== 'variable') return { base, offset };
    return { base, offset: this.builder.apply('mul', offset, Math.ceil(binding.declaration.type.bits / 8)) };
  }

  /** A variable's or a function's name stands for its address. */
  private readAddressOf(text: string): Value {
    const { builder } = this;
    const { base, offset } = this.displaced(text);
    const named = this.scope.find(base);
    if (named?.kind === 'function' && (named.signature.isKernel || !named.isDefined)) throw new Unsupported();
    const binding = named?.kind === 'function' ? named : this.scope.get('variable', base);
    const address = builder.apply('add', builder.cast('ptrtoint', binding.pointer, 'i64'), offset);
    return binding.kind === 'variable' && binding.declaration.space === 'shared'
      ? builder.resize(address, 32)
      : address;
  }

  private readSpecial(text: string): Value {
    const name = text.slice(1).replace(/^(lanemask|globaltimer)_/, '$1.');
    return this.builder.call(/^(clock64|globaltimer)$/.test(name) ? 'i64' : 'i32', `nvvm.read.ptx.sreg.${name}`);
  }

  /** Under `.ftz`, a subnormal counts as zero. A conversion spares halves. */
  private flushed(value: Value, type: PtxType): Value {
    const { builder } = this;
    const smallest = SMALLEST_NORMALS[type.name];
    if (!this.has('ftz') || !smallest || (this.name === 'cvt' && type.bits === 16)) return value;
    const zero = constant(value.split(' ')[0], 0);
    const isTiny = builder.compare('fcmp olt', builder.intrinsic('fabs', value), smallest);
    return builder.select(isTiny, builder.intrinsic('copysign', zero, value), value);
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
