import { compile, compileImage, type CompileImageOptions } from '../compiler';
import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import { checkParameterTypes, type ParameterType } from '../core/parameters';
import { settings } from '../core/settings';
import { checkDevice, type Device } from '../runtime/device';
import type { Kernel } from '../runtime/kernel';
import { withLengths } from './layout';
import type { KernelFunction } from './thread';
import type * as translator from './translate';

/** A kernel written in TypeScript. `offload` takes it as it is, and `queue.launch` takes what `compile` gives. */
export interface TypeScriptKernel<P extends readonly ParameterType[] = readonly ParameterType[]> {
  /** Its name in the C source and in images: `kernel`, or `NAME_kernel` for a named function. */
  readonly name: string;
  /** The parameters as the C source takes them, each array with its length: the list for `program.kernel`. */
  readonly params: P;
  /** The C that it is translated to. Under `LLVM_OFFLOAD_CHECK=1` that has a check at every index. */
  readonly source: string;
  /** Compiles it for a device and loads it there. The result is remembered until its program is disposed. */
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
 * cannot do is refused here. It sees its parameters and `Math`, and no variable from outside.
 */
export function kernel<const P extends readonly ParameterType[]>(
  params: P,
  fn: KernelFunction<P>,
): TypeScriptKernel<P> {
  checkParameterTypes(params);
  if (typeof fn !== 'function') {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `kernel() got ${show(fn)}; give a function, such as (thread, x) => { ... }`,
    );
  }
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- A program with only C kernels never loads it.
  const { translate } = require('./translate') as typeof translator;
  const counted = Object.freeze(params.map(withLengths)) as P;
  const text = Function.prototype.toString.call(fn);
  const name = typeof fn.name === 'string' && /^[A-Za-z][A-Za-z0-9]*$/.test(fn.name) ? `${fn.name}_kernel` : 'kernel';
  const sources = new Map<boolean, string>();
  const compilations = new WeakMap<Device, Compilation<P>>();

  function currentSource(): string {
    const { check } = settings;
    if (!sources.has(check)) sources.set(check, translate(text, counted, { name, check }));
    return sources.get(check) as string;
  }

  currentSource();
  return {
    name,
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
        result: compile(device, source).then(
          (program) => (compilation.kernel = program.markInternal().kernel(name, counted)),
        ),
      };
      compilations.set(device, compilation);
      // A missing compiler may be installed before the next call.
      compilation.result.catch(() => compilations.get(device) === compilation && compilations.delete(device));
      return compilation.result;
    },
    async compileImage(options) {
      checkOptions(options, ['target', 'format'], 'compileImage');
      return compileImage(currentSource(), options);
    },
  };
}
