// A set of ranges that may overlap. It is a treap ordered by start and end, whose nodes know how far their subtree
// reaches and when it began to matter.

/** Memory has numbers for addresses. A depobj may name any 64 bits, and so has a bigint. */
export type Address = number | bigint;

/** From `start` up to `end`. */
export interface Interval {
  readonly start: Address;
  readonly end: Address;
}

/** A range that concerns no search for an earlier time than `since`. */
export interface TimedInterval extends Interval {
  readonly since: number;
}

interface Node<Item> {
  readonly item: Item;
  readonly priority: number;
  left: Tree<Item>;
  right: Tree<Item>;
  /** The greatest end in this subtree, and the least `since`. */
  reach: Address;
  since: number;
}

type Tree<Item> = Node<Item> | null;

function precedes(first: Interval, second: Interval): boolean {
  return first.start < second.start || (first.start === second.start && first.end < second.end);
}

function withChildren<Item extends TimedInterval>(node: Node<Item>, left: Tree<Item>, right: Tree<Item>): Node<Item> {
  node.left = left;
  node.right = right;
  node.since = Math.min(node.item.since, left?.since ?? Infinity, right?.since ?? Infinity);
  node.reach = node.item.end;
  if (left !== null && left.reach > node.reach) node.reach = left.reach;
  if (right !== null && right.reach > node.reach) node.reach = right.reach;
  return node;
}

function insert<Item extends TimedInterval>(tree: Tree<Item>, node: Node<Item>): Node<Item> {
  if (tree === null) return node;
  if (precedes(node.item, tree.item)) {
    const left = insert(tree.left, node);
    if (left.priority <= tree.priority) return withChildren(tree, left, tree.right);
    return withChildren(left, left.left, withChildren(tree, left.right, tree.right));
  }
  const right = insert(tree.right, node);
  if (right.priority <= tree.priority) return withChildren(tree, tree.left, right);
  return withChildren(right, withChildren(tree, tree.left, right.left), right.right);
}

/** Every item of `left` precedes every item of `right`. */
function join<Item extends TimedInterval>(left: Tree<Item>, right: Tree<Item>): Tree<Item> {
  if (left === null || right === null) return left ?? right;
  if (left.priority > right.priority) return withChildren(left, left.left, join(left.right, right));
  return withChildren(right, join(left, right.left), right.right);
}

function remove<Item extends TimedInterval>(tree: Tree<Item>, item: Item): Tree<Item> {
  if (tree === null) return null;
  if (tree.item === item) return join(tree.left, tree.right);
  if (precedes(item, tree.item)) return withChildren(tree, remove(tree.left, item), tree.right);
  return withChildren(tree, tree.left, remove(tree.right, item));
}

function collect<Item extends TimedInterval>(tree: Tree<Item>, range: Interval, time: number, found: Item[]): void {
  if (tree === null || tree.reach <= range.start || tree.since > time) return;
  collect(tree.left, range, time, found);
  if (tree.item.start >= range.end) return;
  if (tree.item.end > range.start && tree.item.since <= time) found.push(tree.item);
  collect(tree.right, range, time, found);
}

/** Ranges, of which no two are equal and none is empty. Each call takes logarithmic time, beside what it returns. */
export class IntervalTree<Item extends TimedInterval> {
  size = 0;
  private root: Tree<Item> = null;

  add(item: Item): void {
    this.root = insert(this.root, {
      item,
      priority: Math.random(),
      left: null,
      right: null,
      reach: item.end,
      since: item.since,
    });
    this.size++;
  }

  /** Deletes an item that was added. */
  delete(item: Item): void {
    this.root = remove(this.root, item);
    this.size--;
  }

  /** Call when an item's `since` has become less. */
  refresh(item: Item): void {
    for (let node = this.root; node !== null; node = precedes(item, node.item) ? node.left : node.right) {
      node.since = Math.min(node.since, item.since);
      if (node.item === item) return;
    }
  }

  /** The item with just these bounds. */
  find(range: Interval): Item | undefined {
    let node = this.root;
    while (node !== null && (node.item.start !== range.start || node.item.end !== range.end)) {
      node = precedes(range, node.item) ? node.left : node.right;
    }
    return node?.item;
  }

  /** The items that share an address with a range, and that matter at this time. */
  overlapping(range: Interval, time = Infinity): Item[] {
    const found: Item[] = [];
    collect(this.root, range, time, found);
    return found;
  }
}
