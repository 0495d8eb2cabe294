// C expressions as text, with only the parentheses and casts that they need.

/** An expression without side effects. */
export interface Code {
  readonly text: string;
  /** Its C type, after the promotion of small integers. */
  readonly type: string;
  /** The operator at its top, where that binds less tightly than a call. */
  readonly operator?: string;
}

/** C's floating-point types. */
export type FloatType = 'float' | 'double';

const TIGHTNESS: Record<string, number> = Object.fromEntries(
  ['?', '||', '&&', '|', '^', '&', '== !=', '< <= > >=', '<< >>', '+ -', '* / %', 'prefix'].flatMap(
    (operators, level) => operators.split(' ').map((operator) => [operator, level]),
  ),
);

// Few readers know where these rank, so their operands keep parentheses.
const OBSCURE = new Set(['|', '^', '&', '<<', '>>']);

function within(code: Code, level: number): string {
  return code.operator !== undefined && TIGHTNESS[code.operator] < level ? `(${code.text})` : code.text;
}

/** An expression that never needs parentheses. */
export function atom(text: string, type: string): Code {
  return { text, type };
}

/** A call of a C function that returns `type`. */
export function call(name: string, args: Code[], type: string): Code {
  return atom(`${name}(${args.map(({ text }) => text).join(', ')})`, type);
}

/** `[index]`, `.field` or `->field` after an expression. */
export function postfix(code: Code, suffix: string, type: string): Code {
  return atom(within(code, Infinity) + suffix, type);
}

/** A unary operator or a cast before an expression. */
export function prefix(operator: string, operand: Code, type = operand.type): Code {
  const text = within(operand, TIGHTNESS.prefix);
  return { text: operator + (operator === '-' && text.startsWith('-') ? `(${text})` : text), type, operator: 'prefix' };
}

/** A binary operator between two expressions. */
export function infix(left: Code, operator: string, right: Code, type = left.type): Code {
  const level = TIGHTNESS[operator];
  const operand = (code: Code, least: number): string => {
    const unclear = OBSCURE.has(operator) || (operator === '||' && code.operator === '&&') || code.type === '_Bool';
    const chained = code.operator === operator && level <= TIGHTNESS['&'];
    const logical = level <= TIGHTNESS['&&'] && code.operator !== '&&';
    return within(code, unclear && !chained && !logical ? TIGHTNESS.prefix : least);
  };
  return { text: `${operand(left, level)} ${operator} ${operand(right, level + 1)}`, type, operator };
}

/** `test ? consequent : alternate`. */
export function choice(test: Code, consequent: Code, alternate: Code): Code {
  const text = `${within(test, 1)} ? ${within(consequent, 1)} : ${alternate.text}`;
  return { text, type: consequent.type, operator: '?' };
}

/** The expression converted to a type, unless it has that type. */
export function cast(code: Code, type: string): Code {
  if (code.type === type) return code;
  if (/^\d{1,9}$/.test(code.text)) {
    if (type === 'uint32_t') return atom(`${code.text}u`, type);
    if (type === 'int64_t') return atom(`${code.text}L`, type);
  }
  return prefix(`(${type})`, code, type);
}

/** The same bits as another type of the same size. */
export function bitCast(code: Code, type: string): Code {
  return atom(`__builtin_bit_cast(${type}, ${code.text})`, type);
}

/** Like `cast`, where C converts by itself: in an assignment, an argument, or beside an operand of that type. */
export function implicit({ text, operator }: Code, type: string): Code {
  return { text, type, operator };
}

function signed(negative: boolean, magnitude: Code): Code {
  return negative ? prefix('-', magnitude) : magnitude;
}

/** An integer as C writes it. */
export function integerLiteral(value: number): Code {
  return signed(value < 0, atom(String(Math.abs(value)), Math.abs(value) < 2 ** 31 ? 'int32_t' : 'int64_t'));
}

/** A number as C writes it, rounded to the type. */
export function floatLiteral(exact: number, type: FloatType): Code {
  const value = type === 'float' ? Math.fround(exact) : exact;
  const suffix = type === 'float' ? 'f' : '';
  const size = Math.abs(value);
  let text: string;
  if (Number.isNaN(value)) text = `__builtin_nan${suffix}("")`;
  else if (size === Infinity) text = `__builtin_inf${suffix}()`;
  else {
    const short = Number(size.toPrecision(6));
    const digits = String(type === 'float' && Math.fround(short) === size ? short : size);
    text = digits + (/[.e]/.test(digits) ? '' : '.0') + suffix;
  }
  return signed(value < 0 || Object.is(value, -0), atom(text, type));
}

/** A C string of any text. Only plain ASCII appears as itself, and no `?`, which could begin a trigraph. */
export function stringLiteral(text: string): Code {
  const escaped = [...Buffer.from(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    return byte >= 32 && byte < 127 && !'"\\?'.includes(character)
      ? character
      : `\\${byte.toString(8).padStart(3, '0')}`;
  });
  return atom(`"${escaped.join('')}"`, 'const char *');
}

/** `type name`, spaced as C is written. */
export function declaration(type: string, name: string): string {
  return type.endsWith('*') ? type + name : `${type} ${name}`;
}

/** The lines one level deeper, but for those of the preprocessor. */
export function indent(lines: string[]): string[] {
  return lines.map((line) => (line.startsWith('#') ? line : `  ${line}`));
}

/** An expression that uses `code` more than once. Repeating its text would double the C at each level of nesting. */
export function naming(name: string, code: Code, use: (named: Code) => Code): Code {
  if (/^[\w.]+$/.test(code.text)) return use(code);
  const { text, type } = use(atom(name, code.type));
  return atom(`({ const ${code.type} ${name} = ${code.text}; ${text}; })`, type);
}
