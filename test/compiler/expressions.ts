// Tables of CUDA expressions, which share one compile, with the value that each must have.
import { offload, type Program } from '../../lib';

/** Each expression may use the thread's index `t`. Its value is a number, or a function of `t`. */
export type Expressions = Record<string, number | ((t: number) => number)>;

/** The source of a kernel that stores every expression's value for every thread of one group. */
export function kernelFor(name: string, expressions: Expressions, declarations = '') {
  const stores = Object.keys(expressions).map((text, index) => `out[${index} * blockDim.x + t] = ${text};`);
  return `__global__ void ${name}(double *out) {\nint t = threadIdx.x;\n${declarations}\n${stores.join('\n')}\n}`;
}

/** Runs that kernel. `tolerance` is relative. */
export async function expectValues(
  program: Program,
  name: string,
  expressions: Expressions,
  threads = 1,
  tolerance = 0,
) {
  const out = new Float64Array(Object.keys(expressions).length * threads);
  await offload(program.kernel(name), [out], { groups: 1, groupSize: threads });
  const wrong = Object.entries(expressions).flatMap(([text, value], index) => {
    const got = [...out.subarray(index * threads, (index + 1) * threads)];
    const expected = got.map((_, t) => (typeof value === 'function' ? value(t) : value));
    const isRight = (each, t) => Object.is(each, expected[t]) || Math.abs(each / expected[t] - 1) < tolerance;
    return got.every(isRight) ? [] : [{ text, got: got.join(), expected: expected.join() }];
  });
  expect(wrong).toEqual([]);
}
