// nvptx64 IR -> an image that the emulator runs.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fail } from '../../core/errors';
import { alignUp } from '../../core/parameters';
import * as ir from '../../ir';
import { findTool, runTool } from '../../toolchain/tools';
import { nativeCpuFlag } from '../host';
import { argumentBytesOf, type Entry, GROUP, IMAGE_MAGIC, type Kernel, type Variable } from './abi';
import { localAt } from './accesses';
import { Constants, isShared, manifestOf, sourceNameOf } from './constants';
import { SERVICE_DECLARATIONS } from './externals';
import { checkAccesses, markEarlyReturns } from './instrument';
import { type Context, lowerFunction } from './lower';
import { placesIn } from './places';
import { BODY_PARAMETERS, makeResumable, runFunction } from './resume';
import { FUNCTION_ATTRIBUTES, retarget } from './retarget';
import { cutAtSuspensions, Frames, hasEffects, keepVolatileInStep, suspendInLoops } from './suspend';

const MAX_STATIC_SHARED_BYTES = 48 << 10;
const MAX_CONSTANT_BYTES = 64 << 10;

// Nothing here moves, merges or widens an access, or hoists an address out of a loop and across a barrier.
// Each loop is left with one jump back, where its lanes can meet.
const INLINING =
  'function(sroa),always-inline,function(sroa,instsimplify,simplifycfg,loop-simplify,instnamer),globaldce';

async function optimize(module: ir.Module, passes: string): Promise<ir.Module> {
  const { stdout } = await runTool('opt', ['-S', `-passes=${passes}`], { input: ir.printModule(module) });
  return ir.parseModule(stdout);
}

