// Compiles a source's target regions into an image for the emulator, with native/device-runtime.c as their runtime.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { kernelEnvironmentWords } from '../../../../bindings/native-libraries';
import { ownPath } from '../../../core/installed';
import { buildEmulatorImage, emulatorFrontendFlags } from '../../../emulator';
import * as ir from '../../ir';
import { cachedFileSync } from '../../toolchain/cache';
import { runTool, runToolSync, toolchainFingerprint } from '../../toolchain/tools';
import { QUIET_FLAGS } from '../frontend';
import { BASELINE, nvptxFlags } from '../nvidia';

const CONFIGURATION = '%struct.ConfigurationEnvironmentTy';
const PARALLEL = /^@__kmpc_parallel_\d+$/;
const THREAD_COUNT = '@__kmpc_get_hardware_num_threads_in_block';
const TEAMS_REDUCTION = /^@__kmpc_(nvptx_teams|gpu_xteam)_reduce_nowait/;

const DECLARATIONS = [
  'declare void @llvm_offload_enter_parallel()',
  'declare void @llvm_offload_leave_parallel()',
  'declare i32 @llvm_offload_reduce_teams()',
];

function deviceRuntimePath(): string {
  const source = ownPath('toolkit', 'compiler', 'openmp', 'native', 'device-runtime.c');
  const flags = [...QUIET_FLAGS, ...nvptxFlags('c', BASELINE), ...emulatorFrontendFlags(false)];
  flags.push('-std=gnu23', '-ffreestanding', '-nogpulib', '-O3', '-c', '-emit-llvm');
  return cachedFileSync([toolchainFingerprint(), readFileSync(source), ...flags], 'device-runtime.bc', (output) => {
    runToolSync('clang', [...flags, source, '-o', output]);
  });
}

/**
 * libomptarget reads how to launch a region from a constant: three flags, the least and most threads, the least and
 * most teams, and then sizes for a reduction's buffer. Here a team has one thread, and a reduction needs no buffer.
 */
function configureLaunches(module: ir.Module, release: number): void {
  const zeros = Array<string>(kernelEnvironmentWords(release) - 4).fill('i32 0');
  module.lines = module.lines.map((line) => {
    const start = line.indexOf('{', line.indexOf(`${CONFIGURATION} ${line[0] === '%' ? '= type ' : ''}{`)) + 1;
    const isType = line.startsWith(`${CONFIGURATION} = `);
    if (!isType && !/^@__omp_offloading_\S+_kernel_environment = /.test(line)) return line;
    const given = ir.splitList(line, start);
    const fields = [...given.slice(0, 3), 'i32 1', 'i32 1', ...given.slice(5, 7), ...zeros];
    const list = (isType ? fields.map(ir.typeOf) : fields).join(', ');
    return `${line.slice(0, start)} ${list} ${line.slice(ir.scanTo(line, start, '}'))}`;
  });
}

/**
 * Unless the source says otherwise, clang deals a loop out to the teams in chunks of as many iterations as a team has
 * threads, which is one. A chunk of 0 asks our runtime for equal shares instead, which can be vectorised.
 */
function shareLoopsEqually({ blocks }: ir.Definition): void {
  const threadCounts = new Set<string | undefined>();
  const edit = (line: string): string => {
    const [call, widened] = [ir.parseCall(line), / = [sz]ext i32 (%\S+) to /.exec(line)];
    if (call?.callee === THREAD_COUNT || (widened && threadCounts.has(widened[1]))) threadCounts.add(ir.resultOf(line));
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
      return callBody(definitions.get(values[5]) as ir.Definition, values[7], `%parallel.${count++}`, location);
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
  /** clang's arguments that name the source and say how to read it. */
  readonly sourceFlags: readonly string[];
  /** libomptarget's release. */
  readonly release: number;
  readonly check: boolean;
  readonly folder: string;
}

/** Builds the emulator's image of every target region in the source. */
export async function buildRegions({ sourceFlags, release, check, folder }: RegionsJob): Promise<Uint8Array> {
  const flags = [
    ...[`--offload-arch=${BASELINE}`, '--offload-device-only', '-nogpulib', '-nogpuinc'],
    ...['--cuda-path=.', '--cuda-feature=+ptx78'],
    ...['-fno-math-errno', '-U_FORTIFY_SOURCE'],
    // What these flags add for the checker concerns barriers and our own headers, and a region has neither.
    ...emulatorFrontendFlags(false),
    ...(check ? ['-Xclang', '-debug-info-kind=standalone'] : []),
    ...['-S', '-emit-llvm', '-o', '-'],
  ];
  const module = ir.parseModule((await runTool('clang', [...flags, ...sourceFlags], { cwd: folder })).stdout);
  configureLaunches(module, release);
  const definitions = new Map(module.definitions.map((definition) => [definition.name, definition]));
  for (const definition of module.definitions) {
    shareLoopsEqually(definition);
    replaceRuntimeCalls(definition, definitions);
  }
  module.lines.push(...DECLARATIONS);
  await writeFile(join(folder, 'regions.ll'), ir.printModule(module));
  const link = ['-S', '--only-needed', 'regions.ll', deviceRuntimePath()];
  return buildEmulatorImage((await runTool('llvm-link', link, { cwd: folder })).stdout, { check, folder });
}
