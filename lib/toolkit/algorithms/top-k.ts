// topK. Cut the array into blocks, and order those by their best element: the best k elements then lie in the first k
// blocks. So one pass finds each block's best, and only those and the k blocks are sorted.
import type { Storage } from '../../core/elements';
import { checkSize } from '../../core/numbers';
import { checkOptions } from '../../core/options';
import { input, output } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { kernel, type TypeScriptKernel } from '../language';
import {
  checkCountable,
  checkFlag,
  numeric,
  type NumericArray,
  numericType,
  operand,
  type TypeOf,
  type Word,
  wordOf,
} from './arrays';
import { type AlgorithmOptions, bitsOf, type Call, type OnDevice, run, WHERE } from './call';
import { defineOnce } from './definitions';
import { enqueueGather, gatherKernels } from './gather-and-scatter';
import { type KeyOrder, orderOf, orderParameter, rankerOf } from './key-order';
import { enqueueSort, sortKernels } from './sort';

/** The options of `topK`. */
export interface TopKOptions extends AlgorithmOptions {
  /** Finds the least elements, and not the greatest. */
  readonly smallest?: boolean;
}

/** What `topK` finds, the best first. */
export interface TopK<T extends Scalar = Scalar> {
  /** The elements, as `read()` would give them. */
  readonly values: Storage<T>;
  /** Where they lie in the array. */
  readonly indices: Storage<'u32'>;
}

const WARP = 32;

/** Both kernels give ranks, of which the least is the best. */
function defineKernels(word: Word): TypeScriptKernel[] {
  const [type, rankOf] = [word as 'u32', rankerOf(word)];
  const worst = (word === 'u64' ? 2n ** 64n - 1n : 2 ** 32 - 1) as number;
  const bestOfBlocks = kernel(
    [input(type), orderParameter(word), 'u32', output(type), output('u32')],
    function bestOfBlocks(thread, values, order, blockLength, ranks, blocks) {
      // A warp reads one block.
      const block = Math.floor(thread.globalId.x / WARP);
      const end = Math.min((block + 1) * blockLength, values.length);
      let best = worst;
      for (let index = block * blockLength + thread.laneId; index < end; index += WARP) {
        const rank = rankOf(values[index], order);
        if (rank < best) best = rank;
      }
      for (let mask = 1; mask < WARP; mask *= 2) {
        const other = thread.shuffleXor(best, mask);
        if (other < best) best = other;
      }
      if (thread.laneId === 0 && block < ranks.length) [ranks[block], blocks[block]] = [best, block];
    },
    { uses: () => [WARP, worst, rankOf], groupSize: 8 * WARP, unchecked: true },
  );
  const listCandidates = kernel(
    [input(type), orderParameter(word), 'u32', input('u32'), output(type), output('u32')],
    function listCandidates(thread, values, order, blockLength, blocks, ranks, indices) {
      const position = thread.globalId.x;
      if (position >= ranks.length) return;
      const index = blocks[Math.floor(position / blockLength)] * blockLength + ((position % blockLength) >>> 0);
      // What lies past the end is the last in the list, and so stays behind every element.
      ranks[position] = index < values.length ? rankOf(values[index], order) : worst;
      indices[position] = index;
    },
    { uses: () => [worst, rankOf], unchecked: true },
  );
  return [bestOfBlocks, listCandidates];
}

/** The kernels that `topK` runs for this type. */
export function topKKernels(type: Scalar): TypeScriptKernel[] {
  const word = wordOf(numericType(type, 'the type'));
  const own = defineOnce(['topK', word], () => defineKernels(word));
  return [...own, ...sortKernels(word), ...sortKernels('u32'), ...gatherKernels(word)];
}

/** Enqueues the search for the indices of the best `k` values, where there are at least that many. */
function enqueueSearch(call: Call, values: OnDevice, k: number, order: KeyOrder): OnDevice {
  const [bestOfBlocks, listCandidates] = topKKernels(values.type as Scalar);
  const ranksAndNumbers = (length: number): OnDevice[] => [
    call.scratch(values.type, length),
    call.scratch('u32', length),
  ];
  // This makes the two lists equally long.
  const blockLength = WARP * Math.ceil(Math.sqrt(values.length / k) / WARP);
  const blocks = ranksAndNumbers(Math.ceil(values.length / blockLength));
  const { length: blockCount } = blocks[0];
  call.launch(bestOfBlocks, [values, order, blockLength, ...blocks], { threads: blockCount * WARP });
  enqueueSort(call, blocks);
  // Of equal elements the earlier is the better, so the candidates are listed in the array's order.
  const chosen = blocks[1].subarray(0, Math.min(k, blockCount));
  enqueueSort(call, [chosen], false, 32 - Math.clz32(blockCount));
  const candidates = ranksAndNumbers(Math.min(chosen.length * blockLength, values.length));
  call.launch(listCandidates, [values, order, blockLength, chosen, ...candidates], { threads: candidates[0].length });
  enqueueSort(call, candidates);
  return candidates[1].subarray(0, k);
}

/** Finds the `k` greatest elements, or all if there are fewer. They are the first that a descending `argsort` would give. */
export async function topK<Values extends NumericArray>(
  values: Values,
  k: number,
  options?: TopKOptions,
): Promise<TopK<Extract<TypeOf<Values>, Scalar>>> {
  const { smallest, ...where } = checkOptions(options, ['smallest', ...WHERE], 'topK');
  checkFlag(smallest, 'smallest');
  const from = numeric(operand(values, 'the array'));
  checkCountable(from);
  const count = Math.min(checkSize(k, 'k'), from.length);
  return run([from], where, (call) => {
    const [source, best] = [call.input(from), call.scratch(from.type, count)];
    const order = orderOf(from.type, !smallest);
    const indices = count > 0 ? enqueueSearch(call, bitsOf(source), count, order) : call.scratch('u32', 0);
    enqueueGather(call, best, source, indices);
    return { values: call.fetch(best), indices: call.fetch(indices) } as never;
  });
}
