// Splits preprocessed C++ into declarations, and tells the host's from the device's. It knows no types, and needs only
// matching brackets, so it can read code that does not compile.
import { isWord, type Token } from './tokens';

/** A declaration in a namespace or a class. Positions are indices of tokens. */
export interface Declaration {
  readonly first: number;
  readonly last: number;
  /**
   * `host` is a function that only the host can run. `device` is a kernel, a function or variable that only the device
   * has, or a `static_assert`. `either` is the rest: types, constants, and functions that both sides can call.
   */
  readonly side: 'host' | 'device' | 'either';
  /** Where a function's body starts, or before that a constructor's initializers. */
  readonly body: number | undefined;
  /** Every name that it may declare. An operator's is `operator`. */
  readonly names: readonly string[];
  /** What a class declares. */
  readonly members: readonly Declaration[];
}

/** The brackets after these hold no parameters, and no name that is being declared. */
const SPECIFIERS = /^(__attribute(__)?|__declspec|alignas|decltype|(__)?typeof(__)?|explicit|(__)?asm(__)?)$/;
const CLASS_KEYS = ['struct', 'class', 'union'];
const NEVER_NAMES = new Set([...CLASS_KEYS, 'enum', 'final', 'template', 'void', 'int']);
/** A function with one of these matters to kernels even if only the host can call it. So does such a variable. */
const SEEN_BY_DEVICE = ['constexpr', 'consteval', 'typedef', 'using', 'virtual', 'override', 'final'];
const DEVICE_ATTRIBUTES = ['global', 'device', 'constant', 'shared'];

/** What has been read of one declaration. */
class Outline {
  /** The tokens up to its parameters or initializer, without attributes and without what is inside brackets. */
  readonly head: string[] = [];
  readonly attributes: string[] = [];
  /** The names that it declares inside brackets: enumerators, and pointers to functions. */
  readonly innerNames: string[] = [];
  /** The words after a function's parameters. */
  readonly tail: string[] = [];
  part: 'head' | 'bases' | 'tail' | 'initializer' = 'head';
  body: number | undefined;
  members: Declaration[] = [];

  has(words: readonly string[]): boolean {
    return words.some((word) => this.head.includes(word) || this.tail.includes(word));
  }

  get side(): Declaration['side'] {
    const isForDevice = DEVICE_ATTRIBUTES.some((attribute) => this.attributes.includes(attribute));
    if (this.has(['static_assert', '_Static_assert'])) return 'device';
    if (isForDevice) return this.attributes.includes('host') ? 'either' : 'device';
    // Without a body, `const int size(4);` looks like a function.
    const isFunction = this.part === 'tail' && (this.body !== undefined || !this.head.includes('const'));
    return isFunction && !this.has(SEEN_BY_DEVICE) ? 'host' : 'either';
  }

  get names(): string[] {
    const head = this.head.filter((word) => word !== 'final');
    // What is followed by more of a declaration is a type. Only a specialization declares a name with arguments.
    const isDeclared = (word: string, index: number): boolean => {
      const next = head[index + 1] ?? ';';
      return isWord(word) && !isWord(next) && !/^(::|[*&])$/.test(next) && (next !== '<' || head[0] === 'template');
    };
    return [...head.filter(isDeclared), ...this.innerNames.filter(isWord)].filter((name) => !NEVER_NAMES.has(name));
  }
}

/** The texts of the tokens from `first` to `last`, both included. */
export function textsOf(tokens: readonly Token[], first: number, last: number): string[] {
  return tokens.slice(first, last + 1).map(({ text }) => text);
}

/** The index of the `>` that closes a template's list. If a comparison in it hides that, the list ends early. */
function endOfArguments(tokens: readonly Token[], start: number, end: number): number {
  for (let index = start, depth = 0; index < end; index = tokens[index].last + 1) {
    const { text } = tokens[index];
    if (text === '{' || text === ';') return index - 1;
    depth += text === '<' ? 1 : text === '>' || text === '>=' ? -1 : 0;
    if (depth === 0) return index;
  }
  return end - 1;
}

/** Reads one piece of a declaration that is before its parameters, and returns the index of that piece's last token. */
function readHead(tokens: readonly Token[], index: number, end: number, outline: Outline): number {
  const [{ text, last }, next] = [tokens[index], tokens[index + 1]?.text];
  outline.head.push(text);
  if (text === '<') return endOfArguments(tokens, index, end);
  if (text === '=') outline.part = 'initializer';
  if (text === ':') outline.part = 'bases';
  if (text === '(' || text === 'operator') outline.part = 'tail';
  if (text === '(' && (next === '*' || next === '&')) {
    // This is a pointer to a function, whose parameters declare no more than an initializer does.
    outline.innerNames.push(...textsOf(tokens, index, last));
    outline.part = 'initializer';
  }
  return last;
}

