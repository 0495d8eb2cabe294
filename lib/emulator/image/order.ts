// The later steps expect blocks in the order of a source: only a loop jumps back, and it has no other code in its midst.
// A GPU's back end lays them out for speed instead.
import * as ir from '../../toolkit/ir';

/** The blocks that can be reached, each before those that it leads to unless that is by a loop. */
function reversePostorder(blocks: readonly ir.Block[]): ir.Block[] {
  const positions = new Map(blocks.map(({ label }, index) => [label, index]));
  // Of two branches, the one that came first stays first.
  const visit = (index: number): { block: ir.Block; ahead: number[] } => ({
    block: blocks[index],
    ahead: ir
      .successorsOf(blocks[index])
      .map((label) => positions.get(label) as number)
      .sort((a, b) => a - b),
  });
  const [path, seen, finished] = [[visit(0)], new Set([0]), [] as ir.Block[]];
  while (path.length > 0) {
    const { block, ahead } = path[path.length - 1];
    const next = ahead.pop();
    if (next === undefined) {
      finished.push(block);
      path.pop();
    } else if (!seen.has(next)) {
      seen.add(next);
      path.push(visit(next));
    }
  }
  return finished.reverse();
}

/** Puts a function's blocks into such an order. LLVM must have removed those that cannot be reached. */
export function orderBlocks(definition: ir.Definition): void {
  const blocks = reversePostorder(definition.blocks);
  const positions = new Map(blocks.map(({ label }, index) => [label, index]));
  const predecessors = blocks.map((): number[] => []);
  blocks.forEach((block, index) => {
    for (const label of ir.successorsOf(block)) predecessors[positions.get(label) as number].push(index);
  });
  // A block's key is the heads of the loops that it lies in, from the outermost, and then its own position.
  const keys = blocks.map((): number[] => []);
  for (const [head, key] of keys.entries()) {
    const within = (index: number): number[] => predecessors[index].filter((each) => each > head);
    for (const member of ir.reachable(within(head), within)) keys[member].push(head);
    key.push(head);
  }
  const compare = (a: number[], b: number[]): number =>
    a.reduce((order, position, depth) => order || position - (b[depth] ?? -1), 0) || a.length - b.length;
  definition.blocks = keys.sort(compare).map((key) => blocks[key[key.length - 1]]);
}
