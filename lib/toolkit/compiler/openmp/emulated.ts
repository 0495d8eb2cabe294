// Compiles a library's target regions into an image for the emulator, with native/device-runtime.c as their runtime.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { kernelEnvironmentWords } from '../../../../bindings/native-libraries';
import { fail } from '../../../core/errors';
import { ownPath } from '../../../core/installed';
import { buildEmulatorImage, emulatorFrontendFlags } from '../../../emulator';
import * as ir from '../../ir';
import { cachedFileSync } from '../../toolchain/cache';
import { sourceDigests } from '../../toolchain/source-digests';
import { runTool, runToolSync, toolchainFingerprint } from '../../toolchain/tools';
import { QUIET_FLAGS } from '../frontend';
import { BASELINE, nvptxFlags } from '../nvidia';
import { deviceOnlyFlags, listingFlags, type Unit } from './sources';

const CONFIGURATION = '%struct.ConfigurationEnvironmentTy';
const PARALLEL = /^@__kmpc_parallel_\d+$/;
const THREAD_COUNT = '@__kmpc_get_hardware_num_threads_in_block';
const TEAMS_REDUCTION = /^@__kmpc_(nvptx_teams|gpu_xteam)_reduce_nowait/;

const DECLARATIONS = [
  'declare void @llvm_offload_enter_parallel()',
  'declare void @llvm_offload_leave_parallel()',
  'declare i32 @llvm_offload_reduce_teams()',
];

function unknownForm(what: string): Error {
  return fail('OL_ERRC_UNSUPPORTED', `the emulator cannot find ${what} in this clang's code, and so cannot run it`);
}

function deviceRuntimePath(): string {
  const source = ownPath('toolkit', 'compiler', 'openmp', 'native', 'device-runtime.c');
  const flags = [...QUIET_FLAGS, ...nvptxFlags('c', BASELINE), ...emulatorFrontendFlags(false)];
  flags.push('-std=gnu23', '-ffreestanding', '-nogpulib', '-O3', '-c', '-emit-llvm');
  return cachedFileSync([toolchainFingerprint(), sourceDigests().compiler, ...flags], 'device-runtime.bc', (output) => {
    runToolSync('clang', [...flags, source, '-o', output]);
  });
}

/**
 * libomptarget reads how to launch a region from a constant: three flags, the least and most threads, the least and
 * most teams, and then sizes for a reduction's buffer. Here a team has one thread, and a reduction needs no buffer.
 */
function configureLaunches(module: ir.Module, release: number): void {
  const zeros = Array<string>(kernelEnvironmentWords(release) - 4).fill('i32 0');
  const unconfigured = new Set(module.definitions.filter(ir.isKernel).map(({ name }) => ir.symbolOf(name)));
  module.lines = module.lines.map((line) => {
    const isType = line.startsWith(`${CONFIGURATION} = `);
    const region = /^(.*)_kernel_environment$/s.exec(ir.definedSymbolOf(line) ?? '')?.[1] ?? '';
    if (!isType && !unconfigured.delete(region)) return line;
    const opening = isType ? ' = type {' : `${CONFIGURATION} {`;
    if (!line.includes(opening)) throw unknownForm(`the launch settings of ${region}`);
    const start = line.indexOf(opening) + opening.length;
    const given = ir.splitList(line, start);
    const fields = [...given.slice(0, 3), 'i32 1', 'i32 1', ...given.slice(5, 7), ...zeros];
    const list = (isType ? fields.map(ir.typeOf) : fields).join(', ');
    return `${line.slice(0, start)} ${list} ${line.slice(ir.scanTo(line, start, '}'))}`;
  });
  // A region that was launched with more threads would run its body once for each.
  for (const region of unconfigured) throw unknownForm(`the launch settings of ${region}`);
}

/**
 * Unless the source says otherwise, clang deals a loop out to the teams in chunks of as many iterations as a team has
 * threads, which is one. A chunk of 0 asks our runtime for equal shares instead, which can be vectorised.
 */
function shareLoopsEqually({ blocks }: ir.Definition): void {
  const threadCounts = new Set<string | undefined>();
  const edit = (line: string): string => {
    const [call, operation] = [ir.parseCall(line), ir.operationOf(line)];
    const isWidened = /^[sz]ext /.test(operation) && ir.namesIn(operation, '%').some((name) => threadCounts.has(name));
    if (call?.callee === THREAD_COUNT || isWidened) threadCounts.add(ir.resultOf(line));
    const chunk = call?.callee.startsWith('@__kmpc_distribute_static_init') ? ir.valueOf(call.operands[8]) : null;
    return chunk !== null && threadCounts.has(chunk) ? line.replace(`${chunk})`, '0)') : line;
  };
  for (const block of blocks) block.lines = block.lines.map(edit);
}

