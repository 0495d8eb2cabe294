// Reads one source of a library: finds the flags with which clang takes it, and makes the host's IR.
import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fail, messageOf, OffloadError, refuse } from '../../../core/errors';
import { hostTriple } from '../../../emulator/host';
import * as ir from '../../ir';
import { runTool } from '../../toolchain/tools';
import { parseRule } from '../dependencies';
import { inputFlags, QUIET_FLAGS } from '../frontend';
import { BASELINE } from '../nvidia';
import type { Job } from '../request';
import { rewriteUpdates, scatteredUpdatesIn } from './updates';

/** One of a library's sources. */
export interface Source {
  /** Null for a source that was given as a string. */
  readonly path: string | null;
  readonly text: Buffer;
  readonly isCpp: boolean;
}

/** A source that clang has accepted. */
export interface Unit {
  /** What the files that are made from it are called, less their extensions. */
  readonly name: string;
  /** clang's arguments that name the source and say how to read it. */
  readonly flags: readonly string[];
  /** The host's code, unoptimised and with debug information. */
  readonly module: ir.Module;
}

/** Makes clang print the IR as its front end made it, with the names of the blocks. */
const PRINTING_FLAGS = ['-Xclang', '-disable-llvm-passes', '-fno-discard-value-names', '-S', '-emit-llvm', '-o', '-'];

/** The flags that compile only the regions, as for this target, and need nothing of a vendor's. */
export function deviceOnlyFlags(target: string): string[] {
  const flags = ['--offload-device-only', '-nogpulib', '-nogpuinc', '--cuda-path=.'];
  return target === 'emulator'
    ? [...flags, `--offload-arch=${BASELINE}`, '--cuda-feature=+ptx78']
    : [...flags, `--offload-arch=${target}`];
}

/** The flags that make clang list the source and its headers, apart from the system's, in the file `name`. */
export function listingFlags(name: string): string[] {
  return ['-MMD', '-MT', 'library', '-MF', name];
}

/** The files in such a list. */
export async function readListing(folder: string, name: string): Promise<string[]> {
  return parseRule(await readFile(join(folder, name), 'utf8'));
}

async function compileForHost(name: string, flags: readonly string[], folder: string): Promise<Unit> {
  const hostFlags = [
    ...[`-fopenmp-targets=${hostTriple()}`, '--offload-host-only', '-g', '-fstandalone-debug'],
    ...[...PRINTING_FLAGS, ...listingFlags(`${name}.d`)],
  ];
  const { stdout, stderr } = await runTool('clang', [...hostFlags, ...flags], { cwd: folder });
  // clang only warns of a clause that it does not know, and drops it and those after it.
  const unknown = stderr.replace(/warning: (extra tokens at the end of '#pragma omp .*') are ignored.*/g, 'error: $1');
  if (unknown !== stderr) throw fail('OL_ERRC_COMPILE_FAILURE', `clang failed:\n${unknown}`.trimEnd());
  return { name, flags, module: ir.parseModule(stdout) };
}

/** clang has no mode that takes both OpenMP 5.2's spellings and those that they replace, so each is tried. */
async function compileInEitherVersion(name: string, flags: readonly string[], folder: string): Promise<Unit> {
  const countErrors = (failure: unknown): number => messageOf(failure).split('error: ').length;
  return compileForHost(name, ['-fopenmp-version=51', ...flags], folder).catch((first: unknown) => {
    if (!(first instanceof OffloadError) || first.code !== 'OL_ERRC_COMPILE_FAILURE') throw first;
    return compileForHost(name, ['-fopenmp-version=52', ...flags], folder).catch((second: unknown) => {
      throw countErrors(first) < countErrors(second) ? first : second;
    });
  });
}

