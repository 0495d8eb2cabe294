// The tokens of the user's own files in a preprocessed source.

/** One token. A string or a character is a token with its quotes. */
export interface Token {
  readonly text: string;
  /** Its offset in the preprocessed text. */
  readonly at: number;
  /** For an opening bracket, the index of the token that closes it. For any other token, its own index. */
  last: number;
}

/** `# 12 "file.h" 1 3` gives the place of the next line. The flag 3 marks a system header. */
const LINE_MARKER = /^# (\d+) "(.*)"((?: \d)*)$/gm;

const TOKEN = new RegExp(
  [
    /^[ \t]*#.*/,
    /(?:u8|[uUL])?R"(?<fence>[^\s()\\]{0,16})\([^]*?\)\k<fence>"/,
    /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/,
    /\.?\d(?:[eEpP][-+]|'\w|[\w.])*/,
    /[\w$\x80-\xff]+|::|->|[<>=!]=(?!=)|[^ \t\r\n]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gm',
);

const CLOSERS = new Map(Object.entries({ '(': ')', '[': ']', '{': '}' }));

/** Whether the token is a name or a keyword. */
export function isWord(text: string): boolean {
  return /^[A-Za-z_$\x80-\xff][^"']*$/.test(text);
}

function userRanges(text: string): [start: number, end: number][] {
  const markers = [...text.matchAll(LINE_MARKER)];
  return markers.flatMap((marker, index): [number, number][] =>
    marker[3].includes('3') ? [] : [[marker.index, markers[index + 1]?.index ?? text.length]],
  );
}

/** The tokens outside system headers and directives, or none if their brackets do not match. */
export function tokensOf(text: string): Token[] {
  const [tokens, open]: Token[][] = [[], []];
  for (const [start, end] of userRanges(text)) {
    for (const { 0: found, index } of text.slice(start, end).matchAll(TOKEN)) {
      if (found.trimStart().startsWith('#')) continue;
      const token = { text: found, at: start + index, last: tokens.length };
      if (CLOSERS.has(found)) open.push(token);
      if (/^[)\]}]$/.test(found)) {
        const opener = open.pop();
        if (opener === undefined || CLOSERS.get(opener.text) !== found) return [];
        opener.last = token.last;
      }
      tokens.push(token);
    }
  }
  return open.length === 0 ? tokens : [];
}

/** The index of the last of some items, which are in order, that starts at or before a position; else -1. */
export function indexAt<Item>(items: readonly Item[], startOf: (item: Item) => number, position: number): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (startOf(items[middle]) <= position) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The lines of a preprocessed text: where each starts, and the `file:line` that it came from. */
export function linesOf(text: string): { at: number; place: string; isSystem: boolean }[] {
  const marker = new RegExp(LINE_MARKER.source);
  const byte = (_: string, code: string): string => (code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : code);
  let [file, number, isSystem, next] = ['', 1, true, 0];
  return text.split('\n').map((line) => {
    const result = { at: next, place: `${file}:${number++}`, isSystem };
    next += line.length + 1;
    const [, first, name, flags] = (line[0] === '#' && marker.exec(line)) || [];
    if (first !== undefined) {
      file = Buffer.from(name.replace(/\\([0-7]{3}|.)/g, byte), 'latin1').toString();
      [number, isSystem] = [Number(first), flags.includes('3')];
    }
    return result;
  });
}
