// Just enough reading of LLVM's IR, as LLVM prints it, to edit it line by line.
// The names that we add begin with a hyphen, which no name from C can.

export interface Block {
  /** With its `%`. Empty for an entry block that has no name. */
  label: string;
  lines: string[];
}

export interface Definition {
  name: string;
  /** From `define` up to the brace. */
  head: string;
  blocks: Block[];
}

export interface Module {
  /** Everything outside function bodies. */
  lines: string[];
  definitions: Definition[];
}

/** A name after its sigil. */
export const NAME = '(?:[-\\w$.]+|"[^"]*")';
const LABEL = new RegExp(`^(${NAME}):`);
const STRINGS_AND_NAMES = new RegExp(`[%@]${NAME}|"[^"]*"`, 'g');
const RESULT = new RegExp(`^(%${NAME}) = `);
const CALL = new RegExp(`^(?:(%${NAME}) = )?(?:\\w*tail )?call ([^@]*?)(@${NAME})\\(`);

export function parseModule(text: string): Module {
  const module: Module = { lines: [], definitions: [] };
  let blocks: Block[] | null = null;
  let inSwitch = false;
  for (const raw of text.split('\n')) {
    const line = raw.trim();
    if (line === '' || line.startsWith(';') || line.startsWith('#dbg_')) continue;
    if (blocks === null) {
      if (line.startsWith('define ')) {
        blocks = [];
        module.definitions.push({ name: namesIn(line, '@')[0], head: line.slice(0, -2), blocks });
      } else {
        module.lines.push(line);
      }
    } else if (raw === '}') {
      blocks = null;
    } else if (!raw.startsWith(' ')) {
      blocks.push({ label: `%${LABEL.exec(line)?.[1]}`, lines: [] });
    } else {
      if (blocks.length === 0) blocks.push({ label: '', lines: [] });
      const { lines } = blocks[blocks.length - 1];
      lines.push(inSwitch ? `${lines.pop()} ${line}` : line);
      inSwitch = inSwitch ? !line.startsWith(']') : line.startsWith('switch ') && line.endsWith('[');
    }
  }
  return module;
}

export function printModule({ lines, definitions }: Module): string {
  const printBlock = ({ label, lines }: Block): string => `${label && `${label.slice(1)}:\n`}  ${lines.join('\n  ')}\n`;
  const printed = definitions.map(({ head, blocks }) => `${head} {\n${blocks.map(printBlock).join('')}}`);
  return [...lines, ...printed, ''].join('\n');
}

/** The local (`%`) or global (`@`) names in some text. Named types count as local. */
export function namesIn(text: string, sigil: '%' | '@'): string[] {
  return text.includes(sigil) ? (text.match(STRINGS_AND_NAMES) ?? []).filter((name) => name[0] === sigil) : [];
}

export function replaceNames(text: string, replace: (name: string) => string | undefined): string {
  return text.replace(STRINGS_AND_NAMES, (name) => (name[0] === '"' ? name : (replace(name) ?? name)));
}

/** Replaces only outside quotes, where the user's strings and names are. */
export function replaceCode(text: string, pattern: RegExp, replacement: string): string {
  if (!text.includes('"')) return text.replace(pattern, replacement);
  return text.replace(/"[^"]*"|[^"]+/g, (part) => (part[0] === '"' ? part : part.replace(pattern, replacement)));
}

/** The index of the first of `stops` outside quotes and brackets, from `start`; else the length. */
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

export function splitList(text: string): string[] {
  const items: string[] = [];
  for (let start = 0, end; start < text.length; start = end + 1) {
    end = scanTo(text, start, ',');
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
  const attributes = /^ (?:(?:align \d+|\w+\((?:[^()]|\([^()]*\))*\)|no\w+|\w+ext|\w+only|immarg|returned) )*/;
  return operand.slice(typeOf(operand).length).replace(attributes, '');
}

export function resultOf(line: string): string | undefined {
  return RESULT.exec(line)?.[1];
}

/** An instruction without the name of its result. */
export function operationOf(line: string): string {
  return line.replace(RESULT, '');
}

export interface Call {
  readonly result: string | undefined;
  readonly callee: string;
  /** With their types. */
  readonly operands: string[];
}

/** Null unless the line calls a function by name. */
export function parseCall(line: string): Call | null {
  const match = CALL.exec(line);
  if (!match) return null;
  const start = match[0].length;
  return { result: match[1], callee: match[3], operands: splitList(line.slice(start, scanTo(line, start, ')'))) };
}

export function successorsOf({ lines }: Block): string[] {
  return [...lines[lines.length - 1].matchAll(new RegExp(`label (%${NAME})`, 'g'))].map((match) => match[1]);
}

/** Makes the phis of a block name another predecessor. */
export function renamePredecessor(block: Block, from: string, to: string): void {
  block.lines = block.lines.map((line) =>
    operationOf(line).startsWith('phi ') ? line.split(`, ${from} ]`).join(`, ${to} ]`) : line,
  );
}

export function linesOf({ blocks }: Definition): string[] {
  return blocks.flatMap((block) => block.lines);
}

/** Everything that can be reached from the starts, they included. */
export function reachable<T>(starts: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const seen = new Set(starts);
  for (const item of seen) for (const each of next(item)) seen.add(each);
  return seen;
}

/** The text that the inside of an IR string stands for. */
export function unescape(text: string): string {
  const byte = (_: string, code: string): string => (code === '\\' ? code : String.fromCharCode(parseInt(code, 16)));
  return Buffer.from(text.replace(/\\(\\|[0-9A-F]{2})/gi, byte), 'latin1').toString();
}

/** The symbol that a global's name stands for. */
export function symbolOf(name: string): string {
  return name[1] === '"' ? unescape(name.slice(2, -1)) : name.slice(1);
}
