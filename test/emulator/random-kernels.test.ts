// Cutting a kernel at its barriers must keep its meaning, whatever its control flow and whatever lives across a cut.
// Hardware need not bring diverged lanes together again, so the active masks are asked of the emulator alone.
import fc from 'fast-check';
import { compile, getDevice, offload } from '../../lib';

const [WIDTH, HEIGHT, ROUNDS] = [12, 6, 3];
const THREADS = WIDTH * HEIGHT;
const OPERATORS = { '+': (x, y) => x + y, '^': (x, y) => x ^ y, '*': Math.imul, '-': (x, y) => x - y };

// `a` and `b` differ between threads. Outside divergent code `u` is computed only from what all threads share.
const uniform = fc.constantFrom('u', 'n', '3', '7');
const anything = fc.constantFrom('a', 'b', 't', 'u', 'w', 'n', '5');
const assign = (targets, operand) =>
  fc.record({
    target: fc.constantFrom(...targets),
    left: operand,
    operator: fc.constantFrom(...Object.keys(OPERATORS)),
    right: operand,
  });
const nested = (body, operand) => fc.record({ control: fc.constantFrom('if', 'for'), on: operand, body });
const mask = fc.record({ mask: fc.constantFrom('atomic', ...(getDevice().emulated ? ['read', 'sum'] : [])) });
const skip = (operand) => fc.record({ skip: fc.constantFrom('break', 'continue'), on: operand });
const own = fc.record({ slot: anything, value: anything });
const loop = (body, operand) =>
  fc
    .tuple(body, skip(operand), body, operand)
    .map(([first, jump, rest, on]) => ({ control: 'for', on, body: [...first, jump, ...rest] }));
const list = (...kinds) => fc.array(fc.oneof(...kinds), { minLength: 1, maxLength: 4 });

function divergent(depth) {
  // `w` is given only shared values, and yet differs, because only some threads assign it.
  const simple = [assign(['a', 'b'], anything), assign(['w'], uniform), mask, own];
  if (depth === 0) return list(...simple);
  return list(...simple, nested(divergent(depth - 1), anything), loop(divergent(depth - 1), anything));
}

function convergent(depth) {
  const exchange = fc.record({ through: fc.constantFrom('shared', 'shuffle'), value: anything, distance: fc.nat(7) });
  const kinds = [
    assign(['a', 'b'], anything),
    assign(['u', 'w'], uniform),
    exchange,
    own,
    nested(divergent(1), anything),
  ];
  return depth === 0
    ? list(...kinds)
    : list(...kinds, nested(convergent(depth - 1), uniform), loop(convergent(0), uniform), exchange);
}

/** Rounds in which only the first threads of each row work, and change nothing but memory, as in a tree reduction. */
function phases() {
  const note = fc.record({ note: fc.constantFrom(...Object.keys(NOTES)), value: anything });
  const guard = fc.record({ guard: fc.constantFrom('u', 'w', 'n', '1', '7'), body: list(note) });
  const round = fc.record({
    control: fc.constant('for'),
    on: uniform,
    body: list(guard, guard, assign(['u', 'w'], uniform)),
  });
  const barrier = { barrier: true };
  return round.map(({ body, ...loop }) => [{ ...loop, body: [barrier, ...body] }, barrier]);
}

/** Each adds to the thread's fifth result. All but the first suspend the thread, or may. */
const NOTES = {
  plain: (value) => `out[5 * t + 4] = 3 * out[5 * t + 4] + ${value};`,
  atomic: (value) => `for (int i = 0; i < 2; i++) out[5 * t + 4] += atomicOr(out + 5 * t, 0) + ${value};`,
  stride: (value) => `for (unsigned i = threadIdx.x; i < ${2 * WIDTH}; i += blockDim.x) out[5 * t + 4] += ${value};`,
  shuffle: (value) => `out[5 * t + 4] += 2 * __shfl_sync(1u << t % 32, ${value}, t % 32);`,
};

