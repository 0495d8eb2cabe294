// Random programs in the kernel language, as JavaScript text.
import fc from 'fast-check';

/**
 * A program reads `a`, `b` (i32), `u` (u32), `s` (i8), `d`, `e` (f64), `f` (f32), `signed` (i64) and `unsigned` (u64).
 * It changes its thread's part of some arrays, and leaves `RESULTS` numbers.
 */
export const RESULTS = 4;

const LITERALS = '0 1 2 3 7 31 32 33 255 1000 (-1) (-0) (-5) 0.5 (-2.5) 0.1'.split(' ');
const EXTREMES = [
  '2147483647',
  '(-2147483648)',
  '4294967295',
  '4294967296',
  '9007199254740991',
  '1e21',
  'NaN',
  'Infinity',
];
const OPERATORS = ['+', '-', '*', '+', '-', '*', '/', '%', '%', '&', '|', '^', '<<', '>>', '>>>'];
const COMPARISONS = ['<', '<=', '>', '>=', '===', '!=='];
const FUNCTIONS = ['floor', 'ceil', 'trunc', 'round', 'abs', 'sign', 'sqrt', 'clz32'];

const BIGINTS = [
  '0n',
  '1n',
  '(-1n)',
  '7n',
  '1000003n',
  '0xffffffffffffffffn',
  '(-0x8000000000000000n)',
  '(1n << 100n)',
];

