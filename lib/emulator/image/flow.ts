// Analyses of a body after reg2mem, where every value that leaves its block goes through a slot on the stack.
import * as ir from '../../toolkit/ir';

/** A block in the graph of a body, with the slots that it uses. */
export interface Node {
  readonly block: ir.Block;
  readonly successors: Node[];
  readonly predecessors: Node[];
  /** Slots that it reads before it writes them. */
  readonly reads: Set<string>;
  readonly writes: Set<string>;
}

const LAST_POINTER = new RegExp(`, ptr (%${ir.NAME})(, align \\d+)?$`);

function slotAccess(line: string, slots: ReadonlySet<string>): { slot: string; isWrite: boolean } | null {
  const slot = LAST_POINTER.exec(line)?.[1];
  return slot !== undefined && slots.has(slot) ? { slot, isWrite: line.startsWith('store ') } : null;
}

/** The graph of a body's blocks, in their order. */
export function graphOf(body: ir.Definition, slots: ReadonlySet<string>): Node[] {
  const empty = (block: ir.Block): Node => ({
    block,
    successors: [],
    predecessors: [],
    reads: new Set(),
    writes: new Set(),
  });
  const nodes = new Map(body.blocks.map((block) => [block.label, empty(block)]));
  for (const node of nodes.values()) {
    for (const label of ir.successorsOf(node.block)) {
      const successor = nodes.get(label) as Node;
      node.successors.push(successor);
      successor.predecessors.push(node);
    }
    for (const access of node.block.lines.map((line) => slotAccess(line, slots))) {
      if (access?.isWrite) node.writes.add(access.slot);
      else if (access && !node.writes.has(access.slot)) node.reads.add(access.slot);
    }
  }
  return [...nodes.values()];
}

/** The blocks at whose start the slot holds a value that may yet be read. */
export function whereLive(nodes: readonly Node[], slot: string): Set<Node> {
  const readers = nodes.filter((node) => node.reads.has(slot));
  return ir.reachable(readers, (node) => node.predecessors.filter((each) => !each.writes.has(slot)));
}

/** For each block, those that every path from it to a return passes, as a set of bits. Traps lead nowhere. */
function postDominators(nodes: readonly Node[]): Map<Node, bigint> {
  const sets = new Map(nodes.map((node) => [node, -1n]));
  for (let changed = true; changed;) {
    changed = false;
    for (let index = nodes.length - 1; index >= 0; index--) {
      const node = nodes[index];
      const returns = node.block.lines[node.block.lines.length - 1].startsWith('ret ');
      const common = node.successors.reduce((all, each) => all & (sets.get(each) as bigint), returns ? 0n : -1n);
      const set = common | (1n << BigInt(index));
      changed ||= set !== sets.get(node);
      sets.set(node, set);
    }
  }
  return sets;
}

/** Which slots may differ between a group's threads, and which blocks only some of them may run. */
export function findDivergence(
  nodes: readonly Node[],
  slots: ReadonlySet<string>,
): { varying: Set<string>; partial: Set<Node> } {
  const varying = new Set(['%-index', '%-x', '%-y', '%-z']);
  const partial = new Set<Node>();
  const branches = new Set<Node>();
  const dominators = postDominators(nodes);
  const bits = new Map(nodes.map((node, index) => [node, 1n << BigInt(index)]));
  const diverge = (branch: Node): void => {
    const joins = dominators.get(branch) as bigint;
    // In an endless loop every block counts as a post-dominator, and none is a place to meet.
    const isApart = (node: Node): boolean =>
      node === branch || joins < 0n || (joins & (bits.get(node) as bigint)) === 0n;
    const region = ir.reachable(branch.successors.filter(isApart), (node) => node.successors.filter(isApart));
    for (const node of region) partial.add(node);
    branches.add(branch);
  };
  const facts = nodes.flatMap((node, index) =>
    node.block.lines.map((line) => {
      const [operation, access] = [ir.operationOf(line), slotAccess(line, slots)];
      const isOpaque =
        index > 0 && !access && /^(load|cmpxchg|atomicrmw|va_arg|(\w*tail )?call(?![^@]*@llvm\.)) /.test(operation);
      const result = access?.isWrite ? access.slot : ir.resultOf(line);
      const isBranch = /^(br i1|switch) /.test(line);
      return { node, result, isOpaque, isBranch, isWrite: access?.isWrite, operands: ir.namesIn(operation, '%') };
    }),
  );
  for (let known = -1; known !== varying.size + branches.size;) {
    known = varying.size + branches.size;
    for (const { node, result, isOpaque, isBranch, isWrite, operands } of facts) {
      if (!isOpaque && !(isWrite && partial.has(node)) && !operands.some((name) => varying.has(name))) continue;
      if (result !== undefined) varying.add(result);
      if (isBranch && !branches.has(node)) diverge(node);
    }
  }
  return { varying, partial };
}
