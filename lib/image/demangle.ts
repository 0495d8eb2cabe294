// Recovers source names and parameter types from C++ symbols, for the part of the Itanium ABI's grammar that kernels
// commonly use. A symbol with anything else in it, such as a lambda or an expression, is left as it is.
import type { ValueType } from '../core/parameters';
import type { Scalar } from '../core/scalars';

/** What a C++ symbol tells about its source. */
export interface Demangled {
  /** Such as `blas::scale<float, 32>`. */
  readonly name: string;
  /** Null for a variable, and where they cannot be read. */
  readonly parameters: readonly MangledType[] | null;
}

/** A type, or a template's argument, as a symbol gives it. */
export interface MangledType {
  readonly spelling: string;
  /** Absent for a class or an enum, whose layout a symbol does not tell. */
  readonly type?: ValueType;
  readonly isConst?: boolean;
}

const BUILTINS: Record<string, readonly [string, Scalar?]> = {
  v: ['void'],
  b: ['bool', 'bool'],
  c: ['char', 'i8'],
  a: ['signed char', 'i8'],
  h: ['unsigned char', 'u8'],
  s: ['short', 'i16'],
  t: ['unsigned short', 'u16'],
  i: ['int', 'i32'],
  j: ['unsigned int', 'u32'],
  l: ['long', 'i64'],
  m: ['unsigned long', 'u64'],
  x: ['long long', 'i64'],
  y: ['unsigned long long', 'u64'],
  n: ['__int128'],
  o: ['unsigned __int128'],
  f: ['float', 'f32'],
  d: ['double', 'f64'],
  e: ['long double'],
  w: ['wchar_t', 'i32'],
  Ds: ['char16_t', 'u16'],
  Di: ['char32_t', 'u32'],
  Dh: ['half', 'f16'],
  DF16_: ['_Float16', 'f16'],
  DF16b: ['__bf16', 'bf16'],
};

/** Substitutions can double a name's length at each step, and nesting uses the stack. */
const LONGEST = 2048;

class Unreadable extends Error {}

class Parser {
  private readonly substitutions: MangledType[] = [];
  private templateArguments: MangledType[] = [];
  private endsInArguments = false;

  constructor(private rest: string) {}

  private take(pattern: RegExp): RegExpExecArray | null {
    const match = pattern.exec(this.rest);
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  private need<Value>(value: Value | null | undefined): Value {
    if (value === null || value === undefined) throw new Unreadable();
    return value;
  }

  private remember(type: MangledType): MangledType {
    if (type.spelling.length > LONGEST) throw new Unreadable();
    this.substitutions.push(type);
    return type;
  }

  private identifier(): string {
    const length = Number(this.need(this.take(/^L?(\d+)/))[1]);
    if (length > this.rest.length) throw new Unreadable();
    const name = this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    return name.startsWith('_GLOBAL__N') ? '' : name;
  }

  private substitution(): MangledType | undefined {
    const match = this.take(/^S([0-9A-Z]*)_/);
    return match ? this.need(this.substitutions[match[1] === '' ? 0 : parseInt(match[1], 36) + 1]) : undefined;
  }

  private argumentList(): MangledType[] {
    const list: MangledType[] = [];
    while (!this.take(/^E/)) {
      if (this.take(/^J/)) list.push({ spelling: spell(this.argumentList()) });
      else if (this.take(/^L/)) list.push(this.literal());
      else list.push(this.type());
    }
    return list;
  }

  private literal(): MangledType {
    const { spelling, type } = this.type();
    const [, minus, digits] = this.need(this.take(/^(n?)(\d+)E/));
    if (type === 'bool') return { spelling: String(digits !== '0') };
    return { spelling: `${type === undefined ? `(${spelling})` : ''}${minus && '-'}${digits}` };
  }

  /** Every prefix of a name can be referred to later. The whole of it can only if it is a type's. */
  private name(isType: boolean): MangledType {
    const isNested = this.take(/^N/) !== null;
    const known = this.substitution();
    if (known && !isNested && !this.rest.startsWith('I')) return known;
    let spelling = known?.spelling ?? (this.take(/^St/) ? 'std' : '');
    let hasIdentifier = known !== undefined;
    for (;;) {
      const list = hasIdentifier && this.take(/^I/) ? this.argumentList() : null;
      if (list && !isType) this.templateArguments = list;
      spelling = list ? `${spelling}<${spell(list)}>` : [spelling, this.identifier()].filter(Boolean).join('::');
      hasIdentifier = true;
      const isLast = isNested ? this.take(/^E/) !== null : list !== null || !this.rest.startsWith('I');
      if (isType || !isLast) this.remember({ spelling });
      this.endsInArguments = list !== null;
      if (isLast) return { spelling };
    }
  }

  private type(): MangledType {
    const builtin = this.take(/^(D[sih]|DF16[_b]|[a-qs-z])/);
    if (builtin) {
      const [spelling, type] = this.need(BUILTINS[builtin[0]]);
      return { spelling, type };
    }
    const qualifiers = this.take(/^(?:U3AS\d|[rVK])+/)?.[0];
    if (qualifiers) {
      const inner = this.type();
      if (!qualifiers.includes('K')) return this.remember(inner);
      const spelling = inner.spelling.endsWith('*') ? `${inner.spelling}const` : `const ${inner.spelling}`;
      return this.remember({ ...inner, spelling, isConst: true });
    }
    const indirection = this.take(/^[PR]/)?.[0];
    if (indirection) {
      const { spelling, type, isConst } = this.type();
      const element = type ?? { kind: 'opaque', name: spelling.replace(/^const /, ''), size: 1, alignment: 1 };
      return this.remember({
        spelling: `${spelling}${spelling.endsWith('*') ? '' : ' '}${indirection === 'P' ? '*' : '&'}`,
        type: { kind: 'pointer', direction: isConst ? 'input' : 'inout', element },
      });
    }
    const parameter = this.take(/^T(\d*)_/);
    if (parameter) return this.remember(this.need(this.templateArguments[parameter[1] ? Number(parameter[1]) + 1 : 0]));
    return this.name(true);
  }

  private parameters(): MangledType[] {
    // Only a template's symbol has its return type.
    if (this.endsInArguments) this.type();
    const list: MangledType[] = [];
    while (this.rest !== '') list.push(this.type());
    return list.filter(({ spelling }) => spelling !== 'void');
  }

  symbol(): Demangled | null {
    const name = unlessUnreadable(() => this.name(false).spelling);
    return name ? { name, parameters: this.rest === '' ? null : unlessUnreadable(() => this.parameters()) } : null;
  }
}

function unlessUnreadable<Value>(read: () => Value): Value | null {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unreadable) return null;
    throw error;
  }
}

/** Types as a list in the source. */
export function spell(types: readonly MangledType[]): string {
  return types.flatMap(({ spelling }) => spelling || []).join(', ');
}

/** Null if the symbol is not mangled, or is beyond this reader. */
export function demangle(symbol: string): Demangled | null {
  return symbol.startsWith('_Z') && symbol.length <= LONGEST ? new Parser(symbol.slice(2)).symbol() : null;
}