/** A direct call of a `parallel`'s body, whose arguments clang has stored in a list. Unlike a runtime's, it is inlined. */
function callBody(body: ir.Definition, list: string, prefix: string, location: string): string[] {
  const lines = ['store i32 0, ptr %parallel.thread'];
  const operands = ir.parametersOf(body).map((parameter, index) => {
    // The first two point to the thread's number.
    if (index < 2) return 'ptr %parallel.thread';
    const [type, value] = [ir.typeOf(parameter), `${prefix}.${index}`];
    lines.push(`${value}.address = getelementptr ptr, ptr ${list}, i64 ${index - 2}`);
    lines.push(`${value} = load ${type}, ptr ${value}.address`);
    return `${type} ${value}`;
  });
  const calls = [
    '@llvm_offload_enter_parallel()',
    `${body.name}(${operands.join(', ')})`,
    '@llvm_offload_leave_parallel()',
  ];
  return [...lines, ...calls.map((call) => `call void ${call}${location}`)];
}

/** Replaces the runtime calls that a team's one thread can do better without, or that change with clang's release. */
function replaceRuntimeCalls(definition: ir.Definition, definitions: ReadonlyMap<string, ir.Definition>): void {
  const variables = new Map([['%parallel.thread', 'i32']]);
  let count = 0;
  const replace = (line: string): string[] => {
    const call = line.includes('@__kmpc_') ? ir.parseCall(line) : null;
    if (call === null) return [line];
    const [values, location] = [call.operands.map(ir.valueOf), /, !dbg !\d+/.exec(line)?.[0] ?? ''];
    if (TEAMS_REDUCTION.test(call.callee)) return [`${call.result} = call i32 @llvm_offload_reduce_teams()${location}`];
    if (PARALLEL.test(call.callee)) {
      const body = definitions.get(values[5]);
      if (body === undefined) throw unknownForm(`the body of a \`parallel\` of ${ir.symbolOf(definition.name)}`);
      return callBody(body, values[7], `%parallel.${count++}`, location);
    }
    // A variable that a team's threads share can stay on the stack, unless its size varies.
    if (call.callee === '@__kmpc_alloc_shared' && /^\d+$/.test(values[0])) {
      const name = `%shared.${count++}`;
      variables.set(name, `[${values[0]} x i8], align 16`);
      return [`${call.result} = bitcast ptr ${name} to ptr`];
    }
    return call.callee === '@__kmpc_free_shared' && /^\d+$/.test(values[1]) ? [] : [line];
  };
  for (const block of definition.blocks) block.lines = block.lines.flatMap(replace);
  if (count > 0)
    definition.blocks[0].lines.unshift(...[...variables].map(([name, type]) => `${name} = alloca ${type}`));
}

/** What to build an image for, and where. */
export interface RegionsJob {
  /** libomptarget's release. */
  readonly release: number;
  readonly check: boolean;
  readonly folder: string;
}

/** Compiles a source's regions, and gives the name of the file that has their IR. */
async function compileRegions(unit: Unit, { release, check, folder }: RegionsJob): Promise<string> {
  const flags = [
    ...deviceOnlyFlags('emulator'),
    ...['-fno-math-errno', '-U_FORTIFY_SOURCE'],
    // What these flags add for the checker concerns barriers and our own headers, and a region has neither.
    ...emulatorFrontendFlags(false),
    ...(check ? ['-Xclang', '-debug-info-kind=standalone'] : []),
    ...['-S', '-emit-llvm', '-o', '-', ...listingFlags(`${unit.name}.device.d`)],
  ];
  const module = ir.parseModule((await runTool('clang', [...flags, ...unit.flags], { cwd: folder })).stdout);
  configureLaunches(module, release);
  const definitions = new Map(module.definitions.map((definition) => [definition.name, definition]));
  for (const definition of module.definitions) {
    shareLoopsEqually(definition);
    replaceRuntimeCalls(definition, definitions);
  }
  module.lines.push(...DECLARATIONS);
  await writeFile(join(folder, `${unit.name}.ll`), ir.printModule(module));
  return `${unit.name}.ll`;
}

/** Builds the emulator's image of every target region in the sources. */
export async function buildRegions(units: readonly Unit[], job: RegionsJob): Promise<Uint8Array> {
  const { check, folder } = job;
  const files: string[] = [];
  for (const unit of units) files.push(await compileRegions(unit, job));
  // Of all files but the first, `--only-needed` would drop the regions.
  if (files.length > 1) await runTool('llvm-link', ['-S', ...files, '-o', files[0]], { cwd: folder });
  const link = ['-S', '--only-needed', files[0], deviceRuntimePath()];
  return buildEmulatorImage((await runTool('llvm-link', link, { cwd: folder })).stdout, { check, folder });
}
