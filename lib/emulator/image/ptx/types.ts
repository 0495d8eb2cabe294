// PTX's types, and how its floats lie in registers.
import { typeOf } from '../../../toolkit/ir';
import { ROUNDINGS } from '../abi';
import { type Builder, constant, type Value } from './builder';

/** A float format, as the upper bits of a half or a float that holds its value divided by `scale`. */
interface Format {
  readonly carrier: 'half' | 'float';
  /** The bits of the significand, with the one that is not stored. */
  readonly precision: number;
  readonly largest: number;
  readonly scale: number;
}

/** One of PTX's types, such as `.u32` or `.f16x2`. */
export interface PtxType {
  readonly name: string;
  readonly bits: number;
  /** The IR type that instructions compute in. For every float but a double, that is `float`. */
  readonly ir: string;
  readonly isFloat: boolean;
  readonly isSigned: boolean;
  /** The type of each half of a pair. */
  readonly element?: PtxType;
}

const FORMATS: Record<string, Format | undefined> = {
  f32: { carrier: 'float', precision: 24, largest: 2 ** 128 - 2 ** 104, scale: 1 },
  tf32: { carrier: 'float', precision: 11, largest: 2 ** 128 - 2 ** 117, scale: 1 },
  bf16: { carrier: 'float', precision: 8, largest: 2 ** 128 - 2 ** 120, scale: 1 },
  f16: { carrier: 'half', precision: 11, largest: 65504, scale: 1 },
  e5m2: { carrier: 'half', precision: 3, largest: 57344, scale: 1 },
  e4m3: { carrier: 'half', precision: 4, largest: 448, scale: 256 },
};
const CARRIERS = { half: { bits: 16, exponentBits: 5 }, float: { bits: 32, exponentBits: 8 } };

const TYPE_NAME = /^(pred|[bsu](8|16|32|64)|b128|[su]4|([su]16|b?f16|f32|e4m3|e5m2)(x2)?|tf32|f64)$/;

/** Whether a part of an opcode or of a declaration names a type. */
export function isTypeName(name: string): boolean {
  return TYPE_NAME.test(name);
}

/** The type of this name, without its dot. */
export function ptxType(name: string): PtxType {
  if (name.endsWith('x2')) {
    const element = ptxType(name.slice(0, -2));
    return { ...element, name, bits: 2 * element.bits, element };
  }
  const bits = name[0] === 'e' ? 8 : Number(/\d+/.exec(name)?.[0] ?? 1);
  const ir = name === 'f64' ? 'double' : FORMATS[name] ? 'float' : `i${bits}`;
  return { name, bits, ir, isFloat: ir[0] !== 'i', isSigned: name[0] === 's' };
}

/** Types that instructions fix for some of their operands. */
export const [PREDICATE, U32, U64] = ['pred', 'u32', 'u64'].map(ptxType);

/** The value that some bits have in a type that is no pair. */
export function decode(b: Builder, bits: Value, type: PtxType): Value {
  const format = FORMATS[type.name];
  if (format === undefined) return b.cast('bitcast', bits, type.ir);
  const width = CARRIERS[format.carrier].bits;
  const carry = (moved: Value): Value => b.cast('fpext', b.cast('bitcast', moved, format.carrier), 'float');
  if (type.bits === width) return carry(bits);
  if (format.scale === 1) return carry(b.apply('shl', b.resize(bits, width), width - type.bits));
  // e4m3 has one exponent bit less than its carrier, no infinity, and one NaN of each sign.
  const value = carry(b.apply('and', b.apply('shl', b.resize(bits, width, true), 7), 0xbf80));
  const isNumber = b.compare('icmp ne', b.apply('and', bits, 0x7f), 0x7f);
  return b.select(isNumber, b.apply('fmul', value, format.scale), 'float 0x7FF8000000000000');
}

/** The bits of a float or a double, rounded to the format, in its carrier. */
function roundToCarrier(b: Builder, value: Value, name: string, format: Format, rounding: number): Value {
  const { bits, exponentBits } = CARRIERS[format.carrier];
  const carried = (exact: Value): Value => b.cast('bitcast', b.cast('fptrunc', exact, format.carrier), `i${bits}`);
  const isNearest = ROUNDINGS[rounding] === 'rn';
  if (isNearest && (name === 'f32' || name === 'f16')) return carried(value);
  // LLVM's own conversion flushes subnormals on some CPUs.
  if (isNearest && name === 'bf16' && typeOf(value) === 'float') {
    const word = carried(value);
    return b.apply('add', word, 0x7fff, b.apply('and', b.apply('lshr', word, 16), 1));
  }
  const scaled = b.apply('fmul', b.cast('fpext', value, 'double'), 1 / format.scale);
  const settings = [format.precision, exponentBits, rounding].map((number) => constant('i32', number));
  return carried(b.call('double', 'emulator.narrow', scaled, ...settings));
}

/** The bits of a float or a double in a type that is no pair. `rounding` is an index of ROUNDINGS. */
export function encode(b: Builder, value: Value, type: PtxType, rounding: number, staysFinite: boolean): Value {
  const format = FORMATS[type.name];
  if (format === undefined) return b.cast('bitcast', b.cast('fpext', value, 'double'), 'i64');
  const { largest, carrier, scale } = format;
  const limited = staysFinite ? b.intrinsic('minimum', b.intrinsic('maximum', value, -largest), largest) : value;
  let word = roundToCarrier(b, limited, type.name, format, rounding);
  if (type.name === 'f32') return word;
  if (scale !== 1) word = b.apply('or', b.apply('shl', word, 1), b.apply('and', word, 0x8000));
  const bits = b.resize(b.apply('lshr', word, CARRIERS[carrier].bits - type.bits), type.bits);
  return b.select(b.compare('fcmp ord', value, 0), bits, 2 ** (type.bits - 1) - 1);
}