/** Compiles the source again, with a rewritten copy in place of each file that has a scattered `target update`. */
async function withUpdatesRewritten({ name, flags }: Unit, isCpp: boolean, folder: string): Promise<Unit> {
  const roots = [];
  for (const [index, file] of (await readListing(folder, `${name}.d`)).entries()) {
    const [path, copy] = [resolve(folder, file), join(folder, `${name}.${index}.copy`)];
    const text = await readFile(path, 'latin1');
    const rewritten = rewriteUpdates(text, isCpp);
    if (rewritten === text) continue;
    await writeFile(copy, rewritten, 'latin1');
    roots.push({ type: 'file', name: path, 'external-contents': copy });
  }
  await writeFile(join(folder, `${name}.overlay`), JSON.stringify({ version: 0, 'use-external-names': false, roots }));
  const unit = await compileForHost(name, ['-ivfsoverlay', `${name}.overlay`, ...flags], folder);
  const [item] = scatteredUpdatesIn(unit.module, isCpp);
  if (item === undefined) return unit;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `a macro makes a \`target update\` of ${item}, and LLVM may move the wrong elements of such a section; ` +
      'write the directive and its brackets out, as a #pragma',
  );
}

function hasLastprivate({ blocks }: ir.Definition): boolean {
  return blocks.some(({ label }) => label.startsWith('%.omp.lastprivate.then'));
}

/** For a GPU, clang 23 fuses the two loops of a `distribute parallel for` that reduces, and loses its `lastprivate`. */
async function checkLastprivate({ module, flags }: Unit, { target, folder }: Job): Promise<void> {
  const FUSED_SCHEDULE = '93';
  if (target === 'host' || !module.definitions.some(hasLastprivate)) return;
  const { stdout } = await runTool('clang', [...deviceOnlyFlags(target), ...PRINTING_FLAGS, ...flags], { cwd: folder });
  const isFused = (call: ir.Call | null): boolean =>
    !!call?.callee.startsWith('@__kmpc_for_static_init') && ir.valueOf(call.operands[2]) === FUSED_SCHEDULE;
  const loops = ir.parseModule(stdout).definitions.filter(hasLastprivate);
  const loop = loops.find((each) => ir.linesOf(each).map(ir.parseCall).some(isFused));
  if (loop === undefined) return;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `this clang would drop \`lastprivate\` from the loop with a \`reduction\` at line ${/_l(\d+)_\D*$/.exec(loop.name)?.[1]}; ` +
      'add dist_schedule(static) to its directive',
  );
}

/** Compiles a source for the host, in the job's folder, and refuses what would not run as it says. */
export async function readUnit(job: Job, source: Source, name: string, extraFlags: readonly string[]): Promise<Unit> {
  const { path, text, isCpp } = source;
  const flags = [
    ...[...QUIET_FLAGS, '-fopenmp', '-O2', '-fPIC', '-fdebug-compilation-dir=.', ...extraFlags],
    ...(job.target === 'emulator' ? ['-D__LLVM_OFFLOAD_EMULATOR__'] : []),
    ...job.defines.map((define) => `-D${define}`),
    ...job.includeDirs.map((folder) => `-I${folder}`),
    ...(isCpp ? ['--driver-mode=g++', '-std=gnu++20', '-x', 'c++'] : ['-x', 'c']),
    ...(await inputFlags({ ...job, path, source: text }, `${name}.${isCpp ? 'cpp' : 'c'}`)),
  ];
  const unit = await compileInEitherVersion(name, flags, job.folder).catch((error: unknown) => {
    const looksLikeCpp = /error: .*'(template|namespace|class|using|vector|cmath|cstdio|iostream)'|extern "C"/;
    if (isCpp || !(error instanceof OffloadError) || !looksLikeCpp.test(error.message)) throw error;
    throw fail(error.code, `${error.message}\nThe source was read as C. If it is C++, pass { language: 'c++' }.`);
  });
  if (unit.module.lines.some((line) => /^\.offloading\.entry.*\.requires$/.test(ir.definedSymbolOf(line) ?? ''))) {
    const reason = 'libomptarget would apply it to every mapping in the process; map the data instead';
    throw refuse('OL_ERRC_UNSUPPORTED', `the source requires unified_shared_memory, and ${reason}`);
  }
  await checkLastprivate(unit, job);
  return scatteredUpdatesIn(unit.module, isCpp).length > 0 ? withUpdatesRewritten(unit, isCpp, job.folder) : unit;
}
