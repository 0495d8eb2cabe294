import { compileImage, type CompileImageOptions } from '../compiler';
import { checkOptions } from '../../core/options';
import { checkParameterTypes, type ParameterType } from '../../core/parameters';
import { settings } from '../../core/settings';
import { checkDevice, type Device } from '../../runtime/device';
import type { Kernel } from '../../runtime/kernel';
import { withLengths } from './layout';
import { loadOrCompile } from './precompiled';
import type { KernelFunction } from './thread';
import type * as translation from './translate';
import { checkFunctionAndUses, type UsesOptions } from './uses';

/** A kernel written in TypeScript. `offload` takes it as it is, and `queue.launch` takes what `compile` gives. */
export interface TypeScriptKernel<P extends readonly ParameterType[] = readonly ParameterType[]> {
  /** Its name in the C source and in images: `kernel`, or `NAME_kernel` for a named function. */
  readonly name: string;
  /** The parameters as the C source takes them, each array with its length: the list for `program.kernel`. */
  readonly params: P;
  /** The C that it is translated to. Under `LLVM_OFFLOAD_CHECK=1` that has a check at every index. */
  readonly source: string;
  /** True if it reads `globalId`, `localId`, `groupId` or `laneId`, and so is meant for more than one thread. */
  readonly readsPosition: boolean;
  /** Loads it on a device, from `LLVM_OFFLOAD_IMAGES` or by compiling it. The result is remembered until its program is disposed. */
  compile(device: Device): Promise<Kernel<P>>;
  /** Compiles it for a target such as `sm_90` or `gfx90a`, which need not be present. */
  compileImage(options: Pick<CompileImageOptions, 'target' | 'format'>): Promise<Uint8Array>;
}

interface Compilation<P extends readonly ParameterType[]> {
  readonly source: string;
  readonly result: Promise<Kernel<P>>;
  kernel?: Kernel<P>;
}

/**
 * A kernel from a function, which each thread runs. The function's source is translated at once, and what a kernel
 * cannot do is refused here. It sees its parameters, `Math`, and the outside names that `uses` lists.
 */
export function kernel<const P extends readonly ParameterType[]>(
  params: P,
  fn: KernelFunction<P>,
  options?: UsesOptions,
): TypeScriptKernel<P> {
  checkParameterTypes(params);
  const uses = checkFunctionAndUses('kernel', fn, options);
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- A program with only C kernels never loads it.
  const { Translator } = require('./translate') as typeof translation;
  const counted = Object.freeze(params.map(withLengths)) as P;
  const name = typeof fn.name === 'string' && /^[A-Za-z][A-Za-z0-9]*$/.test(fn.name) ? `${fn.name}_kernel` : 'kernel';
  const translator = new Translator({ fn, uses, params: counted, name });
  const { source: plainSource, readsPosition } = translator.translate(false);
  let checkedSource: string | undefined;
  const compilations = new WeakMap<Device, Compilation<P>>();

  function currentSource(): string {
    return settings.check ? (checkedSource ??= translator.translate(true).source) : plainSource;
  }

  return {
    name,
    readsPosition,
    params: counted,
    get source() {
      return currentSource();
    },
    async compile(device) {
      checkDevice(device);
      const source = currentSource();
      const known = compilations.get(device);
      if (known?.source === source && known.kernel?.program.disposed !== true) return known.result;
      const compilation: Compilation<P> = {
        source,
        result: loadOrCompile(device, source, name).then(
          (program) => (compilation.kernel = program.markInternal().kernel(name, counted)),
        ),
      };
      compilations.set(device, compilation);
      // A missing compiler may be installed before the next call.
      compilation.result.catch(() => compilations.get(device) === compilation && compilations.delete(device));
      return compilation.result;
    },
    async compileImage(imageOptions) {
      checkOptions(imageOptions, ['target', 'format'], 'compileImage');
      return compileImage(currentSource(), imageOptions);
    },
  };
}
