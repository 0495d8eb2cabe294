// Turns IR for an NVIDIA GPU into native code that the emulator's driver runs. The steps are:
//
// 0. For a module of PTX, ptx/module.ts makes that IR.
// 1. retarget.ts makes the IR valid for this CPU, and LLVM inlines everything into one body for each kernel.
// 2. lower.ts replaces the GPU's intrinsics. Under the checker, instrument.ts and convergence.ts add its calls.
// 3. suspend.ts cuts each body wherever a thread may wait for others, and failures.ts where it may fail.
// 4. resume.ts makes the body run one thread from one such site to the next.
// 5. loops.ts puts loops over a group's threads around it, which LLVM vectorises.
import { fail, OffloadError } from '../../core/errors';
import { alignUp } from '../../core/parameters';
import * as ir from '../../toolkit/ir';
import { findTool, runTool, runToolSync, type ToolName } from '../../toolkit/toolchain/tools';
import { nativeCpuFlag } from '../host';
import { type Accumulator, argumentBytesOf, type Entry, GROUP, type Kernel, type Variable } from './abi';
import { localAt } from './accesses';
import { findAccumulators, makeSharedAtomicsPlain, withPrivateAccumulators } from './atomics';
import { Constants, isShared, manifestOf, sourceNameOf } from './constants';
import { addConstructorKernels } from './constructors';
import { markEarlyReturns, markRounds, trackShuffledValues } from './convergence';
import { SERVICE_DECLARATIONS } from './externals';
import { choiceOf, cutWithFailures, withoutProvableChecks } from './failures';
import { checkAccesses } from './instrument';
import { runFunction } from './loops';
import { type Context, lowerFunction } from './lower';
import { orderBlocks } from './order';
import { placesIn } from './places';
import { BODY_PARAMETERS, makeResumable } from './resume';
import { FUNCTION_ATTRIBUTES, retarget } from './retarget';
import { expandSharedAddresses } from './shared';
import { findStrides, Frames, keepVolatileInStep, suspendInLoops } from './suspend';

const MAX_STATIC_SHARED_BYTES = 48 << 10;
const MAX_CONSTANT_BYTES = 64 << 10;

// Nothing here moves, merges or widens an access, or hoists an address out of a loop and across a barrier.
// Each loop is left with one jump back, where its lanes can meet.
const INLINING =
  'function(sroa),always-inline,function(sroa,instsimplify,simplifycfg,loop-simplify,instnamer),globaldce';

/** LLVM names a block after the functions that were inlined there, and by default cannot read back a name over 1,024 bytes. */
const ANY_NAME_LENGTH = '-non-global-value-max-name-size=-1';

/** What to build, and the file to write. */
export interface BuildOptions extends Pick<Context, 'check' | 'isPtx' | 'isLockstep'> {
  readonly output: string;
}

/** Work that yields each tool that it needs run, and gets its output. So it can be awaited, or can block. */
type Steps<Result> = Generator<[tool: ToolName, args: string[], options: { input: string }], Result, string>;

function* optimize(module: ir.Module, passes: string, ...flags: string[]): Steps<ir.Module> {
  const args = ['-S', ANY_NAME_LENGTH, `-passes=${passes}`, ...flags];
  return ir.parseModule(yield ['opt', args, { input: ir.printModule(module) }]);
}

function contextOf(module: ir.Module, declared: Variable[], options: BuildOptions): Context {
  const lines = module.lines.filter((line) => line[0] === '@' || line.startsWith('declare '));
  const nameOf = (line: string): string => ir.namesIn(line, '@')[0];
  const names = new Set(lines.map(nameOf));
  const variables = declared.filter(({ name }) => names.has(name));
  const isDeclaration = (line: string): boolean =>
    ir.parseVariable(line)?.traits.startsWith('external ') ?? line[0] !== '@';
  const undefinedNames = new Set(lines.filter(isDeclaration).map(nameOf));
  for (const { name } of variables) undefinedNames.delete(name);
  let count = 0;
  return {
    ...options,
    variables,
    undefinedNames,
    constants: new Constants(),
    suspensions: [],
    layoutOf: ir.layoutsIn(module),
    placeOf: placesIn(module),
    freshName: () => `%-v${count++}`,
  };
}

function checkSize(owner: string, variables: Variable[], space: Variable['space'], limit: number): void {
  const inSpace = variables.filter((variable) => variable.space === space);
  const bytes = inSpace.reduce((end, { size, alignment }) => alignUp(end, alignment) + size, 0);
  if (bytes <= limit) return;
  const advice = space === 'shared' ? '; dynamic shared memory may be larger' : '';
  throw fail(
    'OL_ERRC_COMPILE_FAILURE',
    `${owner} declares ${bytes} bytes of ${space} memory, and a GPU allows ${limit}${advice}`,
  );
}

/** For each kernel, the functions and variables that it can reach, also through tables of them. */
function findUses(module: ir.Module, entries: Entry[]): Set<string>[] {
  const uses = new Map<string, Iterable<string>>();
  for (const line of module.lines) if (line[0] === '@') uses.set(ir.namesIn(line, '@')[0], ir.namesIn(line, '@'));
  for (const each of module.definitions) uses.set(each.name, new Set(ir.namesIn(ir.linesOf(each).join('\n'), '@')));
  return entries.map(({ body }) => ir.reachable([body], (user) => uses.get(user) ?? []));
}

