// Keeps a kernel's checks from slowing its threads down. A loop over threads with a call in it is never vectorised, so a
// thread that fails is suspended first, and reports when it is resumed. And most checks can be made for a whole group at
// once, from the bounds of its indices. A group that passes them runs a body without those checks. Without
// that, a checked stencil takes over twice as long as its twin in C, and a tiled product eight times.
import * as ir from '../../toolkit/ir';
import { localAt } from './accesses';
import { type Context, siteAt, suspension } from './lower';
import { BRANCH, type Range, Ranges } from './ranges';
import { FUNCTION_ATTRIBUTES } from './retarget';
import { cutAtSuspensions, type Frames } from './suspend';

const REPORTERS = ['@__offload_fail_check', '@emulator.__assertfail'];
/** A second body doubles the time that compiling takes, which for a longer one is too much. */
const MOST_LINES = 2000;

function isFailure({ lines }: ir.Block): boolean {
  return (
    lines.at(-1)?.startsWith('unreachable') === true &&
    REPORTERS.includes(ir.parseCall(lines.at(-2) ?? '')?.callee ?? '')
  );
}

/** Sends each failing block to `meeting`, and from `resumed`, which follows that, on to its own call. */
function reroute(body: ir.Definition, meeting: ir.Block, resumed: ir.Block, context: Context): void {
  const failing = body.blocks.filter(isFailure);
  // The entry block runs again at each resumption. Other operands are saved, in one place for each position and type.
  const computedLater = new Set(body.blocks.slice(1).flatMap(({ lines }) => lines.map(ir.resultOf)));
  const carriers = new Map<string, { name: string; type: string; values: Map<ir.Block, string> }>();
  const reports = failing.map((block): ir.Block => {
    const { callee, operands } = ir.parseCall(block.lines.splice(-2, 2, `br label ${meeting.label}`)[0]) as ir.Call;
    const carried = operands.map((operand, position) => {
      const [type, value] = [ir.typeOf(operand), ir.valueOf(operand)];
      if (!computedLater.has(value)) return operand;
      const key = `${position} ${type}`;
      const carrier = carriers.get(key) ?? { name: context.freshName(), type, values: new Map<ir.Block, string>() };
      carriers.set(key, carrier);
      carrier.values.set(block, value);
      return `${type} ${carrier.name}`;
    });
    return { label: context.freshName(), lines: [`call void ${callee}(${carried.join(', ')})`, 'unreachable'] };
  });
  const numbers = new Map(failing.map((block, number) => [block, String(number)]));
  const which = { name: context.freshName(), type: 'i32', values: numbers };
  for (const { name, type, values } of [which, ...carriers.values()]) {
    const incoming = failing.map((block) => `[ ${values.get(block) ?? 'undef'}, ${block.label} ]`);
    meeting.lines.unshift(`${name} = phi ${type} ${incoming.join(', ')}`);
  }
  const cases = reports.map(({ label }, number) => `i32 ${number}, label ${label}`);
  resumed.lines = [`switch i32 ${which.name}, label ${reports[0].label} [ ${cases.slice(1).join(' ')} ]`];
  body.blocks = [...body.blocks, ...reports];
}

/** `cutAtSuspensions`, with one more suspension for all of the body's failures. */
export function cutWithFailures(body: ir.Definition, arrays: Frames, context: Context): boolean {
  const lines = ir.linesOf(body);
  // A first suspension would move local arrays off the stack, and threads that share a stack are not vectorised anyway.
  const needsStack =
    lines.some((line) => localAt(line, context.layoutOf)) && !lines.some((line) => siteAt(context, line));
  if (context.check || needsStack || !body.blocks.some(isFailure)) return cutAtSuspensions(body, arrays, context);
  body.blocks.push({ label: context.freshName(), lines: [suspension(context, 'yield', ''), 'unreachable'] });
  cutAtSuspensions(body, arrays, context);
  const [meeting, resumed] = body.blocks.slice(-2);
  reroute(body, meeting, resumed, context);
  return true;
}

/** A body without the checks that a whole group can be shown to pass, and the function that tells whether it does. */
export interface Unchecked {
  readonly body: ir.Definition;
  readonly proof: ir.Definition;
}

