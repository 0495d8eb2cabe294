// Random programs in the kernel language, as JavaScript text.
import fc from 'fast-check';

/** A program reads `a`, `b` (i32), `u` (u32), `s` (i8), `d`, `e` (f64) and `f` (f32), and leaves `RESULTS` numbers. */
export const RESULTS = 6;

const LITERALS = [
  '0',
  '1',
  '2',
  '3',
  '7',
  '31',
  '32',
  '33',
  '255',
  '1000',
  '(-1)',
  '(-0)',
  '(-5)',
  '0.5',
  '(-2.5)',
  '0.1',
];
const EXTREMES = ['2147483647', '(-2147483648)', '4294967295', '4294967296', '1e21', 'NaN', 'Infinity'];
const OPERATORS = ['+', '-', '*', '+', '-', '*', '/', '%', '%', '&', '|', '^', '<<', '>>', '>>>'];
const COMPARISONS = ['<', '<=', '>', '>=', '===', '!=='];
const FUNCTIONS = ['floor', 'ceil', 'trunc', 'round', 'abs', 'sign', 'sqrt', 'clz32'];

/** `«` and `»` enclose each result that could pass 2^53, where a kernel's integers and JavaScript's part ways. */
function generate(choices: number[]) {
  let next = 0;
  const below = (count: number) => choices[next++ % choices.length] % count;
  const pick = <Item>(items: Item[]) => items[below(items.length)];
  let variables: string[] = [];
  let counters: string[] = [];
  let helpers: string[] = [];
  let labels: string[] = [];
  let serial = 0;

  const leaf = () =>
    pick([
      ...['a', 'b', 'u', 's', 'a', 'b', 's', 'd', 'e', 'i'],
      ...variables,
      ...variables,
      ...counters,
      pick(LITERALS),
      pick(LITERALS),
      pick(LITERALS),
      pick([...LITERALS, ...EXTREMES]),
    ]);
  const cell = (depth: number) => `cells[i * 4 + (${number(depth - 1)} & 3)]`;
  const target = (depth: number) => (variables.length === 0 || below(4) === 0 ? cell(depth) : pick(variables));

  function effect(depth: number): string {
    return pick([
      () => `(${target(depth)} = ${number(depth - 1)})`,
      () => `«${target(depth)} ${pick(OPERATORS)}= ${number(depth - 1)}»`,
      () => `(${target(depth)} ${pick(['||', '&&'])}= ${number(depth - 1)})`,
      () => `«${target(depth)}${pick(['++', '--'])}»`,
      () => `«${pick(['++', '--'])}${target(depth)}»`,
    ])();
  }

  function test(depth: number): string {
    if (depth <= 0) return leaf();
    return pick([
      () => `(${number(depth - 1)} ${pick(COMPARISONS)} ${number(depth - 1)})`,
      () => `(${number(depth - 1)} ${pick(COMPARISONS)} ${number(depth - 1)})`,
      () => `(f ${pick(COMPARISONS)} ${number(depth - 1)})`,
      () => `(${test(depth - 1)} ${pick(['&&', '||'])} ${test(depth - 1)})`,
      () => `!${test(depth - 1)}`,
      () => number(depth - 1),
    ])();
  }

  function number(depth: number): string {
    if (depth <= 0) return leaf();
    const operand = () => number(depth - 1 - below(2));
    const binary = () => `«${operand()} ${pick(OPERATORS)} ${operand()}»`;
    return pick([
      ...[binary, binary, binary, binary, binary],
      () => `(${pick(['-', '~', '+'])}${operand()})`,
      () => `(${operand()} ${pick(['| 0', '>>> 0'])})`,
      () => `Math.${pick(FUNCTIONS)}(${operand()})`,
      () => `Math.${pick(['floor', 'ceil', 'trunc'])}(${operand()} / ${pick([leaf(), '3', '16'])})`,
      () => `((${operand()} ${pick(['/', '%'])} ${operand()}) | 0)`,
      () => `Math.${pick(['min', 'max', 'imul'])}(${operand()}, ${operand()})`,
      () => `(${test(depth - 1)} ? ${operand()} : ${operand()})`,
      () => `(${operand()} ${pick(['&&', '||'])} ${operand()})`,
      () => `(+${test(depth - 1)})`,
      () => `(${effect(depth)}, ${operand()})`,
      () => effect(depth),
      () => cell(depth),
      () => (helpers.length === 0 ? binary() : `${pick(helpers)}(${operand()}, ${operand()})`),
    ])();
  }

  function scoped(work: () => string) {
    const saved = [variables, counters, labels];
    const text = work();
    [variables, counters, labels] = saved;
    return text;
  }

  function block(depth: number): string {
    return scoped(() => {
      let declaration = '';
      if (below(2) === 0) {
        // The name may shadow an outer one, which its own first value must then not use.
        const name = pick(['p', 'q', 't']);
        variables = variables.filter((other) => other !== name);
        declaration = `let ${name} = ${number(2)};`;
        variables = [...variables, name];
      }
      return `{ ${declaration} ${Array.from({ length: 1 + below(2) }, () => statement(depth - 1)).join(' ')} }`;
    });
  }

  function loop(depth: number) {
    const [counter, label] = [`k${serial}`, `loop${serial++}`];
    const body = scoped(() => {
      [counters, labels] = [
        [...counters, counter],
        [...labels, label],
      ];
      return block(depth);
    });
    return pick([
      `${label}: for (let ${counter} = ${pick(['0', '-1', '-(b & 1)'])}; ${counter} < 2; ${counter}++) ${body}`,
      `{ let ${counter} = 3; ${label}: while (${counter}-- > (a & 1)) ${body} }`,
      `{ let ${counter} = 0; ${label}: do ${body} while (++${counter} < 2); }`,
    ]);
  }

  function statement(depth: number): string {
    if (depth <= 0) return `${effect(3)};`;
    const jump = () => `${pick(['break', 'continue'])} ${pick([...labels, ''])};`;
    const clause = (head: string) => `${head}: ${block(depth - 1)} ${pick(['break;', ''])}`;
    const label = () => `case ${pick(['0', '1', '2', '(-1)', '1', '0', leaf(), effect(1)])}`;
    return pick([
      () => `${effect(3)};`,
      () => `if (${test(2)}) ${block(depth)}`,
      () => `if (${test(2)}) ${block(depth)} else ${block(depth)}`,
      () => loop(depth),
      () =>
        `switch (${number(1)} ${pick(['% 3', '& 3'])}) { ${[label(), pick(['default', label()]), label()].map(clause).join(' ')} }`,
      () => (labels.length === 0 ? loop(depth) : `if (${test(1)}) ${jump()}`),
    ])();
  }

  const lines = [`let p = ${number(2)}, q = ${pick(LITERALS)}, r; if (${test(1)}) r = ${number(2)};`];
  variables = ['p', 'q'];
  for (const name of ['first', 'second']) {
    const body = scoped(() => {
      variables = [...variables, 'x', 'y'];
      return `{ if (${test(1)}) return ${number(2)}; ${statement(1)} return ${number(2)}; }`;
    });
    lines.push(below(2) === 0 ? `function ${name}(x, y) ${body}` : `const ${name} = (x, y) => ${body};`);
    helpers = [...helpers, name];
  }
  lines.push(statement(2), statement(2));
  const results = ['p', 'q', 'r', number(3), number(3), number(4)];
  return [...lines, ...results.map((result, index) => `results[at + ${index}] = ${result};`)].join('\n');
}

/** The same programs for the same seed. */
export function samplePrograms(seed: number, count: number) {
  const choices = fc.noBias(fc.array(fc.nat(1 << 20), { minLength: 997, maxLength: 997 }));
  return fc.sample(choices, { seed, numRuns: count }).map(generate);
}

/** One kernel function that runs these programs in turn. `watch` names a function to pass each marked result through. */
export function kernelText(programs: string[], watch = '') {
  const blocks = programs.map(
    (program, index) => `{
      const at = (i * ${programs.length} + ${index}) * ${RESULTS};
      for (let k = 0; k < 4; k++) cells[i * 4 + k] = a + k;
      ${program.replaceAll('«', watch ? `${watch}(at, ` : '(').replaceAll('»', ')')}
    }`,
  );
  return `(thread, integers, unsigned, bytes, doubles, floats, cells, results) => {
    const i = thread.globalId.x;
    const a = integers[2 * i], b = integers[2 * i + 1], u = unsigned[i], s = bytes[i];
    const d = doubles[2 * i], e = doubles[2 * i + 1], f = floats[i];
    ${blocks.join('\n')}
  }`;
}
