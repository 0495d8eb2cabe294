// Random programs in the kernel language, as JavaScript text.
import fc from 'fast-check';
import { inout, input, output } from '../../lib';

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
function generate(choices: number[], withForms: boolean) {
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
  const point = (depth: number) => `points[i * 2 + (${number(depth - 1)} & 1)]`;
  function cell(depth: number): string {
    if (!withForms || below(3) === 0) return `cells[i * 4 + (${number(depth - 1)} & 3)]`;
    return below(2) === 0 ? `own[${number(depth - 1)} & 3]` : `${point(depth)}.${pick(['x', 'y'])}`;
  }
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

  function record(depth: number): string {
    if (depth <= 0) return pick(['pair', 'ORIGIN']);
    return pick([
      () => `({ x: ${number(depth - 1)}, y: ${number(depth - 1)} })`,
      () => `({ y: ${number(depth - 1)}, x: ${number(depth - 1)} })`,
      () => `({ ...${record(depth - 1)}, x: ${number(depth - 1)} })`,
      () => `({ ...${point(depth)} })`,
      () => `turn(${record(depth - 1)})`,
      () => `(${test(depth - 1)} ? ${record(depth - 1)} : ${record(depth - 1)})`,
      () => `CORNERS[${number(depth - 1)} & 1]`,
      () => `(pair = ${record(depth - 1)})`,
    ])();
  }

  /** A number that passes through a record, a tuple, a value from `uses` or a bit cast. */
  function form(depth: number): string {
    const operand = () => number(depth - 1);
    return pick([
      () => `${record(depth)}.${pick(['x', 'y'])}`,
      () => `${record(depth)}.${pick(['x', 'y'])}`,
      () => `[${operand()}, ${operand()}][${operand()} & 1]`,
      () => `ordered(${operand()}, ${operand()})[${below(2)}]`,
      () => `${pick(['BYTES', 'WEIGHTS'])}[${operand()} & 3]`,
      () => `twice((v) => «v - ${leaf()}», ${operand()})`,
      () => `thread.floatBits(${operand()} || SETTINGS.fallback)`,
    ])();
  }

  const formStatement = () =>
    pick([
      () => `[${target(2)}, ${target(2)}] = [${number(2)}, ${number(2)}];`,
      () => `({ x: ${target(2)}, y: ${target(2)} } = ${record(2)});`,
      () => `pair = ${record(2)};`,
      () => `${point(2)} = ${record(2)};`,
      () => `${point(2)} = ${point(2)};`,
    ])();

  /** Every lane of a warp reaches these. */
  const lastLines = () => [
    `p = thread.${pick(['shuffle', 'shuffleUp', 'shuffleDown', 'shuffleXor'])}(p, ${number(1)} & 31);`,
    `pair = thread.shuffleXor(${record(1)}, ${below(32)});`,
    `halves[at] = ${number(2)}; brains[at] = ${number(2)};`,
    `console.log(at, p, pair, thread.ballot(${test(2)}), halves[at], brains[at], thread.bitsFloat(${number(1)}), thread.laneId);`,
  ];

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
    if (withForms && below(4) === 0) return form(depth);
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
    if (withForms && below(3) === 0) return formStatement();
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

  const lines = withForms ? [`const own = thread.array('${pick(['f64', 'i8', 'u32'])}', 4); let pair = ORIGIN;`] : [];
  lines.push(`let p = ${number(2)}, q = ${pick(LITERALS)}, r; if (${test(1)}) r = ${number(2)};`);
  variables = ['p', 'q'];
  for (const name of ['first', 'second']) {
    const body = scoped(() => {
      variables = [...variables, 'x', 'y'];
      return `{ if (${test(1)}) return ${number(2)}; ${statement(1)} return ${number(2)}; }`;
    });
    lines.push(below(2) === 0 ? `function ${name}(x, y) ${body}` : `const ${name} = (x, y) => ${body};`);
    helpers = [...helpers, name];
  }
  lines.push(statement(2), statement(2), ...(withForms ? lastLines() : []));
  const results = ['p', 'q', 'r', number(3), number(3), number(4)];
  return [...lines, ...results.map((result, index) => `results[at + ${index}] = ${result};`)].join('\n');
}