/** A branch to a failing block. `safe` is the label that it takes otherwise, when its condition is `outcome`. */
interface Check {
  readonly block: ir.Block;
  readonly safe: string;
  readonly outcome: string;
  readonly condition: Range;
}

function checkIn(block: ir.Block, failure: string, ranges: Ranges): Check | undefined {
  const [, value, ifTrue, ifFalse] = BRANCH.exec(block.lines.at(-1) as string) ?? [];
  const condition = ifTrue === ifFalse ? undefined : ranges.of(value, 1);
  if (!condition?.within.every((loop) => loop.has(block.label))) return undefined;
  return {
    block,
    condition,
    ...(ifTrue === failure ? { safe: ifFalse, outcome: '0.0' } : { safe: ifTrue, outcome: '1.0' }),
  };
}

/** Undefined if no check of the body can be made for a whole group. */
export function withoutProvableChecks(body: ir.Definition, context: Context): Unchecked | undefined {
  // Both bodies must number their sites alike, so a block that has one stays.
  const failing = body.blocks.filter((block) => isFailure(block) && !block.lines.some((line) => siteAt(context, line)));
  if (context.check || failing.length === 0 || ir.linesOf(body).length > MOST_LINES) return undefined;
  const ranges = new Ranges(body, context);
  const successors = new Map(body.blocks.map((block) => [block, ir.successorsOf(block)]));
  const proved = new Map<ir.Block, Check[]>();
  for (const failure of failing) {
    const before = body.blocks.filter((block) => successors.get(block)?.includes(failure.label));
    const checks = before.map((block) => checkIn(block, failure.label, ranges));
    const goesOn = (check: Check | undefined): check is Check =>
      !!check && !failing.some(({ label }) => label === check.safe);
    if (checks.length > 0 && checks.every(goesOn)) proved.set(failure, checks);
  }
  if (proved.size === 0) return undefined;
  const checks = new Map([...proved.values()].flat().map((check) => [check.block, check]));
  const passes = ranges.all(
    [...checks.values()].flatMap(({ condition: { low, high, holds }, outcome }) => [
      holds,
      ranges.compare(outcome === '0.0' ? high : low, 'eq', outcome),
    ]),
  );
  const blocks = body.blocks
    .filter((block) => !proved.has(block))
    .map((block) => {
      const safe = checks.get(block)?.safe;
      return { label: block.label, lines: safe ? block.lines.with(-1, `br label ${safe}`) : [...block.lines] };
    });
  const name = `${body.name}.proof`;
  return {
    body: { name: `${body.name}.unchecked`, head: body.head, blocks },
    proof: {
      name,
      head: `define i1 ${name}(ptr %-arguments, ptr %-group) ${FUNCTION_ATTRIBUTES}`,
      blocks: [{ label: '%-entry', lines: [...ranges.lines, `ret i1 ${passes}`] }],
    },
  };
}

/**
 * The `RunThreads` that hands each group to one of two others. If threads are ever suspended, the answer of the proof is
 * kept in the first byte of the frames.
 */
export function choiceOf(
  proof: string,
  unchecked: ir.Definition,
  checked: ir.Definition,
  waits: boolean,
): ir.Definition {
  const name = `${checked.name}.choice`;
  const operands = ir
    .parametersOf(checked)
    .map((parameter) => `${ir.typeOf(parameter)} ${parameter.split(' ').at(-1)}`);
  const choose = (condition: string): string => `br i1 ${condition}, label %-unchecked, label %-checked`;
  const run = (label: string, { name: callee }: ir.Definition): ir.Block => ({
    label,
    lines: [`${label}.state = call i32 ${callee}(${operands.join(', ')})`, `ret i32 ${label}.state`],
  });
  const keep = waits ? ['store i1 %-passes, ptr %-frames'] : [];
  return {
    name,
    head: `define internal i32 ${name}(${operands.join(', ')}) ${FUNCTION_ATTRIBUTES}`,
    blocks: [
      { label: '%-entry', lines: ['switch i32 %-state, label %-later [ i32 0, label %-start ]'] },
      {
        label: '%-start',
        lines: [`%-passes = call i1 ${proof}(ptr %-arguments, ptr %-group)`, ...keep, choose('%-passes')],
      },
      { label: '%-later', lines: ['%-passed = load i1, ptr %-frames', choose('%-passed')] },
      run('%-unchecked', unchecked),
      run('%-checked', checked),
    ],
  };
}
