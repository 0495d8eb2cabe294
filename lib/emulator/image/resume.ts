// The last step: makes a kernel's body a function that runs one thread from one site to the next, and puts a loop over
// threads around it for each site. LLVM then inlines each stretch into its loop, and vectorises it across threads.
import * as ir from '../../ir';
import { type Code, type Site, STATE_END, STATE_MIXED, THREADS } from './abi';
import { UPDATED } from './atomics';
import { isPureMath } from './externals';
import { findDivergence, graphOf, type Node, whereLive } from './flow';
import { type Context, siteAt } from './lower';
import { FUNCTION_ATTRIBUTES } from './retarget';
import { cellAddress, type Frames } from './suspend';

const POINTERS = 'ptr %-arguments, ptr %-group, ptr %-threads, ptr %-frames';
export const BODY_PARAMETERS = `${POINTERS}, i32 %-state, i64 %-index, i32 %-x, i32 %-y, i32 %-z`;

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
  readonly uniforms: Saved[];
}

const ENDS: Site[] = [
  { kind: 'start', place: '' },
  { kind: 'end', place: '' },
];

const isBarrier = ({ kind }: Site): boolean => kind.startsWith('barrier');

function findSaved(body: ir.Definition, frames: Frames, context: Context): { pauses: Map<Node, Site>; saved: Saved[] } {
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
  return { pauses, saved };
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

function fetch(name: string, { type, stored, offset, size }: Saved, index: string, context: Context): string[] {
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
  return [...fetch(name, value, '%-index', context), `store ${value.type} ${name}, ptr ${value.slot}`];
}

function addResumptions(body: ir.Definition, frames: Frames, context: Context): Resumable {
  const { pauses, saved } = findSaved(body, frames, context);
  const sites = [...ENDS];
  const cases: string[] = [];
  const starts = [ir.successorsOf(body.blocks[0]), []];
  for (const [node, site] of pauses) {
    const state = sites.push(site) - 1;
    const [next] = node.successors;
    const live = saved.filter((value) => value.live.has(next));
    const stretch = [...ir.reachable([node], (each) => each.predecessors.filter((before) => !pauses.has(before)))];
    const changed = live.filter(({ slot }) => stretch.some(({ writes }) => writes.has(slot)));
    const kept = node.block.lines.slice(0, -1).filter((line) => !siteAt(context, line));
    node.block.lines = [...kept, ...changed.flatMap((value) => save(value, context)), `ret i32 ${state}`];
    next.block.lines.unshift(...live.flatMap((value) => restore(value, site, context)));
    starts.push([next.block.label]);
    cases.push(`i32 ${state}, label ${next.block.label}`);
  }
  const [entry] = body.blocks;
  entry.lines.splice(-1, 1, `switch i32 %-state, label ${ir.successorsOf(entry)[0]} [ ${cases.join(' ')} ]`);
  const blocks = new Map(body.blocks.map((block) => [block.label, block]));
  const blockAt = (label: string): ir.Block => blocks.get(label) as ir.Block;
  const stretchFrom = (start: string[]): string[] =>
    [...ir.reachable(start, (label) => ir.successorsOf(blockAt(label)))].flatMap((label) => blockAt(label).lines);
  return { sites, stretches: starts.map(stretchFrom), uniforms: saved.filter(({ uniform }) => uniform !== null) };
}

/** Makes the body start from the site in `%-state`, and return the next. `frames` is null if it never waits. */
export function makeResumable(body: ir.Definition, frames: Frames | null, context: Context): Resumable {
  const resumable = frames
    ? addResumptions(body, frames, context)
    : { sites: ENDS, stretches: [ir.linesOf(body), []], uniforms: [] };
  for (const { lines } of body.blocks) {
    if (lines[lines.length - 1].startsWith('ret void')) lines[lines.length - 1] = `ret i32 ${STATE_END}`;
  }
  const parameters = [BODY_PARAMETERS, ...resumable.uniforms.map(({ type, uniform }) => `${type} ${uniform}`)];
  body.head = `define internal i32 ${body.name}(${parameters.join(', ')}) alwaysinline ${FUNCTION_ATTRIBUTES}`;
  return resumable;
}

export interface LoopOptions {
  readonly argumentBytes: number;
  readonly groupBytes: number;
  /** False if the threads would share variables on the loop's stack. */
  readonly isParallel: boolean;
  /** Defines a metadata node from its own name, and returns that. */
  addMetadata(make: (name: string) => string): string;
}

/** Whether an instruction does more than compute, load and store. Then it is neither vectorised nor run twice. */
function isEffect(line: string): boolean {
  const operation = ir.operationOf(line);
  if (/^(cmpxchg|atomicrmw|fence|(load|store) (atomic|volatile)) /.test(operation)) return true;
  if (!/^(\w*tail )?call /.test(operation)) return false;
  const callee = ir.parseCall(line)?.callee ?? '';
  return !callee.startsWith('@llvm.') && !isPureMath(callee);
}

/** The fences keep each thread's accesses on its own side of the note, for the sake of a fault's report. */
const NOTE_CURRENT = (thread: string): string[] => [
  'fence syncscope("singlethread") seq_cst',
  `store volatile i32 ${thread}, ptr %-current`,
  'fence syncscope("singlethread") seq_cst',
];

const NO_UNROLLING = '!{!"llvm.loop.unroll.disable"}';

/** A loop over rows around a loop over a row's threads. A call for each row would cost as much as a short row does. */
function loopFor(
  state: number,
  body: string,
  { sites, stretches, uniforms }: Resumable,
  options: LoopOptions,
): ir.Block[] {
  const own = (name: string): string => `%-${name}.${state}`;
  const [row, step, index, x, y, next, any, all] = ['row', 'step', 'index', 'x', 'y', 'next', 'any', 'all'].map(own);
  const waits = sites.length > ENDS.length;
  // Between two sites a GPU orders no thread's accesses with another's, so the loop carries no dependence,
  // unless atomics have become plain updates.
  const isParallel = options.isParallel && !stretches[state].some((line) => line.startsWith(UPDATED));
  const accesses = options.addMetadata(() => 'distinct !{}');
  const hints = [
    NO_UNROLLING,
    ...(isParallel ? [`!{!"llvm.loop.parallel_accesses", ${accesses}}`] : []),
    ...(waits ? ['!{!"llvm.loop.interleave.count", i32 1}'] : []),
  ];
  const loopWith = (list: string[]): string =>
    options.addMetadata((name) => `distinct !{${[name, ...list].join(', ')}}`);
  const operands = [
    `${POINTERS}, i32 ${state}, i64 ${index}, i32 ${x}, i32 ${y}, i32 %-z`,
    ...uniforms.map(({ type, uniform }) => `${type} ${uniform}`),
  ];
  const begin = [
    `${row} = phi i32 [ 0, %-entry ], [ ${row}.after, ${own('done')} ]`,
    `${any}.before = phi i32 [ 0, %-entry ], [ ${any}.after, ${own('done')} ]`,
    `${all}.before = phi i32 [ -1, %-entry ], [ ${all}.after, ${own('done')} ]`,
    `${y} = add nuw nsw i32 %-y, ${row}`,
    `${own('passed')} = mul nuw nsw i32 ${row}, %-count`,
    `${own('first')} = add nuw nsw i32 %-first, ${own('passed')}`,
    `br label ${own('loop')}`,
  ];
  const lines = [
    `${step} = phi i32 [ 0, ${own('begin')} ], [ ${step}.after, ${own('loop')} ]`,
    `${any} = phi i32 [ ${any}.before, ${own('begin')} ], [ ${any}.after, ${own('loop')} ]`,
    `${all} = phi i32 [ ${all}.before, ${own('begin')} ], [ ${all}.after, ${own('loop')} ]`,
    `${x} = add nuw nsw i32 %-first.x, ${step}`,
    `${index}.narrow = add nuw nsw i32 ${own('first')}, ${step}`,
    `${index} = zext nneg i32 ${index}.narrow to i64`,
    ...(stretches[state].some(isEffect) ? NOTE_CURRENT(`${index}.narrow`) : []),
    `${next} = call i32 ${body}(${operands.join(', ')}), !llvm.access.group ${accesses}`,
    `${next}.cell = getelementptr inbounds i32, ptr %-states, i64 ${index}`,
    ...(waits ? [`store i32 ${next}, ptr ${next}.cell, !llvm.access.group ${accesses}`] : []),
    `${any}.after = or i32 ${any}, ${next}`,
    `${all}.after = and i32 ${all}, ${next}`,
    `${step}.after = add nuw nsw i32 ${step}, 1`,
    `${own('more')} = icmp ult i32 ${step}.after, %-count`,
    `br i1 ${own('more')}, label ${own('loop')}, label ${own('done')}, !llvm.loop ${loopWith(hints)}`,
  ];
  const done = [
    `${row}.after = add nuw nsw i32 ${row}, 1`,
    `${own('more.rows')} = icmp ult i32 ${row}.after, %-rows`,
    `br i1 ${own('more.rows')}, label ${own('begin')}, label ${own('end')}, !llvm.loop ${loopWith([NO_UNROLLING])}`,
  ];
  const end = [
    `${own('same')} = icmp eq i32 ${any}.after, ${all}.after`,
    `${own('common')} = select i1 ${own('same')}, i32 ${any}.after, i32 ${STATE_MIXED}`,
    `ret i32 ${waits ? own('common') : STATE_END}`,
  ];
  return [
    { label: own('begin'), lines: begin },
    { label: own('loop'), lines },
    { label: own('done'), lines: done },
    { label: own('end'), lines: end },
  ];
}

/** The `RunThreads` for a body. */
export function runFunction(
  body: string,
  resumable: Resumable,
  options: LoopOptions,
  context: Context,
): { definition: ir.Definition; code: Code } {
  const name = `${body}.run`;
  const states = [...resumable.sites.keys()].filter((state) => state !== STATE_END);
  const readOnly = (bytes: number): string => `ptr noalias readonly align 8 dereferenceable(${Math.max(bytes, 1)})`;
  const small = 'i32 range(i32 0, 1025)';
  const parameters = [
    `${readOnly(options.argumentBytes)} %-arguments, ${readOnly(options.groupBytes)} %-group`,
    'ptr %-threads, ptr %-frames, i32 %-state',
    `${small} %-first, ${small} %-count, ${small} %-rows, ${small} %-first.x, ${small} %-y, ${small} %-z`,
  ];
  const entry = [
    `%-states = getelementptr inbounds i8, ptr %-threads, i64 ${THREADS.state}`,
    `%-current = getelementptr inbounds i8, ptr %-threads, i64 ${THREADS.current}`,
    '%-first.wide = zext i32 %-first to i64',
    ...resumable.uniforms.flatMap((value) => fetch(value.uniform as string, value, '%-first.wide', context)),
    `switch i32 %-state, label %-begin.0 [ ${states
      .slice(1)
      .map((state) => `i32 ${state}, label %-begin.${state}`)
      .join(' ')} ]`,
  ];
  const definition = {
    name,
    head: `define internal i32 ${name}(${parameters.join(', ')}) ${FUNCTION_ATTRIBUTES}`,
    blocks: [
      { label: '%-entry', lines: entry },
      ...states.flatMap((state) => loopFor(state, body, resumable, options)),
    ],
  };
  return { definition, code: { run: name, hasEffects: resumable.stretches.map((lines) => lines.some(isEffect)) } };
}
