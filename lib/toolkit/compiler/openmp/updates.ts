// Makes `target update` right for sections that are not contiguous, such as `x[0:n:stride]` or `grid[0:n][1:m]`.
// clang 22 takes a section for contiguous unless constants prove otherwise, and libomptarget misplaces one that has both
// a start and a stride. So such a directive is rewritten, in the source's text, as loops over its contiguous pieces.
import * as ir from '../../ir';

/** One pair of brackets, as C expressions. A plain subscript has a length of 1, and an omitted part is empty. */
interface Section {
  readonly start: string;
  readonly length: string;
  readonly stride: string;
}

const LITERAL = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/.source;
const COMMENT = /\/\*[^]*?\*\/|\/\/.*/.source;
const DIRECTIVE = `^[ \\t]*#[ \\t]*pragma[ \\t]+omp[ \\t]+target[ \\t]+update\\b((?:\\\\\\r?\\n|${COMMENT}|.)*)`;

/** Splits C at each separator that is outside brackets, and is no part of a `?:` or of C++'s `::`. */
function split(text: string, separator: ',' | ':', isCpp: boolean): string[] {
  const parts = [''];
  let [depth, conditions] = [0, 0];
  for (const token of text.match(isCpp ? /::|[^]/g : /[^]/g) ?? []) {
    if ('(['.includes(token)) depth++;
    if (')]'.includes(token)) depth--;
    if (depth === 0 && token === separator && conditions === 0) parts.push('');
    else parts[parts.length - 1] += token;
    if (depth === 0 && token === '?') conditions++;
    if (depth === 0 && token === ':' && conditions > 0) conditions--;
  }
  return parts.map((part) => part.trim());
}

/** Cuts C after each of its outermost closing brackets, into the text before the opening one and the text inside. */
function bracketsIn(text: string): { before: string; opening: string; inside: string }[] {
  const found = [];
  for (let [index, depth, start, open] = [0, 0, 0, 0]; index < text.length; index++) {
    if ('(['.includes(text[index]) && depth++ === 0) open = index;
    if (!')]'.includes(text[index]) || --depth > 0) continue;
    found.push({ before: text.slice(start, open), opening: text[open], inside: text.slice(open + 1, index) });
    start = index + 1;
  }
  return found;
}

/** An item's array, and its subscripts from the first section on. Null if it is certain to be contiguous. */
function parseItem(item: string, isCpp: boolean): { array: string; sections: Section[] } | null {
  const brackets = bracketsIn(item).map((each) => ({ ...each, parts: split(each.inside, ':', isCpp) }));
  const first = brackets.findIndex(({ opening, parts }) => opening === '[' && parts.length > 1);
  if (first < 0 || !item.endsWith(']') || brackets.slice(first + 1).some(({ before }) => before.trim())) return null;
  const sections = brackets
    .slice(first)
    .map(({ parts: [start, length = '1', stride = ''] }) => ({ start, length, stride }));
  if (sections.length === 1 && sections[0].stride === '') return null;
  const tail = brackets.slice(first).reduce((sum, { before, inside }) => sum + before.length + inside.length + 2, 0);
  return { array: item.slice(0, brackets[first].before.length - tail), sections };
}

function lengthOf(array: string, { start, length, stride }: Section): string {
  const rest = `sizeof(${array}) / sizeof(${array}[0]) - (${start || 0})`;
  return `(long)(${length || `(${rest} + (${stride || 1}) - 1) / (${stride || 1})`})`;
}

/** C that moves the sections, with as few directives as their values allow. `update` makes one for an item. */
function loopsOver(array: string, sections: readonly Section[], update: (item: string) => string): string {
  if (sections.length === 0) return update(array);
  const [outer, ...inner] = sections;
  const [start, stride, length] = [`(${outer.start || 0})`, `(${outer.stride || 1})`, lengthOf(array, outer)];
  const atOnce = update(`${array}[${start}:${length}]`);
  if (inner.length === 0 && outer.stride === '') return atOnce;
  const firstAt = (depth: number): string => array + '[0]'.repeat(depth);
  const factors = [
    ...inner.map((each, index) => lengthOf(firstAt(index + 1), each)),
    `sizeof(${firstAt(sections.length)})`,
  ];
  const hasWholeRows = `${factors.join(' * ')} == sizeof(${firstAt(1)})`;
  // The rows of an array of pointers lie elsewhere.
  const hasOwnRows = `(const volatile void *)&${firstAt(1)} == (const volatile void *)&${firstAt(sections.length)}`;
  const isContiguous = `${stride} == 1 && ${hasWholeRows} && ${hasOwnRows}`;
  const index = `llvm_offload_index_${sections.length}`;
  const body = loopsOver(`${array}[${start} + ${index} * ${stride}]`, inner, update);
  return `if (${isContiguous}) { ${atOnce} } else for (long ${index} = 0; ${index} < ${length}; ${index}++) { ${body} }`;
}

/** A statement that does what a `target update` with these clauses should. Null if the directive can stay. */
function statementFor(clauses: string, isCpp: boolean): string | null {
  const motions: { opening: string; item: string }[] = [];
  let others = clauses;
  for (const { before, inside } of bracketsIn(clauses)) {
    const [named, direction] = /\b(to|from)\s*$/.exec(before) ?? [];
    if (named === undefined) continue;
    others = others.replace(`${named}(${inside})`, '');
    const [list, modifiers] = split(inside, ':', isCpp).reverse();
    const opening = `${direction}(${modifiers === undefined ? '' : `${modifiers}: `}`;
    motions.push(...split(list, ',', isCpp).map((item) => ({ opening, item })));
  }
  if (motions.every(({ item }) => parseItem(item, isCpp) === null)) return null;
  const statements = motions.map(({ opening, item }) => {
    const update = (piece: string): string => {
      const directive = `omp target update ${split(others, ',', isCpp).join(' ')} ${opening}${piece})`;
      return `_Pragma("${directive.replace(/["\\]/g, '\\$&')}")`;
    };
    const { array, sections } = parseItem(item, isCpp) ?? { array: item, sections: [] };
    return loopsOver(array, sections, update);
  });
  return `{ ${statements.join(' ')} }`;
}

/** The source with those directives rewritten. Every line keeps its number. */
export function rewriteUpdates(source: string, isCpp: boolean): string {
  return source.replace(new RegExp(`${LITERAL}|${COMMENT}|${DIRECTIVE}`, 'gm'), (text, clauses?: string) => {
    const plain = clauses?.replace(/\\\r?\n/g, '').replace(new RegExp(COMMENT, 'g'), ' ');
    const statement = plain === undefined ? null : statementFor(plain, isCpp);
    return statement === null ? text : statement + text.replace(/[^\n]/g, '');
  });
}

/** The items of a module's `target update` directives that need rewriting. It must have debug information. */
export function scatteredUpdatesIn(module: ir.Module, isCpp: boolean): string[] {
  const variables = new Map(module.lines.map(ir.parseVariable).map((each) => [each?.name, each?.rest ?? '']));
  const calls = module.definitions.flatMap(ir.linesOf).filter((line) => line.includes('@__tgt_target_data_update_'));
  // The eighth operand lists a string for each item, which is ";item;file;line;column;;".
  const names = calls.flatMap((line) =>
    ir.namesIn(variables.get(ir.valueOf(ir.parseCall(line)?.operands[7] ?? '')) ?? '', '@'),
  );
  const items = names.map((name) => ir.unquote(/"[^"]*"/.exec(variables.get(name) ?? '')?.[0]).split(';')[1] ?? '');
  return items.filter((item) => parseItem(item, isCpp) !== null);
}
