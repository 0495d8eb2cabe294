// PTX as text: statements, lists and constants. Each function takes time in proportion to its input.

/** Thrown for text that is not PTX. Whoever knows the statement sets the line. */
export class Malformed extends Error {
  constructor(
    problem: string,
    public line?: number,
  ) {
    super(problem);
  }
}

/** Thrown for PTX that a GPU runs and the emulator does not. */
export class Unsupported extends Error {}

/** A label with its colon, a directive or an instruction. A function's head has a block, as has the empty text. */
export interface Statement {
  readonly text: string;
  readonly line: number;
  block?: Statement[];
}

const DEEPEST_NESTING = 200;

const STRINGS_AND_COMMENTS = /\.pragma\s+"[^"\n]*"\s*;|"[^"\n]*"|\/\/[^\n]*|\/\*[^]*?(?:\*\/|$)/g;
/** What ends without a semicolon: a brace, a label, a function's head, and a few directives. */
const UNTERMINATED = [
  /[{}]/,
  /[\w$%]+\s*:(?!:)/,
  /(?:\.\w+\s+)?\.(?:entry|func)\b[^{;]*/,
  /\.(?:version|address_size)\s+[\d.]+/,
  /\.target\s+\w+(?:\s*,\s*\w+)*/,
  /\.file\s+\d+(?:\s*"[^"\n]*")+(?:\s*,\s*\d+)*/,
  /\.loc(?:\s+\d+){3}(?:\s*,\s*function_name[^,\n]*,\s*inlined_at(?:\s+\d+){3})?/,
  /\.section\b[^}]*\}?/,
];
const STATEMENT = new RegExp(`\\s*(?:(${UNTERMINATED.map(({ source }) => source).join('|')})|([^;]*)(;|$))`, 'gy');

/** The start of some text, for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.slice(0, 200).replace(/\s+/g, ' ').trim());
}

/** Whether the statement declares or defines a kernel or a function. */
export function isFunctionHead({ text }: Statement): boolean {
  return /^(\.\w+\s+)?\.(entry|func)\b/.test(text);
}

/** The statements of a module or of a piece of inline assembly. Comments and pragmas are dropped. */
export function parseStatements(source: string): Statement[] {
  const code = source.replace(STRINGS_AND_COMMENTS, (part) => (part[0] === '"' ? part : part.replace(/[^\n]+/g, ' ')));
  const open: Statement[] = [{ text: '', line: 0, block: [] }];
  let [line, lineEnd, previous]: [number, number, Statement | null] = [1, code.indexOf('\n'), null];
  for (const { 0: whole, 1: unterminated, 2: terminated, 3: semicolon, index } of code.matchAll(STATEMENT)) {
    const start = index + whole.length - whole.trimStart().length;
    for (; lineEnd >= 0 && lineEnd < start; line++) lineEnd = code.indexOf('\n', lineEnd + 1);
    const statement: Statement = { text: (unterminated ?? terminated).trim(), line };
    const siblings = open[open.length - 1].block as Statement[];
    if (statement.text === '{') {
      const owner = previous && isFunctionHead(previous) ? previous : { text: '', line };
      if (owner !== previous) siblings.push(owner);
      if (open.push(Object.assign(owner, { block: [] })) > DEEPEST_NESTING) {
        throw new Malformed(`blocks are nested more than ${DEEPEST_NESTING} deep`, line);
      }
    } else if (statement.text === '}') {
      if (open.length === 1) throw new Malformed('it closes a block that is not open', line);
      open.pop();
    } else if (statement.text !== '') {
      if (semicolon === '') throw new Malformed(`${excerpt(statement.text)} has no semicolon`, line);
      siblings.push(statement);
    }
    previous = statement;
  }
  if (open.length > 1) throw new Malformed('this block is never closed', open[open.length - 1].line);
  return open[0].block as Statement[];
}

/** Runs `translate`, and gives what it finds malformed the statement's line. */
export function atLineOf<Result>({ text, line }: Statement, translate: () => Result): Result {
  try {
    return translate();
  } catch (error) {
    if (!(error instanceof Malformed) || error.line !== undefined) throw error;
    throw new Malformed(`${error.message}, in ${excerpt(text)}`, line);
  }
}

