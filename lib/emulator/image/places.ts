// Turns an instruction's debug location into the words for it in a report.
import { DebugInfo, type DebugNode, type Module, unquote } from '../../toolkit/ir';

/** Gives the file and line of an instruction and of the calls that it was inlined through; empty if it has none. */
export type PlaceOf = (line: string) => string;

/** A line in one of clang's headers, NVIDIA's or ours tells the user less than the line that called it. */
const LIBRARY_HEADER =
  /\/(lib(64)?\/(clang\/[\d.]+|(toolkit\/)?compiler)|cuda[-\d.]*(\/bin\/\.\.)?(\/targets\/[^/]+)?)\/+include\//;
const MOST_CALLERS = 3;

function fileOf(debug: DebugInfo, location: DebugNode | undefined): DebugNode | undefined {
  return debug.node(debug.node(location?.fields.scope)?.fields.file);
}

/**
 * Gives the source from an instruction's position to the end of that line. It is empty where the IR does not embed it,
 * and in a file with a #line, whose positions are not those of its text.
 */
export function sourceTextsIn(module: Module): (line: string) => string {
  const debug = new DebugInfo(module);
  const linesByFile = new Map<DebugNode | undefined, string[]>();
  return (line) => {
    const location = debug.attachedTo(line);
    const file = fileOf(debug, location);
    if (!linesByFile.has(file)) {
      const source = unquote(file?.fields.source);
      linesByFile.set(file, /^\s*#\s*(line\b|\d)/m.test(source) ? [] : source.split('\n'));
    }
    const text = linesByFile.get(file)?.[Number(location?.fields.line) - 1] ?? '';
    return Buffer.from(text).toString('utf8', Number(location?.fields.column ?? 1) - 1);
  };
}

/**
 * LLVM's PTX does not say where a line was inlined. So before the back end runs, this takes the lines from the functions
 * of those headers, whose code then gets the line that called it.
 */
export function dropHeaderLines(module: Module): void {
  const debug = new DebugInfo(module);
  const bare = (line: string): string => line.replace(/,? !dbg !\d+(?=[^"]*$)/, '');
  for (const definition of module.definitions) {
    if (!LIBRARY_HEADER.test(unquote(debug.node(debug.attachedTo(definition.head)?.fields.file)?.fields.filename)))
      continue;
    definition.head = bare(definition.head);
    for (const block of definition.blocks) block.lines = block.lines.map(bare);
  }
}

/** The places of a module's instructions. */
export function placesIn(module: Module): PlaceOf {
  const debug = new DebugInfo(module);
  return (line) => {
    const places: string[] = [];
    for (let location = debug.attachedTo(line); location; location = debug.node(location.fields.inlinedAt)) {
      const [file, number = '0'] = [unquote(fileOf(debug, location)?.fields.filename), location.fields.line];
      const place = number === '0' ? file : `${file}:${number}`;
      const isHidden = LIBRARY_HEADER.test(file) && (places.length > 0 || location.fields.inlinedAt !== undefined);
      if (!isHidden && place !== places.at(-1)) places.push(place);
    }
    return places.slice(0, 1 + MOST_CALLERS).join(', called from ');
  };
}