/** The indices of the shared variables among what a kernel uses. */
function sharedVariablesOf({ name }: Entry, used: ReadonlySet<string>, { variables }: Context): number[] {
  const shared = variables.filter((variable) => isShared(variable) && used.has(variable.name));
  checkSize(`kernel ${sourceNameOf(name)}`, shared, 'shared', MAX_STATIC_SHARED_BYTES);
  return shared.map((variable) => variables.indexOf(variable));
}

/** Reports have their places by now, and other metadata could describe accesses that we are about to move. */
function dropMetadata(module: ir.Module): void {
  const bare = (line: string): string => line.replace(/(,? ![\w.]+ !\d+)+$/, '');
  module.lines = module.lines.filter((line) => line[0] !== '!').map(bare);
  for (const definition of module.definitions) {
    definition.head = bare(definition.head);
    for (const block of definition.blocks) block.lines = block.lines.map(bare);
  }
}

/** A body that has been cut at its suspensions. `frames` is null if it has none. */
interface CutBody {
  readonly definition: ir.Definition;
  readonly frames: Frames | null;
  readonly arrays: Frames;
  readonly hasLocals: boolean;
  /** The same body for the groups that pass a proof; see failures.ts. */
  readonly unchecked?: { readonly body: CutBody; readonly proof: ir.Definition };
}

function cut(definition: ir.Definition, context: Context): CutBody {
  const arrays = new Frames();
  const waits = cutWithFailures(definition, arrays, context);
  definition.head = `define void ${definition.name}(${BODY_PARAMETERS}) ${FUNCTION_ATTRIBUTES}`;
  const hasLocals = ir.linesOf(definition).some((line) => localAt(line, context.layoutOf));
  return { definition, frames: waits ? new Frames() : null, arrays, hasLocals };
}

function cutBoth(definition: ir.Definition, context: Context): CutBody {
  const unchecked = withoutProvableChecks(definition, context);
  const checked = cut(definition, context);
  if (unchecked === undefined) return checked;
  const body = cut(unchecked.body, context);
  // The first column keeps the proof's answer.
  for (const { frames } of [checked, body]) frames?.addColumn(1, 1);
  return { ...checked, unchecked: { body, proof: unchecked.proof } };
}

/** A body, and its unchecked one if it has that. */
function versionsOf(body: CutBody): CutBody[] {
  return body.unchecked ? [body, body.unchecked.body] : [body];
}

/** Lowers and cuts a kernel's body. If it has accumulators, a second body is the one for their private copies. */
function prepareKernel(
  body: ir.Definition,
  usesShared: boolean,
  context: Context,
): { bodies: CutBody[]; accumulators: Accumulator[] } {
  const strides = context.check ? new Set<string>() : findStrides(body);
  if (context.check) {
    markRounds(body, context);
    trackShuffledValues(body, context);
  }
  lowerFunction(body, true, context);
  if (context.check) checkAccesses(body, context);
  else if (usesShared) keepVolatileInStep(body, context);
  suspendInLoops(body, strides, context);
  if (!context.check) makeSharedAtomicsPlain(body, context);
  const accumulators = context.check ? [] : findAccumulators(body, context);
  const bodies = accumulators.length > 0 ? [body, withPrivateAccumulators(body, accumulators, context)] : [body];
  return { bodies: bodies.map((each) => cutBoth(each, context)), accumulators };
}

type Finished = ReturnType<typeof runFunction> & Pick<Kernel, 'sites'>;

type Plan = ReturnType<typeof prepareKernel> & Pick<Kernel, 'shared' | 'refusal'>;

/** Lowers all functions. In PTX, one that cannot run becomes a trap, and `refusals` gets the reason under its name. */
function prepareAll(module: ir.Module, entries: Entry[], context: Context): Plan[] {
  const uses = findUses(module, entries);
  const refusals = new Map<string, string>();
  const attempt = <Result>(definition: ir.Definition, prepare: () => Result): Result => {
    try {
      if (context.isPtx) orderBlocks(definition);
      return prepare();
    } catch (error) {
      if (!context.isPtx || !(error instanceof OffloadError)) throw error;
      refusals.set(definition.name, error.message);
      definition.blocks = [{ label: '%-refused', lines: ['call void @llvm.trap()', 'unreachable'] }];
      return prepare();
    }
  };
  const bodies = new Map(module.definitions.map((definition) => [definition.name, definition]));
  const kernelBodies = new Set(entries.map(({ body }) => body));
  for (const definition of module.definitions.filter(({ name }) => !kernelBodies.has(name))) {
    attempt(definition, () => lowerFunction(definition, false, context));
    if (context.check) checkAccesses(definition, context);
  }
  return entries.map((entry, index) => {
    const [body, shared] = [bodies.get(entry.body) as ir.Definition, sharedVariablesOf(entry, uses[index], context)];
    const prepared = attempt(body, () => prepareKernel(body, shared.length > 0, context));
    return { ...prepared, shared, refusal: [...uses[index]].map((name) => refusals.get(name)).find(Boolean) };
  });
}

