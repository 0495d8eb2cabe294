// The pieces of one line of LLVM IR: names, strings, lists, operands and calls.

/** The pattern of a name after its sigil (`%` for a local one, `@` for a global one). */
export const NAME = '(?:[-\\w$.]+|"[^"]*")';
const STRINGS_AND_NAMES = new RegExp(`[%@]${NAME}|"[^"]*"`, 'g');
const RESULT = new RegExp(`^(%${NAME}) = `);
const ATTRIBUTE = /^(align|\w+\(.*\)|no\w+|\w+ext|\w+only|immarg|returned|writable|dead_on_\w+)$/;
const CALL = new RegExp(`^(?:(%${NAME}) = )?(?:\\w*tail )?call [^@]*?(@${NAME})\\(`);

/** The text of a quoted name or string, in which LLVM writes an unusual byte as `\` and two hex digits. */
export function unquote(printed: string | undefined): string {
  if (!printed?.startsWith('"')) return printed ?? '';
  const byte = (_: string, code: string): string => (code === '\\' ? code : String.fromCharCode(parseInt(code, 16)));
  return Buffer.from(printed.slice(1, -1).replace(/\\(\\|[\dA-F]{2})/gi, byte), 'latin1').toString();
}

/** Any text as a quoted string. */
export function quote(text: string): string {
  return `"${Buffer.from(text).toString('hex').replace(/../g, '\\$&')}"`;
}

/** The symbol that a global's name stands for: the name without its `@`, quotes and escapes. */
export function symbolOf(name: string): string {
  return unquote(name.slice(1));
}

/** The local or the global names in some text, with their sigils. Named types count as local. */
export function namesIn(text: string, sigil: '%' | '@'): string[] {
  return text.includes(sigil) ? (text.match(STRINGS_AND_NAMES) ?? []).filter((name) => name[0] === sigil) : [];
}

/** Replaces each name for which `replace` returns another. Strings are left alone. */
export function replaceNames(text: string, replace: (name: string) => string | undefined): string {
  return text.replace(STRINGS_AND_NAMES, (name) => (name[0] === '"' ? name : (replace(name) ?? name)));
}

/** Replaces a pattern only outside quotes, since the user's strings and names are inside them. */
export function replaceCode(text: string, pattern: RegExp, replacement: string): string {
  return text.replace(/"[^"]*"|[^"]+/g, (part) => (part[0] === '"' ? part : part.replace(pattern, replacement)));
}

/** The index of the first of the characters `stops` outside quotes and brackets, from `start`; else the length. */
export function scanTo(text: string, start: number, stops: string): number {
  for (let index = start, depth = 0; index < text.length; index++) {
    const character = text[index];
    if (depth === 0 && stops.includes(character)) return index;
    if (character === '"') index = Math.max(index, text.indexOf('"', index + 1));
    else if ('([{<'.includes(character)) depth++;
    else if (')]}>'.includes(character)) depth--;
  }
  return text.length;
}

/** The items of a list with commas, which runs from `start` to its closing bracket or to the end of the text. */
export function splitList(text: string, start = 0): string[] {
  const items: string[] = [];
  for (let end = -1; end < 0 || text[end] === ','; start = end + 1) {
    end = scanTo(text, start, ',)]}>');
    items.push(text.slice(start, end).trim());
  }
  return items.filter((item) => item !== '');
}

/** The type that a typed operand, a parameter or an initialiser begins with. */
export function typeOf(operand: string): string {
  return operand.slice(0, scanTo(operand, 0, ' ,'));
}

/** A typed operand without its type and attributes. */
export function valueOf(operand: string): string {
  for (let start = typeOf(operand).length + 1; ;) {
    const end = scanTo(operand, start, ' ');
    const word = operand.slice(start, end);
    if (end === operand.length || !ATTRIBUTE.test(word)) return operand.slice(start);
    start = (word === 'align' ? scanTo(operand, end + 1, ' ') : end) + 1;
  }
}

/** The name that an instruction gives to its result, if it has one. */
export function resultOf(line: string): string | undefined {
  return RESULT.exec(line)?.[1];
}

/** An instruction without the name of its result. */
export function operationOf(line: string): string {
  return line.replace(RESULT, '');
}

/** A call of a function by its name. Its operands have their types. */
export interface Call {
  readonly result: string | undefined;
  readonly callee: string;
  readonly operands: string[];
}

/** Returns null unless the instruction calls a function by its name. */
export function parseCall(line: string): Call | null {
  const match = CALL.exec(line);
  return match && { result: match[1], callee: match[2], operands: splitList(line, match[0].length) };
}

/** The values of a phi, each with the label of the block that it comes from. */
export function incomingOf(phi: string): { value: string; label: string }[] {
  const pairs = splitList(phi).filter((item) => item.endsWith(' ]'));
  return pairs.map((pair) => splitList(pair, pair.indexOf('[ ') + 1)).map(([value, label]) => ({ value, label }));
}