/** What programs `withForms` use from outside. */
export const OUTSIDE = `
  const ORIGIN = { x: 0, y: -0.5 }, CORNERS = [{ x: 1, y: 2 }, { x: -0, y: 7 }], SETTINGS = { fallback: 0.1 };
  const BYTES = Int8Array.of(-128, 0, 5, 127), WEIGHTS = [0.1, -0, NaN, 3];
  const ordered = (a, b) => (a < b ? [a, b] : [b, a]);
  const turn = helper(({ x, y }) => ({ x: -y, y: ordered(x, ORIGIN.y)[1] }), { uses: () => [ordered, ORIGIN] });
  function twice(f, value) { return f(f(value)); }
  const uses = () => [ORIGIN, CORNERS, SETTINGS, BYTES, WEIGHTS, ordered, turn, twice];`;

/** The same programs for the same seed. `withForms` adds records, structs, private arrays, halves, warps and printing. */
export function samplePrograms(seed: number, count: number, withForms = false) {
  const choices = fc.noBias(fc.array(fc.nat(1 << 20), { minLength: 997, maxLength: 997 }));
  return fc.sample(choices, { seed, numRuns: count }).map((each) => generate(each, withForms));
}

/** One kernel function that runs these programs in turn. `watch` names a function to pass each marked result through. */
export function kernelText(programs: string[], watch = '', withForms = false) {
  const blocks = programs.map(
    (program, index) => `{
      const at = (i * ${programs.length} + ${index}) * ${RESULTS};
      for (let k = 0; k < 4; k++) cells[i * 4 + k] = a + k;
      ${withForms ? 'points[2 * i] = points[2 * i + 1] = { x: b, y: d };' : ''}
      ${program.replaceAll('«', watch ? `${watch}(at, ` : '(').replaceAll('»', ')')}
    }`,
  );
  return `(thread, integers, unsigned, bytes, doubles, floats, cells, results${withForms ? ', points, halves, brains' : ''}) => {
    const i = thread.globalId.x;
    const a = integers[2 * i], b = integers[2 * i + 1], u = unsigned[i], s = bytes[i];
    const d = doubles[2 * i], e = doubles[2 * i + 1], f = floats[i];
    ${blocks.join('\n')}
  }`;
}

/** The parameters of `kernelText`, without those that `withForms` adds. */
export const PARAMS = [
  input('i32'),
  input('u32'),
  input('i8'),
  input('f64'),
  input('f32'),
  inout('i16'),
  output('f64'),
];

export const THREADS = 64;
export const PROGRAMS_PER_KERNEL = 8;

export function argumentsFor(seed: number) {
  const sample = (arbitrary: fc.Arbitrary<number>, count: number) =>
    fc.sample(arbitrary, { seed: seed++, numRuns: count });
  const integer = fc.oneof(fc.integer({ min: -4, max: 4 }), fc.integer({ min: -70, max: 70 }), fc.integer());
  const special = fc.constantFrom(
    0,
    -0,
    NaN,
    Infinity,
    -Infinity,
    0.49999999999999994,
    2 ** 32 + 5,
    -(2 ** 70) - 2 ** 20,
  );
  const halves = fc.integer({ min: -9, max: 9 }).map((value) => value / 2);
  const double = fc.oneof(special, halves, fc.double({ min: -1e6, max: 1e6 }), fc.double());
  return [
    Int32Array.from(sample(integer, 2 * THREADS)),
    Uint32Array.from(sample(integer, THREADS)),
    Int8Array.from(sample(integer, THREADS)),
    Float64Array.from(sample(double, 2 * THREADS)),
    Float32Array.from(sample(double, THREADS)),
    new Int16Array(4 * THREADS),
    new Float64Array(THREADS * PROGRAMS_PER_KERNEL * RESULTS),
  ];
}
