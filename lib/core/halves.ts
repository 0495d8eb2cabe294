// The two 16-bit floating-point formats, which JavaScript holds as their bits.

/** IEEE 754's half precision, and bfloat16, which is the upper half of an `f32`. */
export type Half = 'f16' | 'bf16';

const FORMATS = {
  f16: { fractionBits: 10, leastExponent: -14, infinity: 0x7c00 },
  bf16: { fractionBits: 7, leastExponent: -126, infinity: 0x7f80 },
};

const SIGN = 0x8000;
/** A double this large has no bits for a fraction, so adding it rounds to the nearest even whole number. */
const ROUNDER = 2 ** 52;
const double = new DataView(new ArrayBuffer(8));

/** True for `'f16'` and `'bf16'`. */
export function isHalf(type: unknown): type is Half {
  return type === 'f16' || type === 'bf16';
}

/** `2 ** exponent`, which V8 computes several times more slowly. */
function powerOfTwo(exponent: number): number {
  double.setUint32(0, (exponent + 1023) << 20);
  double.setUint32(4, 0);
  return double.getFloat64(0);
}

/** The bits of the nearest half, with ties to even. It rounds once: going through an `f32` would round twice. */
export function halfBits(type: Half, value: number): number {
  const { fractionBits, leastExponent, infinity } = FORMATS[type];
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  double.setFloat64(0, value);
  const top = double.getUint16(0);
  const exponent = Math.max(((top & ~SIGN) >> 4) - 1023, leastExponent);
  const significand = Math.abs(value) * powerOfTwo(fractionBits - exponent) + ROUNDER - ROUNDER;
  // The significand's leading 1 carries into the exponent's field. A subnormal has none, and so leaves the field 0.
  return (top & SIGN) | Math.min(((exponent - leastExponent) << fractionBits) + significand, infinity);
}

/** The exact value of a half. */
export function halfValue(type: Half, bits: number): number {
  const { fractionBits, leastExponent, infinity } = FORMATS[type];
  const magnitude = bits & ~SIGN;
  if (magnitude > infinity) return NaN;
  const scale = Math.max((magnitude >> fractionBits) - 1, 0);
  const significand = magnitude === infinity ? Infinity : magnitude - (scale << fractionBits);
  return (bits & SIGN ? -significand : significand) * powerOfTwo(scale + leastExponent - fractionBits);
}
