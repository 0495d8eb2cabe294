// The fourth step: makes a kernel's body a function that runs one thread from one site to the next. What it runs in one
// call is a stretch. Values that outlive a stretch are saved in the group's frames.
import * as ir from '../../toolkit/ir';
import { type Site, STATE_END } from './abi';
import { findDivergence, graphOf, type Node, whereLive } from './flow';
import { guardsIn, wireGuard } from './guards';
import { type Context, siteAt } from './lower';
import { FUNCTION_ATTRIBUTES } from './retarget';
import { cellAddress, type Frames } from './suspend';

/** The parameters that a body shares with the function that loops over its threads. */
export const POINTERS = 'ptr %-arguments, ptr %-group, ptr %-threads, ptr %-frames';
/** All of a body's parameters, of which the last two are for guards.ts. */
export const BODY_PARAMETERS = `${POINTERS}, i32 %-state, i64 %-index, i32 %-x, i32 %-y, i32 %-z, i1 %-idle, ptr %-bound`;

/** A value that threads keep while they are suspended. */
interface Saved {
  readonly slot: string;
  readonly type: string;
  /** Its type in memory: the vectoriser gives up on single bits. */
  readonly stored: string;
  readonly offset: number;
  readonly size: number;
  readonly live: Set<Node>;
  /** The parameter that brings it, if it is the same in all threads at a barrier. */
  readonly uniform: string | null;
}

/** A body that can be resumed at each of its sites. */
export interface Resumable {
  /** By state. */
  readonly sites: Site[];
  /** By state: the instructions that a thread may run before it comes to the next site. */
  readonly stretches: string[][];
  /** The states after which only the threads below some bound have work; see guards.ts. */
  readonly guarded: ReadonlySet<number>;
  readonly uniforms: Saved[];
}

const ENDS: Site[] = [
  { kind: 'start', place: '' },
  { kind: 'end', place: '' },
];

const isBarrier = ({ kind }: Site): boolean => kind.startsWith('barrier');

interface Analysis {
  /** The blocks that end in a suspension, in order. */
  readonly pauses: Map<Node, Site>;
  readonly saved: Saved[];
  readonly slots: Set<string>;
  readonly varying: Set<string>;
  /** Whether all threads come to each barrier together. */
  readonly inStep: boolean;
}

function analyze(body: ir.Definition, frames: Frames, context: Context): Analysis {
  const allocations = body.blocks[0].lines.filter((line) => ir.operationOf(line).startsWith('alloca '));
  const types = new Map(
    allocations.map((line) => [ir.resultOf(line) as string, ir.typeOf(ir.operationOf(line).slice('alloca '.length))]),
  );
  const slots = new Set(types.keys());
  const nodes = graphOf(body, slots);
  const pauses = new Map<Node, Site>();
  for (const node of nodes) {
    for (const site of node.block.lines.map((line) => siteAt(context, line))) if (site) pauses.set(node, site);
  }
  const { varying, partial } = findDivergence(nodes, slots);
  // Behind a divergent barrier, threads at one site may be in different rounds of a loop.
  const inStep = [...pauses].every(([node, site]) => !isBarrier(site) || !partial.has(node));
  const saved: Saved[] = [];
  for (const [slot, type] of types) {
    if (nodes[0].writes.has(slot)) continue;
    const live = whereLive(nodes, slot);
    if (![...pauses.keys()].some((node) => live.has(node.successors[0]))) continue;
    const { size, alignment } = context.layoutOf(type);
    const uniform = inStep && !varying.has(slot) ? context.freshName() : null;
    const offset = frames.addColumn(size, alignment);
    saved.push({ slot, type, stored: type === 'i1' ? 'i8' : type, offset, size, live, uniform });
  }
  return { pauses, saved, slots, varying, inStep };
}

function save({ slot, type, stored, offset, size }: Saved, context: Context): string[] {
  const [column, cell, value, wide] = Array.from({ length: 4 }, () => context.freshName());
  return [
    ...cellAddress(cell, column, offset, size, '%-index'),
    `${value} = load ${type}, ptr ${slot}`,
    ...(type === stored ? [] : [`${wide} = zext i1 ${value} to i8`]),
    `store ${stored} ${type === stored ? value : wide}, ptr ${cell}`,
  ];
}

/** Instructions that give `name` the value that the thread with this index has saved. */
export function fetchSaved(
  name: string,
  { type, stored, offset, size }: Saved,
  index: string,
  context: Context,
): string[] {
  const [column, cell, wide] = Array.from({ length: 3 }, () => context.freshName());
  return [
    ...cellAddress(cell, column, offset, size, index),
    `${type === stored ? name : wide} = load ${stored}, ptr ${cell}`,
    ...(type === stored ? [] : [`${name} = trunc i8 ${wide} to i1`]),
  ];
}