/** `«` and `»` enclose each result that could pass 2^53 or 128 bits. `withWarps` adds lines that every lane must reach. */
function generate(choices: number[], withWarps: boolean) {
  let next = 0;
  const below = (count: number) => choices[next++ % choices.length] % count;
  const pick = <Item>(items: Item[]) => items[below(items.length)];
  let variables: string[] = [];
  let counters: string[] = [];
  let helpers: string[] = [];
  let labels: string[] = [];
  let references: string[] = [];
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
  const point = (depth: number) =>
    pick([`points[${index(depth, 2)}]`, `points[${below(2)}]`, ...references, ...references]);

  /** An index into `length` elements. A few may be out of range, and only a guard protects some others. */
  function index(depth: number, length: number): string {
    if (withWarps || below(16) > 0) return `${number(depth - 1)} & ${length - 1}`;
    const operand = () => number(depth - 2);
    return pick([
      () => number(depth - 1),
      () => `(${operand()} & 7) ${pick(['-', '%', '/', '*'])} (${operand()} & 3)`,
      () => `Math.floor((${operand()} & 7) / (${operand()} % 3)) + ${pick(['0', ...counters])}`,
      () => `«${leaf()} * ${leaf()}» - «${leaf()} * ${leaf()}»`,
      () => single(depth - 1),
    ])();
  }

  function cell(depth: number): string {
    if (below(3) === 0) return `${point(depth)}.${pick(['x', 'y'])}`;
    return `${pick(['cells', 'cells', 'own', 'pixels'])}[${index(depth, 4)}]`;
  }

  /** An f32. Each step is rounded, which makes JavaScript's answer that of single precision. */
  function single(depth: number): string {
    if (depth <= 0) return pick(['f', 'g', `Math.fround(${pick(['d', 'a', 'u', ...LITERALS])})`]);
    const operand = () => single(depth - 1);
    return pick([
      () => `Math.fround(${operand()} ${pick(['+', '-', '*', '/', '%'])} ${operand()})`,
      () => `Math.${pick(['min', 'max'])}(${operand()}, -${operand()})`,
      () => `Math.fround(Math.${pick(['sqrt', 'abs'])}(${operand()}))`,
      () => `Math.fround(${number(depth - 1)})`,
      () => `(g = ${operand()})`,
    ])();
  }

  function bigint(depth: number): string {
    if (depth <= 0) return pick(['signed', 'unsigned', 'big', pick(BIGINTS)]);
    const operand = () => bigint(depth - 1 - below(2));
    const text = pick([
      () => `«${operand()} ${pick(['+', '-', '*', '&', '|', '^'])} ${operand()}»`,
      () => `«${operand()} ${pick(['+', '-', '*', '&', '|', '^'])} ${operand()}»`,
      () => `(${operand()} ${pick(['/', '%'])} (${operand()} ${pick(withWarps ? ['| 1n'] : ['| 1n', '| 1n', ''])}))`,
      () => `«${operand()} ${pick(['<<', '>>'])} (${operand()} % ${pick(['5n', '67n', '131n'])})»`,
      () => `«(${operand()} % 300n) ** (${operand()} & 15n)»`,
      () => `«${pick(['-', '~'])}${operand()}»`,
      () => `BigInt.as${pick(['Int', 'Uint'])}N(${pick([1, 32, 64, 64, 128])}, ${operand()})`,
      () =>
        `«BigInt(${pick(['a', 'a * b', 'u * u * s', `${number(depth - 1)} | 0`, ...(withWarps ? [] : ['Math.round(d)'])])})»`,
      () => `(big = ${operand()})`,
    ])();
    // No lane of a warp may fail.
    return withWarps ? `BigInt.asIntN(64, ${text})` : text;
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
      () => pick([`Math.${pick(['floor', 'round', 'sign'])}(${single(depth - 1)})`, `(${single(depth - 1)} | 0)`]),
      () => `Number(${bigint(depth)})`,
      () =>
        `(+(${bigint(depth - 1)} ${pick([...COMPARISONS.slice(0, 4), '==', '!='])} ${pick([bigint, number])(depth - 1)}))`,
      () => pick([`counted()`, `put(${operand()}, ${pick([operand(), ...LITERALS])})`]),
    ])();
  }

  const replacement = () =>
    pick([
      () => `points[${index(2, 2)}] = ${record(2)};`,
      () => `points[${index(1, 2)}] = ${point(1)};`,
      () => '[points[s & 1], points[1]] = [points[1], points[s & 1]];',
    ])();

  const formStatement = () =>
    pick([
      () => `[${target(2)}, ${target(2)}] = [${number(2)}, ${number(2)}];`,
      () => `({ x: ${target(2)}, y: ${target(2)} } = ${record(2)});`,
      () => `pair = ${record(2)};`,
      () => `longs[${below(2)}] = ${bigint(3)};`,
      () => `${pick(['pixels[0]', 'points[0].y'])} = ${single(2)};`,
      // Most kernels that replace structs keep no reference, but these may, and must then be refused or be right.
      ...(withWarps ? [] : [replacement]),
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
      () => `(${single(depth - 1)} ${pick(COMPARISONS)} ${number(depth - 1)})`,
      () => `(${leaf()} ${pick(COMPARISONS)} ${pick([leaf(), 'cells.length'])})`,
      () => `(${test(depth - 1)} ${pick(['&&', '||'])} ${test(depth - 1)})`,
      () => `!${test(depth - 1)}`,
      () => number(depth - 1),
    ])();
  }

  function number(depth: number): string {
    if (depth <= 0) return leaf();
    if (below(5) === 0) return form(depth);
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
    const saved = [variables, counters, labels, references];
    const text = work();
    [variables, counters, labels, references] = saved;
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
      if (below(4) === 0) {
        declaration += `const point${serial} = ${point(1)};`;
        references = [...references, `point${serial++}`];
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

  /** A guard that proves an index, unless what follows it changes the variable. */
  function guarded(name: string, depth: number): string {
    const [low, high] = [
      pick(['>= 0', '> -1', '> 0', '>= -1']),
      pick(['< cells.length', '< 4', '<= 3', '<= cells.length']),
    ];
    const use = `${pick([block(depth - 1), ''])} cells[${name}${withWarps ? ' & 3' : ''}]++;`;
    return below(2) === 0
      ? `if (${name} ${low} && ${name} ${high}) { ${use} }`
      : `do { if (!(${name} ${high}) || !(${name} ${low})) break; ${use} } while (false);`;
  }

  function statement(depth: number): string {
    if (below(4) === 0) return formStatement();
    if (depth <= 0) return `${effect(3)};`;
    const jump = () => `${pick(['break', 'continue'])} ${pick([...labels, ''])};`;
    const clause = (head: string) => `${head}: ${block(depth - 1)} ${pick(['break;', ''])}`;
    const label = () => `case ${pick(['0', '1', '2', '(-1)', '1', '0', leaf(), effect(1)])}`;
    return pick([
      () => `${effect(3)};`,
      () => `if (${test(2)}) ${block(depth)}`,
      () => `if (${test(2)}) ${block(depth)} else ${block(depth)}`,
      () => loop(depth),
      () => guarded(pick([...variables, ...counters, 'a', 's']), depth),
      () =>
        `switch (${number(1)} ${pick(['% 3', '& 3'])}) { ${[label(), pick(['default', label()]), label()].map(clause).join(' ')} }`,
      () => (labels.length === 0 ? loop(depth) : `if (${test(1)}) ${jump()}`),
    ])();
  }

  const lines = [
    `const own = thread.array('${pick(['f64', 'i8', 'u32'])}', 4); let pair = ORIGIN, g = f, big = signed;`,
    `const counted = () => { cells[3]++; return ${pick([...LITERALS, ...EXTREMES])}; }, put = (k, v) => (cells[k & 3] = v);`,
    `let p = ${number(2)}, q = ${pick(LITERALS)}, r; if (${test(1)}) r = ${number(2)};`,
  ];
  variables = ['p', 'q'];
  for (const name of ['first', 'second'].slice(below(3))) {
    const body = scoped(() => {
      variables = [...variables, 'x', 'y'];
      return `{ if (${test(1)}) return ${number(2)}; ${statement(1)} return ${number(2)}; }`;
    });
    lines.push(below(2) === 0 ? `function ${name}(x, y) ${body}` : `const ${name} = (x, y) => ${body};`);
    helpers = [...helpers, name];
  }
  lines.push(statement(2), statement(1), ...(withWarps ? lastLines() : []));
  const results = ['p', 'q', 'r', number(4)];
  return [...lines, ...results.map((result, index) => `results[at + ${index}] = ${result};`)].join('\n');
}

/** What programs use from outside. */
export const OUTSIDE = `
  const ORIGIN = { x: 0, y: -0.5 }, CORNERS = [{ x: 1, y: 2 }, { x: -0, y: 7 }], SETTINGS = { fallback: 0.1 };
  const BYTES = Int8Array.of(-128, 0, 5, 127), WEIGHTS = [0.1, -0, NaN, 3];
  const ordered = (a, b) => (a < b ? [a, b] : [b, a]);
  const turn = helper(({ x, y }) => ({ x: -y, y: ordered(x, ORIGIN.y)[1] }), { uses: () => [ordered, ORIGIN] });
  function twice(f, value) { return f(f(value)); }
  const uses = () => [ORIGIN, CORNERS, SETTINGS, BYTES, WEIGHTS, ordered, turn, twice];`;

/** The same programs for the same seed. */
export function samplePrograms(seed: number, count: number, withWarps = false) {
  const choices = fc.noBias(fc.array(fc.nat(1 << 20), { minLength: 997, maxLength: 997 }));
  return fc.sample(choices, { seed, numRuns: count }).map((each) => generate(each, withWarps));
}

/** A program as JavaScript. `watch` names a function to pass each marked result through. */
export const textOf = (program: string, watch = '') => program.replaceAll('«', `${watch}(`).replaceAll('»', ')');