/** The items of a list with commas. Commas within brackets don't count. */
export function splitCommas(text: string): string[] {
  const items: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: mark, index } of `${text},`.matchAll(/[,()[\]{}]/g)) {
    if (mark !== ',') depth += '([{'.includes(mark) ? 1 : -1;
    if (mark !== ',' || depth !== 0) continue;
    items.push(text.slice(start, index).trim());
    start = index + 1;
  }
  if (depth !== 0) throw new Malformed('its brackets do not match');
  return text.trim() === '' ? [] : items;
}

/** The items of a list within the given brackets, such as `{}`. Undefined if the text is something else. */
export function listIn(brackets: string, text: string): string[] | undefined {
  return text[0] === brackets[0] && text.endsWith(brackets[1]) ? splitCommas(text.slice(1, -1)) : undefined;
}

type Operator = (a: bigint, b: bigint) => bigint;

/** From the loosest binding to the tightest. */
const OPERATORS: Record<string, Operator | undefined>[] = [
  { '|': (a, b) => a | b },
  { '^': (a, b) => a ^ b },
  { '&': (a, b) => a & b },
  { '<<': (a, b) => a << (b & 63n), '>>': (a, b) => a >> (b & 63n) },
  { '+': (a, b) => a + b, '-': (a, b) => a - b },
  { '*': (a, b) => a * b, '/': (a, b) => a / b, '%': (a, b) => a % b },
];
const INTEGER = /^(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)u?$/i;
const LONGEST_CONSTANT = 400;

/** The value of an integer constant, which may be an expression. Undefined if the text is something else. */
export function integerOf(text: string): bigint | undefined {
  if (text.length > LONGEST_CONSTANT) return undefined;
  const tokens = text.match(/\w+|<<|>>|\S/g) ?? ([] as string[]);
  let isValid = true;
  const operand = (): bigint => {
    const token = tokens.shift() ?? '';
    if (token === '-' || token === '~' || token === '+')
      return token === '+' ? operand() : ~operand() + BigInt(token === '-');
    if (token === 'WARP_SZ') return 32n;
    const value = token === '(' ? expression(0) : INTEGER.exec(token)?.[1].replace(/^0(?=\d)/, '0o');
    if (value === undefined || (token === '(' && tokens.shift() !== ')')) isValid = false;
    return BigInt(value ?? 0);
  };
  const expression = (level: number): bigint => {
    if (level === OPERATORS.length) return operand();
    let value = expression(level + 1);
    while (Object.hasOwn(OPERATORS[level], tokens[0])) {
      const [symbol, other] = [tokens.shift() as string, expression(level + 1)];
      if (other === 0n && '/%'.includes(symbol)) isValid = false;
      else value = (OPERATORS[level][symbol] as Operator)(value, other);
    }
    return value;
  };
  const value = expression(0);
  return isValid && tokens.length === 0 ? value : undefined;
}

/** The bits of a constant in a type of this width. Undefined if the text is no constant, or none of that type. */
export function constantOf(text: string, { bits, name }: { bits: number; name: string }): bigint | undefined {
  const isFloat = name === 'f32' || name === 'f64';
  const integer = integerOf(text);
  if (integer !== undefined && !isFloat) return BigInt.asUintN(bits, integer);
  const [, sign, digits] = /^(-?)0(?:f(?=.{8}$)|d(?=.{16}$))([\da-f]+)$/i.exec(text) ?? [];
  if (digits?.length === bits / 4) return BigInt(`0x${digits}`) ^ (BigInt(sign === '-') << BigInt(bits - 1));
  const isDecimal = /^-?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text);
  if (!isFloat || !(digits || isDecimal || integer !== undefined)) return undefined;
  const bytes = Buffer.from(digits ?? '0'.repeat(16), 'hex');
  const value = digits
    ? (sign ? -1 : 1) * (bits === 32 ? bytes.readDoubleBE() : bytes.readFloatBE())
    : Number(integer ?? text);
  return bits === 32
    ? BigInt(new Uint32Array(Float32Array.of(value).buffer)[0])
    : new BigUint64Array(Float64Array.of(value).buffer)[0];
}
