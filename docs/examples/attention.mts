// Attention, softmax(Q K^T / sqrt(width)) V, on matrices of halves. The arithmetic is in single precision, with one warp
// for each query. It prints the matrices and the result as JSON.
import { input, kernel, offload, output, pack, type ReadonlyKernelArray, unpack } from 'llvm-offload';
import { acrossWarp, itemOf, uniform, warpForEach, warpSum } from './helpers.mjs';

const [TOKENS, WIDTH] = [48, 16];

/** One kernel for each type of half and each width of a row. */
const attentionOf = (half: 'f16' | 'bf16', width: number) =>
  kernel(
    [input(half), input(half), input(half), output(half)],
    (thread, queries, keys, values, result) => {
      const [row, tokens] = [itemOf(thread), Math.floor(keys.length / width)];
      const scoreOf = (query: ReadonlyKernelArray<number>, token: number) => {
        let sum = 0;
        for (let k = 0; k < width; k++) sum += query[k] * keys[token * width + k];
        return sum / Math.sqrt(width);
      };
      const query = thread.array('f32', width);
      for (let k = 0; k < width; k++) query[k] = queries[row * width + k];

      // Taking the greatest score off each keeps the exponentials from overflowing.
      let greatest = -Infinity;
      for (let token = thread.laneId; token < tokens; token += 32) greatest = Math.max(greatest, scoreOf(query, token));
      greatest = acrossWarp(thread, greatest, Math.max);

      const mixed = thread.array('f32', width);
      const total = warpSum(thread, 0, tokens, (token) => {
        const weight = Math.exp(scoreOf(query, token) - greatest);
        for (let k = 0; k < width; k++) mixed[k] += weight * values[token * width + k];
        return weight;
      });
      for (let k = 0; k < width; k++) {
        const sum = acrossWarp(thread, mixed[k], (a, b) => a + b);
        if (thread.laneId === 0) result[row * width + k] = sum / total;
      }
    },
    { uses: () => [itemOf, acrossWarp, warpSum, width] },
  );

const [queries, keys, values] = [1, 2, 3].map((seed) =>
  pack(
    'f16',
    Array.from({ length: TOKENS * WIDTH }, (_, i) => uniform(seed, i, -2, 2)),
  ),
);
const result = new Uint16Array(TOKENS * WIDTH);
await offload(attentionOf('f16', WIDTH), [queries, keys, values, result], warpForEach(TOKENS));
console.log(JSON.stringify([queries, keys, values, result].map((bits) => [...unpack('f16', bits)])));
