import { evaluate } from '../support/child';
import { itIf } from '../support/kernels';
import { PRELUDE, RELEASE } from './support';

// The host plugin's devices are the quickest, and what is counted here is the same on any. In the snapshot of
// LLVM 24, though, each copy on one of them takes longer than the last.
const SETUP = `${PRELUDE}
  const array = omp.alloc('i32', 100_000, ${RELEASE < 24 ? 'omp.numDevices() - 1' : 0});
  const values = Int32Array.from({ length: array.length }, (_, index) => index + 1);
  const memory = async () => {
    await collect();
    const { heapUsed, rss } = process.memoryUsage();
    return { heapUsed, rss };
  };
`;
const SOAK_ROUNDS = Number(process.env.SOAK_ROUNDS ?? 300_000);
const flags = ['--expose-gc', '--max-semi-space-size=2'];

it.each([
  ['that are independent', '[]'],
  ['in one chain', '[writes]'],
  ['that all read what one task writes', '[reads]'],
  ['in a chain, among as many others', "index % 2 ? [writes] : [omp.depobj('out', {})]"],
])('settles 100,000 copies %s, submitted at once', (_, depend) => {
  const script = `
    const [writes, reads] = [omp.depobj('inout', array), omp.depobj('in', array)];
    omp.memset(array, 0);
    omp.task(() => {}, { depend: [writes] });
    let settled = 0;
    for (let index = 0; index < array.length; index++) {
      const [to, from] = [array, values].map((each) => each.subarray(index, index + 1));
      omp.memcpyAsync(to, from, { depend: ${depend} }).then(() => settled++);
    }
    const bytesPerCopy = process.memoryUsage().rss / array.length;
    await omp.taskwait();
    return { settled, wrong: array.read().filter((value, index) => value !== index + 1).length, bytesPerCopy };`;
  const result = evaluate(SETUP + script);
  expect(result).toMatchObject({ settled: 100_000, wrong: 0 });
  expect(result.bytesPerCopy).toBeLessThan(10_000);
});

it.each([
  ['inoutset', 'in'],
  ['in', 'inoutset'],
])('takes little memory for 3,000 %s copies and then 3,000 %s copies, behind one task', (...kinds) => {
  const script = `
    let open;
    await new Promise((started) => omp.task(() => new Promise((resolve) => started((open = resolve))), { depend: [omp.depobj('out', array)] }));
    const before = process.memoryUsage().rss;
    const [set, back] = [array.subarray(0, 3000), new Int32Array(3000)];
    const [first, second] = ${JSON.stringify(kinds)}.map((kind) => ({ depend: [omp.depobj(kind, array)] }));
    const at = (each, index) => each.subarray(index, index + 1);
    for (let index = 0; index < 3000; index++) omp.memcpyAsync(at(set, index), at(values, index), first);
    for (let index = 0; index < 3000; index++) omp.memcpyAsync(at(back, index), at(set, 2999 - index), second);
    const grown = process.memoryUsage().rss - before;
    open();
    await omp.taskwait();
    return { grown, wrong: back.filter((value, index) => value !== 3000 - index).length };`;
  const { grown, wrong } = evaluate(SETUP + script);
  expect(wrong).toBe(0);
  // A link for every pair would take over a gigabyte.
  expect(grown).toBeLessThan(100 << 20);
});

itIf(RELEASE < 24, "it takes minutes on 24's devices")(
  'stays flat over many copies, with new tokens and a depobj that is only ever read',
  () => {
    const script = `
    const [to, from, reads] = [array.subarray(0, 4), values.subarray(0, 4), omp.depobj('in', values)];
    async function copy(count) {
      for (let done = 0; done < count; done += 500) {
        for (let token = 0; token < 25; token++) {
          const options = { depend: [reads, omp.depobj('out', {})] };
          for (let index = 0; index < 20; index++) omp.memcpyAsync(to, from, options);
        }
        await omp.taskwait();
      }
    }
    await copy(50_000);
    const before = await memory();
    await copy(${SOAK_ROUNDS});
    const after = await memory();
    return { heap: after.heapUsed - before.heapUsed, resident: after.rss - before.rss };`;
    const { heap, resident } = evaluate(SETUP + script, { flags });
    // libomp's record of one reader takes over 200 bytes, and the smallest JavaScript object 16.
    expect(heap).toBeLessThan(1 << 20);
    expect(resident).toBeLessThan(16 << 20);
  },
);

itIf(RELEASE < 24, "it takes minutes on 24's devices")(
  "stays flat while a task whose depobj's handle was taken is pending",
  () => {
    const script = `
    const [to, from, shared] = [new Int32Array(1), Int32Array.of(1), omp.depobj('inout', {})];
    let open;
    void shared.handle;
    omp.task(() => new Promise((resolve) => (open = resolve)), { depend: [shared] });
    async function copy(rounds) {
      for (let round = 0; round < rounds; round++) {
        const depend = () => Array.from({ length: 8 }, () => omp.depobj('out', {}));
        await Promise.all(Array.from({ length: 100 }, () => omp.memcpyAsync(to, from, { depend: depend() })));
      }
    }
    await copy(100);
    const before = await memory();
    await copy(200);
    const after = await memory();
    open();
    return after.rss - before.rss;`;
    // libomp's record of one address takes over 200 bytes, and there are 160,000.
    expect(evaluate(SETUP + script, { flags })).toBeLessThan(16 << 20);
  },
);

it('stays flat over tasks, locks and failures that are over', () => {
  const script = `
    async function work(count) {
      for (let done = 0; done < count; done += 500) {
        for (let index = 0; index < 500; index++) {
          omp.task(() => { throw index; }, { depend: [omp.depobj('mutexinoutset', {})] });
        }
        await omp.taskwait().catch(() => {});
      }
    }
    await work(20_000);
    const before = await memory();
    await work(${SOAK_ROUNDS / 5});
    return (await memory()).heapUsed - before.heapUsed;`;
  // A task's record takes hundreds of bytes. The WeakMap of tokens may double its table once, by half a megabyte, whatever the count.
  expect(evaluate(SETUP + script, { flags })).toBeLessThan(2_000_000);
});
