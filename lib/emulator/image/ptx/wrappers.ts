// Most of NVIDIA's arithmetic intrinsics stand for one PTX instruction. This gives that instruction's opcode.

// prettier-ignore
const TYPES: Record<string, string> = {
  f: 'f32', d: 'f64', s: 's16', us: 'u16', i: 's32', ui: 'u32', ll: 's64', ull: 'u64', h: 'f16', ff: 'f32',
};
const typeFor = (letters: string): string => TYPES[letters] ?? letters;

const OPCODES: [RegExp, (...parts: string[]) => string][] = [
  [
    /^(add|mul|div|fma|sqrt|rsqrt|rcp|sin|cos|ex2|lg2|tanh)((?:\.(?:r[nzmp]|approx|full|ftz|sat|relu))*)(?:\.(f|d|b?f\d+(?:x2)?))?$/,
    (name, modifiers, type = 'f') => `${name}${modifiers}.${typeFor(type)}`,
  ],
  [
    /^f(min|max|abs)((?:\.ftz)?)(\.nan)?\.(f|d|b?f\d+(?:x2)?)$/,
    (name, ftz, nan, type) => `${name}${ftz}${nan ? '.NaN' : ''}.${typeFor(type)}`,
  ],
  [
    /^(floor|ceil|trunc|round|saturate)((?:\.ftz)?)\.([fd])$/,
    (name, ftz, type) => {
      const modifier = { floor: 'rmi', ceil: 'rpi', trunc: 'rzi', round: 'rni' }[name] ?? 'sat';
      return `cvt.${modifier}${ftz}.${typeFor(type)}.${typeFor(type)}`;
    },
  ],
  [
    /^([fd])2(u?(?:i|ll))\.(r[nzmp])((?:\.ftz)?)$/,
    (from, to, rounding, ftz) => `cvt.${rounding}i${ftz}.${typeFor(to)}.${typeFor(from)}`,
  ],
  [
    /^(ff?|d|u?(?:i|ll))2([fdh]|b?f16(?:x2)?|tf32)((?:\.(?:rna|r[nzmp]|ftz|relu))+)$/,
    (from, to, modifiers) => `cvt${modifiers}.${typeFor(to)}.${typeFor(from)}`,
  ],
  [/^mulhi\.(\w+)$/, (type) => `mul.hi.${typeFor(type)}`],
  [/^mul24\.(\w+)$/, (type) => `mul24.lo.${typeFor(type)}`],
  [/^sad\.(\w+)$/, (type) => `sad.${typeFor(type)}`],
  [/^idp4a\.([su])\.([su])$/, (a, b) => `dp4a.${a}32.${b}32`],
  [/^prmt$/, () => 'prmt.b32'],
];

/** Undefined unless the intrinsic, named without its `@nvvm.`, takes the operands of one instruction in their order. */
export function opcodeOf(intrinsic: string): string | undefined {
  for (const [pattern, opcode] of OPCODES) {
    const match = pattern.exec(intrinsic);
    if (match) return opcode(...match.slice(1));
  }
  return undefined;
}