/** Reads what is in braces, and returns true if that ends the declaration. */
function readBraces(tokens: readonly Token[], index: number, outline: Outline): boolean {
  const { last } = tokens[index];
  if (outline.part === 'tail') {
    const before = tokens[index - 1].text;
    // After a constructor's colon, braces that follow a name initialize a member.
    if (outline.body !== undefined && (isWord(before) || before === '>')) return false;
    outline.body ??= index;
    return tokens[last + 1]?.text !== 'catch';
  }
  if (outline.part === 'initializer') return false;
  if (outline.has(['enum'])) outline.innerNames.push(...textsOf(tokens, index, last));
  else if (outline.has(CLASS_KEYS)) outline.members = declarationsIn(tokens, index + 1, last);
  outline.head.push('{');
  outline.part = 'head';
  return false;
}

/** Reads the declaration that starts at `first`, or all that a namespace there holds. */
function readDeclaration(tokens: readonly Token[], first: number, end: number): [Declaration[], last: number] {
  const outline = new Outline();
  const finish = (last: number): [Declaration[], number] => {
    const { side, body, names, members } = outline;
    return [[{ first, last, side, body, names, members }], last];
  };
  for (let index = first; index < end; index++) {
    const [{ text, last }, next] = [tokens[index], tokens[index + 1]];
    const isBlock = outline.has(['namespace']) || /^extern,"C(\+\+)?"$/.test(outline.head.slice(0, 3).join());
    if (text === ';') return finish(index);
    if (text === '{' && isBlock) return [declarationsIn(tokens, index + 1, last), last];
    if (/^(public|protected|private)$/.test(text) && next?.text === ':') return [[], index + 1];
    if (SPECIFIERS.test(text) && next?.text === '(') {
      if (text.startsWith('__attribute')) outline.attributes.push(...textsOf(tokens, index, next.last));
      index = next.last;
    } else if (text === '{') {
      if (readBraces(tokens, index, outline)) return finish(last);
      index = last;
    } else if (outline.part === 'head' && !(text === '[' && next.text === '[')) {
      index = readHead(tokens, index, end, outline);
    } else {
      if (outline.part === 'tail' && (text === ':' || text === 'try')) outline.body ??= index;
      if (outline.part === 'tail' && outline.body === undefined && /^(override|final)$/.test(text))
        outline.tail.push(text);
      if (outline.part === 'initializer' && text === ',') outline.part = 'head';
      index = last;
    }
  }
  return finish(end - 1);
}

/** The declarations among the tokens from `start` up to `end`, with those of namespaces in their place. */
export function declarationsIn(tokens: readonly Token[], start = 0, end = tokens.length): Declaration[] {
  const declarations: Declaration[] = [];
  for (let first = start; first < end;) {
    const [found, last] = readDeclaration(tokens, first, end);
    for (const declaration of found) declarations.push(declaration);
    first = last + 1;
  }
  return declarations;
}

/** The language looks these up without their being written. */
const IMPLIED_NAMES = ['operator', 'begin', 'end', 'get', 'tuple_size', 'tuple_element'];

/**
 * The declarations that device code may depend on: its own, and those whose names it mentions, directly or through
 * others. Scopes are ignored, so it may include too many, and never too few.
 */
export function neededByDevice(tokens: readonly Token[], declarations: readonly Declaration[]): Set<Declaration> {
  const byName = new Map<string, Declaration[]>();
  for (const declaration of declarations.filter(({ side }) => side === 'either')) {
    for (const name of declaration.names) {
      if (byName.get(name)?.push(declaration) === undefined) byName.set(name, [declaration]);
    }
  }
  const needed = new Set(declarations.filter(({ side }) => side === 'device'));
  const mention = (name: string): void => {
    for (const declaration of byName.get(name) ?? []) needed.add(declaration);
    byName.delete(name);
  };
  const mentionAll = ({ first, last, members }: Declaration): void => {
    textsOf(tokens, first, (members[0]?.first ?? last + 1) - 1).forEach(mention);
    members.filter(({ side }) => side !== 'host').forEach(mentionAll);
  };
  IMPLIED_NAMES.forEach(mention);
  for (const declaration of needed) mentionAll(declaration);
  return needed;
}
