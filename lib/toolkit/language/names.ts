// C names for JavaScript's. A user's name with an underscore in it gets another at its end, which no name that the
// translator makes up has.

/** C's keywords, and the lower-case macros and functions that the emitted code can see or calls. */
const RESERVED = new Set(
  `alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false float
  for goto if inline int long nullptr register restrict return short signed sizeof static struct switch true typedef
  typeof union unsigned void volatile while main kernel linux unix errno stdin stdout stderr assert printf defined
  threadIdx blockIdx blockDim gridDim warpSize`.split(/\s+/),
);
const MATH = /^(a?(sin|cos|tan)h?|atan2|exp|expm1|log(|2|10|1p)|cbrt|hypot|pow)f?$/;

/** Hands out names that differ from each other. */
export class Names {
  private readonly taken = new Set<string>();
  /** The last number that was tried for each stem. */
  private readonly counts = new Map<string, number>();

  /** The user's name where C allows it, and otherwise one that resembles it. */
  fromUser(name: string): string {
    const plain = name
      .normalize('NFD')
      .replace(/\p{M}/gu, '')
      .replace(/[^A-Za-z0-9_]/gu, (character) => `u${(character.codePointAt(0) as number).toString(16)}`)
      .replace(/^(?![A-Za-z])/, 'v');
    // Headers' macros and types have capitals or underscores, but none ends in an underscore.
    const safe = /^([a-z][A-Za-z0-9]*|[A-Z])$/.test(plain) && !RESERVED.has(plain) && !MATH.test(plain);
    return this.unique(safe ? plain : `${plain}_`);
  }

  /** `stem`, or the first free one of `stem_2`, `stem_3`, ... */
  unique(stem: string): string {
    let name = stem;
    let count = this.counts.get(stem) ?? 1;
    while (this.taken.has(name)) name = stem.replace(/_?$/, (end) => `_${++count}${end}`);
    this.counts.set(stem, count);
    this.taken.add(name);
    return name;
  }
}