function print(statements) {
  const one = (statement) => {
    const { target, left, operator, right, control, on, body, through, value, distance, mask, skip, slot } = statement;
    if (statement.barrier) return '__syncthreads();';
    if (statement.guard) return `if (threadIdx.x < (${statement.guard} & 15)) { ${print(body)} }`;
    if (statement.note) return NOTES[statement.note](value);
    if (skip) return `if (${on} & 2) ${skip};`;
    if (slot) return `own[${slot} % 3] += ${value}; b ^= own[t % 3];`;
    if (mask === 'read') return 'b += __activemask();';
    if (mask === 'sum') return 'b += __reduce_add_sync(__activemask(), t);';
    if (mask === 'atomic') return 'b += atomicOr(out + 5 * t, 0);';
    if (target) return `${target} += ${left} ${operator} ${right};`;
    if (control === 'if') return `if (${on} & 1) { ${print(body)} }`;
    if (control === 'for') return `for (unsigned left = ${on} % 4; left > 0; left--) { ${print(body)} }`;
    if (through === 'shuffle')
      return `b ^= __shfl_xor_sync(${distance % 2 ? '~0u' : 't < 64 ? ~0u : 0xff'}, ${value}, ${distance});`;
    return `s[t] = ${value}; __syncthreads(); a += s[(t + ${distance}) % ${THREADS}]; __syncthreads();`;
  };
  return statements.map(one).join('\n');
}

/** Runs the threads in lock step. */
function interpret(statements, entering) {
  const read = (thread, name) => thread[name] ?? Number(name);
  for (const statement of statements.filter(({ barrier }) => !barrier)) {
    const { target, left, operator, right, control, on, body, through, value, distance, mask, skip, slot } = statement;
    const threads = entering.filter((thread) => !thread.skip);
    if (statement.guard) {
      interpret(
        body,
        threads.filter((thread) => thread.t % WIDTH < (read(thread, statement.guard) & 15)),
      );
      continue;
    }
    const values = threads.map((thread) => read(thread, on ?? value));
    if (control) {
      let staying = threads.map((thread, i) => ({ thread, count: values[i] % (control === 'if' ? 2 : 4) }));
      for (let round = 0; round < 3; round++) {
        staying = staying.filter(({ thread, count }) => count > round && thread.skip !== 'break');
        for (const thread of threads) thread.skip = undefined;
        interpret(
          body,
          staying.map(({ thread }) => thread),
        );
      }
      for (const thread of threads) thread.skip = undefined;
      continue;
    }
    for (const [i, thread] of threads.entries()) {
      if (skip) thread.skip = values[i] & 2 ? skip : undefined;
      else if (statement.note === 'plain') thread.notes = (3 * thread.notes + values[i]) >>> 0;
      else if (statement.note) thread.notes = (thread.notes + 2 * values[i]) >>> 0;
      else if (slot) {
        thread.own[read(thread, slot) % 3] += values[i];
        thread.b = (thread.b ^ thread.own[thread.t % 3]) >>> 0;
      } else if (mask) {
        const lanes = mask === 'atomic' ? [] : threads.filter(({ t }) => t >> 5 === thread.t >> 5);
        thread.b = lanes.reduce((b, { t }) => b + (mask === 'sum' ? t : 2 ** (t % 32)), thread.b) >>> 0;
      } else if (target)
        thread[target] = (thread[target] + OPERATORS[operator](read(thread, left), read(thread, right))) >>> 0;
      else if (through === 'shuffle') thread.b = (thread.b ^ values[thread.t ^ distance]) >>> 0;
      else thread.a = (thread.a + values[(thread.t + distance) % THREADS]) >>> 0;
    }
  }
}

it.each([
  ['divergent code', fc.tuple(convergent(2), convergent(2)), 30],
  ['guarded phases', fc.tuple(phases(), phases()), 16],
])('gives random kernels with %s the results of threads in lock step', async (_, pairs, numRuns) => {
  const programs = fc.sample(pairs, { seed: 6, numRuns }).map((pair) => pair.flat());
  const sources = programs.map(
    (program, index) => `__global__ void k${index}(unsigned n, unsigned *out) {
      __shared__ unsigned s[${THREADS}];
      unsigned t = threadIdx.y * blockDim.x + threadIdx.x, a = t, b = 1, u = n, w = 2, own[3] = {};
      ${print(program)}
      out[5 * t] = a, out[5 * t + 1] = b, out[5 * t + 2] = u, out[5 * t + 3] = w;
    }`,
  );
  const compiled = await compile(getDevice(), sources.join('\n'), { language: 'cuda' });
  for (const [index, program] of programs.entries()) {
    const threads = Array.from({ length: THREADS }, (_, t) => ({
      t,
      a: t,
      b: 1,
      n: ROUNDS,
      u: ROUNDS,
      w: 2,
      notes: 0,
      own: new Uint32Array(3),
    }));
    interpret(program, threads);
    const out = new Uint32Array(5 * THREADS);
    await offload(compiled.kernel(`k${index}`), [ROUNDS, out], { groups: 1, groupSize: [WIDTH, HEIGHT] });
    const source = sources[index];
    expect({ source, out: [...out] }).toEqual({
      source,
      out: threads.flatMap(({ a, b, u, w, notes }) => [a, b, u, w, notes]),
    });
  }
});