function* translate(module: ir.Module, options: BuildOptions): Steps<{ text: string; kernels: Kernel[] }> {
  const { check } = options;
  // The CPU's `va_list` is not the GPU's, so variadic functions are rewritten while the IR is still for that.
  if (ir.declaredFunctions(module).some((name) => name.startsWith('@llvm.va_start')))
    module = yield* optimize(module, 'expand-variadics', '-expand-variadics-override=lowering');
  const constructors = addConstructorKernels(module);
  const { entries, variables: declared } = retarget(module);
  if (check && !options.isPtx) markEarlyReturns(module);
  expandSharedAddresses(module, declared);
  ir.declare(module, SERVICE_DECLARATIONS);
  module = yield* optimize(module, INLINING);

  const context = contextOf(module, declared, options);
  checkSize('the program', [...context.variables], 'constant', MAX_CONSTANT_BYTES);
  const definitionOf = (name: string): ir.Definition =>
    module.definitions.find((each) => each.name === name) as ir.Definition;
  const plans = prepareAll(module, entries, context);
  for (const bodies of plans.map((plan) => plan.bodies.flatMap(versionsOf))) {
    module.definitions.push(...bodies.slice(1).map(({ definition }) => definition));
    module.definitions.push(...bodies.flatMap(({ unchecked }) => unchecked?.proof ?? []));
  }
  dropMetadata(module);
  ir.declare(module, SERVICE_DECLARATIONS);
  module.lines.push(...context.constants.lines);
  const constantCount = context.constants.lines.length;
  if (plans.some(({ bodies }) => bodies[0].frames)) module = yield* optimize(module, 'reg2mem');

  let nodeCount = 0;
  const addMetadata = (make: (name: string) => string): string => {
    const name = `!${nodeCount++}`;
    module.lines.push(`${name} = ${make(name)}`);
    return name;
  };
  const groupBytes = GROUP.shared + 8 * context.variables.length;
  const kernels = entries.map((entry, index): Kernel => {
    const { bodies, ...plan } = plans[index];
    const argumentBytes = argumentBytesOf(entry.parameters);
    const finish = ({ definition: { name }, frames, hasLocals, unchecked }: CutBody): Finished => {
      const resumable = makeResumable(definitionOf(name), frames, context);
      const options = { argumentBytes, groupBytes, isParallel: !hasLocals, addMetadata };
      const { definition, code } = runFunction(name, resumable, options, context);
      module.definitions.push(definition);
      if (unchecked === undefined) return { definition, code, sites: resumable.sites };
      const choice = choiceOf(unchecked.proof.name, finish(unchecked.body).definition, definition, frames !== null);
      module.definitions.push(choice);
      return { definition: choice, code: { ...code, run: choice.name }, sites: resumable.sites };
    };
    const finished = bodies.map(finish);
    const arrayBytes = bodies[0].arrays.bytesPerThread;
    const valueBytes = Math.max(...bodies.flatMap(versionsOf).map(({ frames }) => frames?.bytesPerThread ?? 0));
    const codes = finished.map(({ code }) => code);
    return { ...entry, ...plan, codes, sites: finished[0].sites, arrayBytes, valueBytes };
  });
  const manifest = manifestOf(kernels, [...context.variables], check, context.constants);
  module.lines.push(manifest, ...context.constants.lines.slice(constantCount));
  module.lines.push(...constructors.map((name) => `${name} = constant i8 0`));
  return { text: ir.printModule(module), kernels };
}

function* link(module: ir.Module, options: BuildOptions): Steps<readonly Entry[]> {
  const { text, kernels } = yield* translate(module, options);
  const flags = [
    ...[options.check ? '-O1' : '-O3', nativeCpuFlag(), '-fPIC', '-mllvm', '-trap-unreachable', '-Wno-override-module'],
    ...['-mllvm', '-safestack-use-pointer-address', '-shared', '-nostdlib', `--ld-path=${findTool('ld.lld')}`],
    ...['-mllvm', ANY_NAME_LENGTH, '-Wl,-Bsymbolic,-z,separate-code,--pack-dyn-relocs=none'],
  ];
  yield ['clang', [...flags, '-x', 'ir', '-', '-lgcc', '-o', options.output], { input: text }];
  return kernels;
}

/** Compiles unoptimised IR for nvptx64 into a shared object, and returns its kernels. */
export async function linkImage(module: ir.Module, options: BuildOptions): Promise<readonly Entry[]> {
  const steps = link(module, options);
  let step = steps.next();
  while (!step.done) step = steps.next((await runTool(...step.value)).stdout);
  return step.value;
}

/** As `linkImage`, but blocks, as a driver does while it compiles PTX. */
export function linkImageSync(module: ir.Module, options: BuildOptions): readonly Entry[] {
  const steps = link(module, options);
  let step = steps.next();
  while (!step.done) step = steps.next(runToolSync(...step.value).stdout);
  return step.value;
}