function restore(value: Saved, site: Site, context: Context): string[] {
  if (value.uniform !== null && isBarrier(site)) return [`store ${value.type} ${value.uniform}, ptr ${value.slot}`];
  const name = context.freshName();
  return [...fetchSaved(name, value, '%-index', context), `store ${value.type} ${name}, ptr ${value.slot}`];
}

function addResumptions(body: ir.Definition, frames: Frames, context: Context): Resumable {
  const { pauses, saved, slots, varying, inStep } = analyze(body, frames, context);
  const liveAfter = (pause: Node): Saved[] => saved.filter(({ live }) => live.has(pause.successors[0]));
  const changedBefore = (pause: Node): Saved[] => {
    const stretch = [...ir.reachable([pause], (each) => each.predecessors.filter((before) => !pauses.has(before)))];
    return liveAfter(pause).filter(({ slot }) => stretch.some(({ writes }) => writes.has(slot)));
  };
  const savesOwnValue = (pause: Node): boolean => changedBefore(pause).some(({ uniform }) => uniform === null);
  const guardsFrom = guardsIn(body, { pauses, savesOwnValue, slots, varying });
  const guards = [...pauses].map(([node, site]) =>
    inStep && isBarrier(site) ? [...guardsFrom(node.successors[0])] : [],
  );
  for (const [block, bound] of new Map(guards.flat())) wireGuard(block, bound, context);
  const guarded = new Set(guards.flatMap((found, index) => (found.length > 0 ? ENDS.length + index : [])));

  // Most of what is live at a site is of no concern to the stretch after it, and stays where it was saved.
  const changes = new Map([...pauses.keys()].map((pause) => [pause, changedBefore(pause)]));
  const neededAfter = (pause: Node): Saved[] => {
    const stretch = [...ir.reachable(pause.successors, (each) => (pauses.has(each) ? [] : each.successors))];
    const slots = new Set(
      stretch.flatMap((node) => [...node.reads, ...(changes.get(node) ?? []).map(({ slot }) => slot)]),
    );
    return liveAfter(pause).filter(({ slot }) => slots.has(slot));
  };

  const sites = [...ENDS];
  const cases: string[] = [];
  const starts = [ir.successorsOf(body.blocks[0]), []];
  for (const [node, site] of pauses) {
    const state = sites.push(site) - 1;
    const [next] = node.successors;
    const kept = node.block.lines.slice(0, -1).filter((line) => !siteAt(context, line));
    node.block.lines = [...kept, ...changedBefore(node).flatMap((value) => save(value, context)), `ret i32 ${state}`];
    next.block.lines.unshift(...neededAfter(node).flatMap((value) => restore(value, site, context)));
    starts.push([next.block.label]);
    cases.push(`i32 ${state}, label ${next.block.label}`);
  }
  const [entry] = body.blocks;
  entry.lines.splice(-1, 1, `switch i32 %-state, label ${ir.successorsOf(entry)[0]} [ ${cases.join(' ')} ]`);
  const blocks = new Map(body.blocks.map((block) => [block.label, block]));
  const blockAt = (label: string): ir.Block => blocks.get(label) as ir.Block;
  const stretchFrom = (start: string[]): string[] =>
    [...ir.reachable(start, (label) => ir.successorsOf(blockAt(label)))].flatMap((label) => blockAt(label).lines);
  return {
    sites,
    guarded,
    stretches: starts.map(stretchFrom),
    uniforms: saved.filter(({ uniform }) => uniform !== null),
  };
}

/** Makes the body start from the site in `%-state`, and return the next. `frames` is null if it never waits. */
export function makeResumable(body: ir.Definition, frames: Frames | null, context: Context): Resumable {
  const resumable = frames
    ? addResumptions(body, frames, context)
    : { sites: ENDS, guarded: new Set<number>(), stretches: [ir.linesOf(body), []], uniforms: [] };
  for (const { lines } of body.blocks) {
    if (lines[lines.length - 1].startsWith('ret void')) lines[lines.length - 1] = `ret i32 ${STATE_END}`;
  }
  const parameters = [BODY_PARAMETERS, ...resumable.uniforms.map(({ type, uniform }) => `${type} ${uniform}`)];
  body.head = `define internal i32 ${body.name}(${parameters.join(', ')}) alwaysinline ${FUNCTION_ATTRIBUTES}`;
  return resumable;
}
