// The last step: puts a loop over threads around a resumable body, for each site. LLVM then inlines each stretch into
// its loop, and vectorises it across threads.
import * as ir from '../../toolkit/ir';
import { type Code, STATE_END, STATE_MIXED, THREADS } from './abi';
import { UPDATED } from './atomics';
import { isPureMath } from './externals';
import type { Context } from './lower';
import { fetchSaved, POINTERS, type Resumable } from './resume';
import { FUNCTION_ATTRIBUTES } from './retarget';
import { SPARE_CELL } from './suspend';

/** What the loops need to know besides the body. */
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

/** A guarded stretch's working threads are rounded up to a multiple of this, so that they fill whole vectors. */
const WIDEST_VECTOR = 16;

/**
 * A loop over rows around a loop over a row's threads. A call for each row would cost as much as a short row does.
 * `any` and `all` gather the bits of the states that threads reach, which tells whether those are all the same.
 */
function loopFor(state: number, body: string, resumable: Resumable, options: LoopOptions): ir.Block[] {
  const own = (name: string): string => `%-${name}.${state}`;
  const [stretch, waits, isGuarded] = [
    resumable.stretches[state],
    resumable.sites.length > 2,
    resumable.guarded.has(state),
  ];
  // Between two sites a GPU orders no thread's accesses with another's, so the loop carries no dependence, unless
  // atomics have become plain updates.
  const isParallel = options.isParallel && !stretch.some((line) => line.startsWith(UPDATED));
  const accesses = options.addMetadata(() => 'distinct !{}');
  const hints = [
    NO_UNROLLING,
    ...(isParallel ? [`!{!"llvm.loop.parallel_accesses", ${accesses}}`] : []),
    ...(waits ? ['!{!"llvm.loop.interleave.count", i32 1}'] : []),
  ];
  const loopWith = (list: string[]): string =>
    options.addMetadata((name) => `distinct !{${[name, ...list].join(', ')}}`);
  const uniforms = resumable.uniforms.map(({ type, uniform }) => `, ${type} ${uniform}`).join('');
  const callBody = (index: string, x: string, y: string, isIdle: boolean, bound = '%-unused'): string =>
    `call i32 ${body}(${POINTERS}, i32 ${state}, i64 ${index}, i32 ${x}, i32 ${y}, i32 %-z, i1 ${isIdle}, ptr ${bound}${uniforms})`;

  /** Runs the row's threads from `first` up to `end`. It is entered from the block `from`, whose bits it adds to. */
  const threadLoop = (name: string, from: string, first: string, end: string, exit: string): ir.Block => {
    const [step, index, x, next, any, all] = ['step', 'index', 'x', 'next', 'any', 'all'].map((part) =>
      own(`${name}.${part}`),
    );
    const phi = (value: string, initial: string): string =>
      `${value}.before = phi i32 [ ${initial}, ${own(from)} ], [ ${value}, ${own(name)} ]`;
    const lines = [
      ...[phi(step, first), phi(any, own(`${from}.any`)), phi(all, own(`${from}.all`))],
      `${x} = add nuw nsw i32 %-first.x, ${step}.before`,
      `${index}.narrow = add nuw nsw i32 ${own('first')}, ${step}.before`,
      `${index} = zext nneg i32 ${index}.narrow to i64`,
      ...(stretch.some(isEffect) ? NOTE_CURRENT(`${index}.narrow`) : []),
      `${next} = ${callBody(index, x, own('y'), name === 'idle')}, !llvm.access.group ${accesses}`,
      `${next}.cell = getelementptr inbounds i32, ptr %-states, i64 ${index}`,
      ...(waits ? [`store i32 ${next}, ptr ${next}.cell, !llvm.access.group ${accesses}`] : []),
      `${any} = or i32 ${any}.before, ${next}`,
      `${all} = and i32 ${all}.before, ${next}`,
      `${step} = add nuw nsw i32 ${step}.before, 1`,
      `${step}.more = icmp ult i32 ${step}, ${end}`,
      `br i1 ${step}.more, label ${own(name)}, label ${own(exit)}, !llvm.loop ${loopWith(hints)}`,
    ];
    return { label: own(name), lines };
  };

  // Running the stretch for an idle thread finds the largest bound of the guards on its way. It saves the values of the
  // next round, which no real thread may get yet.
  const probe = [
    'store i32 0, ptr %-largest',
    `${own('probe')} = ${callBody(String(SPARE_CELL), '%-first.x', '%-y', true, '%-largest')}`,
    `${own('bound')} = load i32, ptr %-largest`,
    `${own('below')} = call i32 @llvm.usub.sat.i32(i32 ${own('bound')}, i32 %-first.x)`,
    `${own('last')} = call i32 @llvm.usub.sat.i32(i32 ${own('below')}, i32 1)`,
    `${own('whole')} = or i32 ${own('last')}, ${WIDEST_VECTOR - 1}`,
    `${own('vectors')} = call i32 @llvm.uadd.sat.i32(i32 ${own('whole')}, i32 1)`,
    `${own('working')} = call i32 @llvm.umin.i32(i32 ${own('vectors')}, i32 %-count)`,
  ];
  const row = [
    `${own('number')} = phi i32 [ 0, ${own('begin')} ], [ ${own('number.after')}, ${own('done')} ]`,
    `${own('row.any')} = phi i32 [ 0, ${own('begin')} ], [ ${own('done.any')}, ${own('done')} ]`,
    `${own('row.all')} = phi i32 [ -1, ${own('begin')} ], [ ${own('done.all')}, ${own('done')} ]`,
    `${own('y')} = add nuw nsw i32 %-y, ${own('number')}`,
    `${own('passed')} = mul nuw nsw i32 ${own('number')}, %-count`,
    `${own('first')} = add nuw nsw i32 %-first, ${own('passed')}`,
    `br label ${own('work')}`,
  ];
  const gather = (name: string, sources: string[]): string[] =>
    ['any', 'all'].map(
      (bits) =>
        `${own(`${name}.${bits}`)} = phi i32 ${sources.map((from) => `[ ${own(`${from}.${bits}`)}, ${own(from)} ]`).join(', ')}`,
    );
  const rest = [
    ...gather('rest', ['work']),
    `${own('some.idle')} = icmp ult i32 ${own('working')}, %-count`,
    `br i1 ${own('some.idle')}, label ${own('idle')}, label ${own('done')}`,
  ];
  const done = [
    ...gather('done', isGuarded ? ['rest', 'idle'] : ['work']),
    `${own('number.after')} = add nuw nsw i32 ${own('number')}, 1`,
    `${own('more.rows')} = icmp ult i32 ${own('number.after')}, %-rows`,
    `br i1 ${own('more.rows')}, label ${own('row')}, label ${own('end')}, !llvm.loop ${loopWith([NO_UNROLLING])}`,
  ];
  const end = [
    `${own('same')} = icmp eq i32 ${own('done.any')}, ${own('done.all')}`,
    `${own('common')} = select i1 ${own('same')}, i32 ${own('done.any')}, i32 ${STATE_MIXED}`,
    `ret i32 ${waits ? own('common') : STATE_END}`,
  ];
  const threads = isGuarded
    ? [
        threadLoop('work', 'row', '0', own('working'), 'rest'),
        { label: own('rest'), lines: rest },
        threadLoop('idle', 'rest', own('working'), '%-count', 'done'),
      ]
    : [threadLoop('work', 'row', '0', '%-count', 'done')];
  return [
    { label: own('begin'), lines: [...(isGuarded ? probe : []), `br label ${own('row')}`] },
    { label: own('row'), lines: row },
    ...threads,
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
    '%-largest = alloca i32',
    '%-unused = alloca i32',
    `%-states = getelementptr inbounds i8, ptr %-threads, i64 ${THREADS.state}`,
    `%-current = getelementptr inbounds i8, ptr %-threads, i64 ${THREADS.current}`,
    '%-first.wide = zext i32 %-first to i64',
    ...resumable.uniforms.flatMap((value) => fetchSaved(value.uniform as string, value, '%-first.wide', context)),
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