function contextOf(module: ir.Module, declared: Variable[], check: boolean): Context {
  const lines = module.lines.filter((line) => line[0] === '@' || line.startsWith('declare '));
  const nameOf = (line: string): string => ir.namesIn(line, '@')[0];
  const names = new Set(lines.map(nameOf));
  const variables = declared.filter(({ name }) => names.has(name));
  const undefinedNames = new Set(lines.filter((line) => /^declare |^\S+ = external /.test(line)).map(nameOf));
  for (const { name } of variables) undefinedNames.delete(name);
  let count = 0;
  return {
    check,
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

/** For each kernel, the indices of the shared variables that it can reach, through functions and tables of them. */
function findSharedVariables(module: ir.Module, entries: Entry[], { variables }: Context): number[][] {
  const uses = new Map<string, Iterable<string>>();
  for (const line of module.lines) if (line[0] === '@') uses.set(ir.namesIn(line, '@')[0], ir.namesIn(line, '@'));
  for (const each of module.definitions) uses.set(each.name, new Set(ir.namesIn(ir.linesOf(each).join('\n'), '@')));
  return entries.map(({ name, body }) => {
    const used = ir.reachable([body], (user) => uses.get(user) ?? []);
    const shared = variables.filter((variable) => isShared(variable) && used.has(variable.name));
    checkSize(`kernel ${sourceNameOf(name)}`, shared, 'shared', MAX_STATIC_SHARED_BYTES);
    return shared.map((variable) => variables.indexOf(variable));
  });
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

async function translate(source: string, check: boolean): Promise<{ text: string; kernels: Kernel[] }> {
  let module = ir.parseModule(source);
  const { entries, variables: declared } = retarget(module);
  if (check) markEarlyReturns(module);
  const noteReturn = 'declare void @emulator.return() nounwind';
  module.lines.push(noteReturn);
  module = await optimize(module, INLINING);

  const context = contextOf(module, declared, check);
  checkSize('the program', [...context.variables], 'constant', MAX_CONSTANT_BYTES);
  const shared = findSharedVariables(module, entries, context);
  const bodyOf = (entry: Entry): ir.Definition =>
    module.definitions.find(({ name }) => name === entry.body) as ir.Definition;
  const bodies = entries.map(bodyOf);
  for (const definition of module.definitions) {
    lowerFunction(definition, bodies.includes(definition), context);
    if (check) checkAccesses(definition, context);
  }
  const plans = bodies.map((body, index) => {
    if (shared[index].length > 0 && !check) keepVolatileInStep(body, context);
    suspendInLoops(body, context);
    const frames = new Frames();
    const waits = cutAtSuspensions(body, frames, context);
    const isParallel = !ir.linesOf(body).some((line) => localAt(line, context.layoutOf));
    body.head = `define void ${body.name}(${BODY_PARAMETERS}) ${FUNCTION_ATTRIBUTES}`;
    return { frames: waits ? frames : null, isParallel, tracksCurrent: hasEffects(body) };
  });
  dropMetadata(module);
  if (!context.undefinedNames.has('@emulator.return')) module.lines.push(noteReturn);
  module.lines.push(...SERVICE_DECLARATIONS, 'declare void @emulator.suspend(i32)', ...context.constants.lines);
  const constantCount = context.constants.lines.length;
  if (plans.some(({ frames }) => frames)) module = await optimize(module, 'reg2mem');

  let nodeCount = 0;
  const addMetadata = (make: (name: string) => string): string => {
    const name = `!${nodeCount++}`;
    module.lines.push(`${name} = ${make(name)}`);
    return name;
  };
  const groupBytes = GROUP.shared + 8 * context.variables.length;
  const kernels = entries.map((entry, index): Kernel => {
    const { frames, isParallel, tracksCurrent } = plans[index];
    const resumable = makeResumable(bodyOf(entry), frames, context);
    const argumentBytes = argumentBytesOf(entry.parameters);
    const options = { argumentBytes, groupBytes, isParallel, tracksCurrent, addMetadata };
    const run = runFunction(entry.body, resumable, options, context);
    module.definitions.push(run);
    const frameBytes = frames?.bytesPerThread ?? 0;
    return { ...entry, run: run.name, sites: resumable.sites, shared: shared[index], frameBytes, tracksCurrent };
  });
  const manifest = manifestOf(kernels, [...context.variables], check, context.constants);
  module.lines.push(manifest, ...context.constants.lines.slice(constantCount));
  return { text: ir.printModule(module), kernels };
}

/** The CUDA plugin passes on only what looks like a cubin for the device. */
function labelAsCubin(file: Buffer): Buffer {
  const [OS_ABI, ABI_VERSION, MACHINE, ENTRY, FLAGS] = [7, 8, 18, 24, 48];
  const [CUDA_OS_ABI, CUDA_ABI_VERSION, CUDA_MACHINE, SM_90, ADDRESSES_64_BIT] = [51, 7, 190, 90, 0x400];
  file.writeUInt32LE(file.readUInt16LE(MACHINE), ENTRY);
  file.writeUInt32LE(IMAGE_MAGIC, ENTRY + 4);
  file[OS_ABI] = CUDA_OS_ABI;
  file[ABI_VERSION] = CUDA_ABI_VERSION;
  file.writeUInt16LE(CUDA_MACHINE, MACHINE);
  file.writeUInt32LE(SM_90 | ADDRESSES_64_BIT, FLAGS);
  return file;
}

/** Compiles clang's unoptimised IR for nvptx64. `folder` is scratch space. */
export async function linkImage(
  source: string,
  { check, folder }: { check: boolean; folder: string },
): Promise<{ file: Buffer; kernels: readonly Entry[] }> {
  const { text, kernels } = await translate(source, check);
  const [input, output] = [join(folder, 'emulated.ll'), join(folder, 'emulated.so')];
  await writeFile(input, text);
  await runTool('clang', [
    ...[check ? '-O1' : '-O3', nativeCpuFlag(), '-fPIC', '-mllvm', '-trap-unreachable', '-Wno-override-module'],
    ...[
      '-shared',
      '-nostdlib',
      `--ld-path=${findTool('ld.lld')}`,
      '-Wl,-Bsymbolic,-z,separate-code,--pack-dyn-relocs=none',
    ],
    ...[input, '-lgcc', '-o', output],
  ]);
  return { file: await readFile(output), kernels };
}

/** The same, labelled for the CUDA plugin. */
export async function buildImage(source: string, options: { check: boolean; folder: string }): Promise<Uint8Array> {
  return labelAsCubin((await linkImage(source, options)).file);
}
