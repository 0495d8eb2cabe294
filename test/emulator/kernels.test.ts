import { evaluate } from '../support/child';

const range = (length) => [...Array(length).keys()];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const numbers = (length) => range(length).map((i) => ((i * 7919) % 201) - 100);
const maskOf = (threads) => sum(threads.map((t) => 2 ** (t % 32)));

function run(call, check) {
  const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: check };
  return evaluate(`return require('./test/emulator/fixtures/correct.js').${call};`, { env });
}

describe.each([
  ['c', '0'],
  ['cuda', '0'],
  ['c', '1'],
  ['cuda', '1'],
])('algorithms in %s with LLVM_OFFLOAD_CHECK=%s', (language, check) => {
  const input = numbers(10007);
  let results;
  beforeAll(() => {
    results = run(`runAlgorithms('${language}')`, check);
  });

  it('reduces', () => expect(results.reduce).toEqual([sum(input)]));

  it('scans', () => {
    let total = 0;
    expect(results.scan).toEqual(input.map((value) => (total += value)));
  });

  it('counts a histogram, with threads that return before a barrier', () => {
    expect(results.histogram).toEqual(range(16).map((bin) => input.filter((value) => (value & 15) === bin).length));
  });

  it('transposes in tiles', () => {
    expect(results.transpose).toEqual(range(53).flatMap((column) => range(37).map((row) => input[row * 53 + column])));
  });

  it('multiplies matrices in tiles', () => {
    const cell = (row, column) => sum(range(41).map((k) => input[row * 41 + k] * input[k * 41 + column]));
    expect(results.multiply).toEqual(range(41).flatMap((row) => range(41).map((column) => cell(row, column))));
  });

  it('sorts bitonically', () => expect(results.sort).toEqual(numbers(1000).sort((a, b) => a - b)));

  it('reduces within warps, the last one partial', () => {
    expect(results.warpReduce).toEqual(range(313).map((warp) => sum(input.slice(32 * warp, 32 * warp + 32))));
  });

  it("keeps each thread's own variables across barriers in a 3-D group", () => {
    const expected = range(105).map((i) => {
      const rounds = input.slice(i, i + 3).filter((value) => value > 0).length;
      return input[i] & 1 ? input[i + rounds] : 0 - rounds;
    });
    expect(results.privateState).toEqual(expected);
  });
});

describe.each(['0', '1'])('cooperation with LLVM_OFFLOAD_CHECK=%s', (check) => {
  const warpOf = (t) => range(40).filter((other) => other >> 5 === t >> 5);
  let results;
  beforeAll(() => {
    results = run('runCooperation()', check);
  });

  it('shuffles within segments', () => {
    const row = (t) => [(t & ~7) + 3, t % 16 < 2 ? t : t - 2, t % 32 > 26 ? t : t + 5, t ^ 9, t ^ 1];
    expect(results.shuffles).toEqual(range(64).flatMap(row));
  });

  it('votes, matches and reduces in a whole warp and a partial one', () => {
    const row = (t) => [
      maskOf(warpOf(t).filter((other) => other % 3 === 0)),
      Number(t < 32),
      Number(t >= 32),
      maskOf(warpOf(t).filter((other) => other % 4 === t % 4)),
      t < 32 ? 0 : 0xff,
      sum(warpOf(t)),
    ];
    expect(results.votes).toEqual(range(40).flatMap(row));
  });

  it('keeps the sides of a branch apart, and brings them together again', () => {
    expect(results.branches).toEqual(range(32).flatMap((t) => [4 + (t % 2), 64, t < 8 ? 17 : t < 9 ? 9 : 0]));
  });

  it("keeps a loop's rounds apart, with an atomic or a continue in it", () => {
    expect(results.rounds).toEqual([48, ...range(32).flatMap((t) => (t % 2 ? [32, 32] : [16, 16]))]);
  });

  it('counts at barriers', () => expect(results.counting).toEqual(range(70).flatMap(() => [14, 2, 2])));

  it('lets a thread spin on a later one, and on a lock', () => expect(results.waiting).toEqual([42, sum(range(70))]));

  it('orders dynamic shared memory by __syncwarp', () => expect(results.syncedWarp).toEqual([sum(range(32))]));

  it('gives each loaded program its own globals, and a recursive function its thread', () => {
    expect(results.globals).toEqual([8, 10 * 21, 100 * 34]);
    expect(results.calls).toEqual([103, 100]);
  });

  it("runs gpuintrin.h's lane functions after some lanes have exited", () => {
    const row = (t) => {
      const lanes = warpOf(t).filter((other) => other % 4 !== 1);
      const matching = maskOf(lanes.filter((other) => other % 2 === t % 2));
      return [sum(lanes), lanes.indexOf(t) + 1, lanes[0], matching, 1, Number(t === lanes[0]), 2 - (t % 3)];
    };
    expect(results.lanes).toEqual(range(40).flatMap((t) => (t % 4 === 1 ? Array(7).fill(0) : row(t))));
  });
});
