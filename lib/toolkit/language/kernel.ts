import { fileURLToPath } from 'node:url';
import { compileImage, type CompileImageOptions } from '../compiler';
import { refuse, show } from '../../core/errors';
import { isCount } from '../../core/numbers';
import { checkOptions } from '../../core/options';
import { checkParameterTypes, type ParameterType } from '../../core/parameters';
import { settings } from '../../core/settings';
import { checkDevice, type Device } from '../../runtime/device';
import type { Kernel } from '../../runtime/kernel';
import type { Dims } from '../../runtime/launch-size';
import { LARGEST_GROUP, withLengths } from './layout';
import type { KernelFunction } from './thread';
import type * as translation from './translate';
import { type AnyFunction, checkFunctionAndUses, type UsesOptions } from './uses';

/** The options of `kernel`. */
export interface KernelOptions extends UsesOptions {
  /** The size of its groups. A launch gets it by default, and is refused if it names another. */
  readonly groupSize?: Dims;
  /** Leaves out the checks of indices. A bad index can then overwrite any memory, or lose the device. */
  readonly unchecked?: boolean;
}

const OPTIONS = ['uses', 'groupSize', 'unchecked'];

/** A kernel written in TypeScript. `offload` and `queue.launch` take it as it is, and compile it at its first use on a device. */
export interface TypeScriptKernel<P extends readonly ParameterType[] = readonly ParameterType[]> {
  /** Its name in the C source and in images: `kernel`, or `NAME_kernel` for a named function. */
  readonly name: string;
  /** The parameters as the C source takes them, each array with its length: the list for `program.kernel`. */
  readonly params: P;
  /** @internal What a refused launch calls them. */
  readonly parameterNames: readonly string[];
  /** The C that it is translated to. Under `LLVM_OFFLOAD_CHECK=1` that names the files and lines of its statements. */
  readonly source: string;
  /** True if it reads `globalId`, `localId`, `groupId` or `laneId`, and so is meant for more than one thread. */
  readonly readsPosition: boolean;
  /** True if it has barriers, shared arrays or warp operations, so that a launch must not make a smaller group. */
  readonly needsWholeGroups: boolean;
  /** The group size that it was declared with, if any. */
  readonly groupSize: Dims | undefined;
  /** Loads it on a device, from `LLVM_OFFLOAD_IMAGES` or by compiling it. The result is remembered until its program is disposed. */
  compile(device: Device): Promise<Kernel<P>>;
  /** @internal What errors call it: its name, or for want of one its file and line. */
  readonly label: string;
  /** @internal What `compile` has given for a device, if that is still loaded. */
  compiledOn(device: Device): Kernel<P> | undefined;
  /** Compiles it for a target such as `sm_90` or `gfx90a`, which need not be present. */
  compileImage(options: Pick<CompileImageOptions, 'target' | 'format'>): Promise<Uint8Array>;
}

interface Compilation<P extends readonly ParameterType[]> {
  readonly source: string;
  readonly result: Promise<Kernel<P>>;
  kernel?: Kernel<P>;
}

/** A copy of a declared group size. */
function checkGroupSize(size: Dims): Dims {
  const axes: readonly unknown[] = typeof size === 'object' && Array.isArray(size) ? [...size] : [size];
  if (axes.length >= 1 && axes.length <= 3 && axes.every(isCount)) {
    const threads = axes.reduce((product, count) => product * count, 1);
    if (threads >= 1 && threads <= LARGEST_GROUP)
      return typeof size === 'number' ? size : (Object.freeze(axes) as Dims);
  }
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `groupSize is ${show(size)}; give a whole number or [x, y, z], for 1 to ${LARGEST_GROUP} threads in all`,
  );
}

/** The file and line from which a function has been called, as a stack trace names them. */
function callerOf(called: AnyFunction): string | undefined {
  const trace: { stack?: unknown } = {};
  Error.captureStackTrace(trace, called);
  const [, file, line] = /^\s+at (?:.*? \()?(.+):(\d+):\d+\)?$/m.exec(String(trace.stack)) ?? [];
  return file && `${file.startsWith('file://') ? fileURLToPath(file) : file}:${line}`;
}

/**
 * A kernel from a function, which each thread runs. The function's source is translated at once, and what a kernel
 * cannot do is refused here. It sees its parameters, `Math`, and the outside names that `uses` lists.
 */
export function kernel<const P extends readonly ParameterType[]>(
  params: P,
  fn: KernelFunction<P>,
  options?: KernelOptions,
): TypeScriptKernel<P> {
  checkParameterTypes(params);
  const { uses, groupSize: givenSize, unchecked = false } = checkOptions(options, OPTIONS, 'kernel');
  checkFunctionAndUses('kernel', fn, uses);
  const groupSize = givenSize === undefined ? undefined : checkGroupSize(givenSize);
  if (typeof unchecked !== 'boolean') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `unchecked is ${show(unchecked)}; give true or false`);
  }
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- A program with only C kernels never loads it.
  const { Translator } = require('./translate') as typeof translation;
  const counted = Object.freeze(params.map(withLengths)) as P;
  const name = typeof fn.name === 'string' && /^[A-Za-z][A-Za-z0-9]*$/.test(fn.name) ? `${fn.name}_kernel` : 'kernel';
  const translator = new Translator({ fn, uses, params: counted, name, groupSize, unchecked });
  const plain = translator.translate(false);
  const { readsPosition, needsWholeGroups, parameterNames } = plain;
  const label = name === 'kernel' ? (callerOf(kernel) ?? name) : name;
  const rules = { groupSize, needsWholeGroups, readsPosition };
  let checked: translation.Translated | undefined;
  const compilations = new WeakMap<Device, Compilation<P>>();

  function current(): translation.Translated {
    return settings.check ? (checked ??= translator.translate(true)) : plain;
  }

  return {
    name,
    readsPosition,
    needsWholeGroups,
    groupSize,
    params: counted,
    label,
    parameterNames,
    get source() {
      return current().source;
    },
    compiledOn(device) {
      const known = compilations.get(device);
      return known?.source === current().source && known.kernel?.program.disposed === false ? known.kernel : undefined;
    },
    async compile(device) {
      checkDevice(device);
      const { source, explain } = current();
      const known = compilations.get(device);
      if (known?.source === source && known.kernel?.program.disposed !== true) return known.result;
      // eslint-disable-next-line @typescript-eslint/no-require-imports -- It brings the toolchain with it.
      const { loadOrCompile } = require('./precompiled') as typeof import('./precompiled');
      const compilation: Compilation<P> = {
        source,
        result: loadOrCompile(device, source, name).then(
          (program) =>
            (compilation.kernel = program.keptKernel(name, counted, {
              ...rules,
              label,
              explain: (message) => explain(message, label),
            })),
        ),
      };
      compilations.set(device, compilation);
      // A missing compiler may be installed before the next call.
      compilation.result.catch(() => compilations.get(device) === compilation && compilations.delete(device));
      return compilation.result;
    },
    async compileImage(imageOptions) {
      checkOptions(imageOptions, ['target', 'format'], 'compileImage');
      return compileImage(current().source, imageOptions);
    },
  };
}
