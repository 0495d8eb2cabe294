// Turns an instruction's debug location into the words for it in a report.
import { type Module, unescape } from './ir';

export type PlaceOf = (line: string) => string;

/** A line in one of clang's headers or ours tells the user less than the line that called it. */
const LIBRARY_HEADER = /\/lib(64)?\/(clang\/[\d.]+|compiler)\/include\//;
const MOST_CALLERS = 3;

function fieldsIn(module: Module): (node: string | undefined, name: string) => string | undefined {
  const nodes = new Map<string | undefined, string>();
  for (const line of module.lines) if (line[0] === '!') nodes.set(line.slice(0, line.indexOf(' ')), line);
  return (node, name) => {
    const fields = nodes.get(node)?.matchAll(/(\w+): ("[^"]*"|[!\w]+)/g) ?? [];
    return [...fields].find((match) => match[1] === name)?.[2];
  };
}

const locationOf = (line: string): string | undefined => /!dbg (!\d+)/.exec(line)?.[1];

/**
 * The source from an instruction's position to the end of that line. It is empty where the IR does not embed it, and
 * in a file with a #line, whose positions are not those of its text.
 */
export function sourceTextsIn(module: Module): (line: string) => string {
  const field = fieldsIn(module);
  const linesByFile = new Map<string | undefined, string[]>();
  const linesOf = (file: string | undefined): string[] => {
    if (!linesByFile.has(file)) {
      const source = unescape(field(file, 'source')?.slice(1, -1) ?? '');
      linesByFile.set(file, /^\s*#\s*(line\b|\d)/m.test(source) ? [] : source.split('\n'));
    }
    return linesByFile.get(file) as string[];
  };
  return (line) => {
    const location = locationOf(line);
    const text = linesOf(field(field(location, 'scope'), 'file'))[Number(field(location, 'line')) - 1] ?? '';
    return Buffer.from(text).toString('utf8', Number(field(location, 'column') ?? 1) - 1);
  };
}

export function placesIn(module: Module): PlaceOf {
  const field = fieldsIn(module);
  const describe = (location: string | undefined): string => {
    const places: string[] = [];
    for (; location !== undefined; location = field(location, 'inlinedAt')) {
      const file = unescape(field(field(field(location, 'scope'), 'file'), 'filename')?.slice(1, -1) ?? '');
      const line = field(location, 'line') ?? '0';
      if (!LIBRARY_HEADER.test(file)) places.push(line === '0' ? file : `${file}:${line}`);
    }
    return places.slice(0, 1 + MOST_CALLERS).join(', called from ');
  };
  const known = new Map<string | undefined, string>();
  return (line) => {
    const location = locationOf(line);
    if (!known.has(location)) known.set(location, describe(location));
    return known.get(location) as string;
  };
}
