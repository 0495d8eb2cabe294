// The second half of every compile. A kernel that cannot be built for the device is left out of the image, and its
// signature says why, so that the source's other kernels still work.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fail, OffloadError } from '../../core/errors';
import type { KernelSignature } from '../../core/signature';
import type { ImageRecord } from '../../image';
import * as ir from '../ir';
import { runTool } from '../toolchain/tools';
import { advise, hasTargetRegions, USE_OPENMP } from './advice';
import type { Build, Code } from './backend';
import { REFUSAL } from './cuda/repairs';
import { takeRequestedSymbols } from './cuda/requested-kernels';
import type { Translation } from './frontend';
import { usersOf } from './position';
import type { Job } from './request';
import { namesOf, readGlobals, readSignatures } from './signatures';

/** Makes a device's code from a module, which it may change. */
export type Generate = (module: ir.Module, record: ImageRecord) => Promise<Code>;

/** The error of each kernel that cannot be built. */
type Failures = Map<ir.Definition, OffloadError>;

const MOST_SKIPPED_RECORDED = 8;

/** Whether it is the kernel's doing. A lack of memory or of a folder must not be kept in an image. */
function isKernelsFault(error: unknown): error is OffloadError {
  return (
    error instanceof OffloadError &&
    (/_(COMPILE|LINK|ASSEMBLE)_FAILURE$/.test(error.code) || error.message.includes('needs a device math library')) &&
    !/was ended by SIG(KILL|TERM|INT|HUP)/.test(error.message)
  );
}

function copyOf({ lines, definitions }: ir.Module): ir.Module {
  const copy = ({ label, lines }: ir.Block): ir.Block => ({ label, lines: [...lines] });
  return { lines: [...lines], definitions: definitions.map((each) => ({ ...each, blocks: each.blocks.map(copy) })) };
}

/** The module with only these kernels, the variables that the host can see, and what those use. */
async function withOnly(job: Job, module: ir.Module, kernels: readonly ir.Definition[]): Promise<ir.Module> {
  const globals = readGlobals(module, new ir.DebugInfo(module)).map(({ symbol }) => symbol);
  const kept = [...kernels.map(({ name }) => ir.symbolOf(name)), ...globals, '__offload_*'];
  await writeFile(join(job.folder, 'kept.txt'), kept.join('\n'));
  const flags = ['-S', '-passes=internalize,globaldce', '-internalize-public-api-file=kept.txt'];
  return ir.parseModule((await runTool('opt', flags, { cwd: job.folder, input: ir.printModule(module) })).stdout);
}

/** The kernels that lead to a function whose body the front end refused. */
function refusedInSource(job: Job, { module, refusals = [] }: Translation): Failures {
  const failures: Failures = new Map();
  const kernels = module.definitions.filter(ir.isKernel);
  for (const [index, refusal] of refusals.entries()) {
    const users = usersOf(module, (name) => name.includes(`${REFUSAL}${index}_`));
    const error = fail('OL_ERRC_COMPILE_FAILURE', advise(job, refusal));
    for (const kernel of kernels) if (users.has(kernel.name) && !failures.has(kernel)) failures.set(kernel, error);
  }
  return failures;
}

/** Builds the kernels that can be built, and adds the others to `failures`. It throws if none can. */
async function buildTheRest(job: Job, translation: Translation, generate: Generate, failures: Failures): Promise<Code> {
  const { module, refusals = [] } = translation;
  const all = module.definitions.filter(ir.isKernel);
  const build = async (kernels: readonly ir.Definition[]): Promise<Code> => {
    const isWhole = kernels.length === all.length && refusals.length === 0;
    const part = isWhole ? copyOf(module) : await withOnly(job, module, kernels);
    return generate(part, readSignatures(part));
  };
  const blame = async (kernels: readonly ir.Definition[], error: unknown): Promise<void> => {
    if (!isKernelsFault(error)) throw error;
    if (kernels.length === 1) return void failures.set(kernels[0], error);
    const middle = kernels.length >> 1;
    for (const half of [kernels.slice(0, middle), kernels.slice(middle)]) {
      await build(half).catch((cause: unknown) => blame(half, cause));
    }
  };
  const others = (): ir.Definition[] => all.filter((kernel) => !failures.has(kernel));
  if (all.length > 0 && others().length === 0) throw failures.get(all[0]) as OffloadError;
  return build(others()).catch(async (error: unknown) => {
    if (others().length < 2 || !isKernelsFault(error)) throw error;
    // If this fails too, no kernel is to blame.
    await build([]);
    await blame(others(), error);
    if (others().length === 0) throw error;
    return build(others());
  });
}

function refusedSignatures(module: ir.Module, failures: Failures): KernelSignature[] {
  if (failures.size === 0) return [];
  const debug = new ir.DebugInfo(module);
  return [...failures].map(([kernel, { message }]) => ({
    ...namesOf(debug, kernel),
    parameters: [],
    refusal: message,
  }));
}

/** Builds a translated source with a backend's `generate`. */
export async function buildKernels(job: Job, translation: Translation, generate: Generate): Promise<Build> {
  const { module, files, skipped = [] } = translation;
  const { kernels: names = [] } = job;
  if (!module.definitions.some(ir.isKernel) && hasTargetRegions(job)) throw fail('OL_ERRC_COMPILE_FAILURE', USE_OPENMP);
  const symbols = takeRequestedSymbols(module, names);
  const failures = refusedInSource(job, translation);
  const { bytes, record } = await buildTheRest(job, translation, generate, failures);

  const kernels = [...record.kernels, ...refusedSignatures(module, failures)].map((kernel) => {
    const requestedAs = names.filter((_, index) => symbols[index] === kernel.symbol);
    if (requestedAs.length === 0) return kernel;
    if (kernel.refusal === undefined) return { ...kernel, requestedAs };
    throw fail('OL_ERRC_COMPILE_FAILURE', `${requestedAs[0]} cannot be built for ${job.target}: ${kernel.refusal}`);
  });
  const notes = skipped.length === 0 ? {} : { skipped: skipped.slice(0, MOST_SKIPPED_RECORDED) };
  return { bytes, files, record: { ...record, kernels, ...notes } };
}
