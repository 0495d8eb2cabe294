// Kernels that are compiled at their first launch on a device, such as what `kernel()` gives.
import { layOut, type ParameterType } from '../core/parameters';
import type { Device } from './device';
import { Kernel } from './kernel';
import type { SizeRules } from './launch-size';
import { CompilingLauncher, type Launcher } from './launcher';

/** Something that can be compiled for any device, such as what `kernel()` returns. */
export interface Compilable<Params extends readonly ParameterType[]> extends SizeRules {
  /** The kernel, compiled and loaded for a device. */
  compile(device: Device): Promise<Kernel<Params>>;
  /** Its name, for messages. */
  readonly name?: string;
  /** The list that the compiled kernel is declared with. Without it, a launch cannot take its arguments before the compile. */
  readonly params?: Params;
  /** @internal What messages call it, if that is not its name. */
  readonly label?: string;
  /** @internal */
  readonly parameterNames?: readonly string[];
  /** @internal What `compile` has given for a device, if it has, and that is still loaded. */
  compiledOn?(device: Device): Kernel<Params> | undefined;
}

type AnyCompilable = Compilable<readonly ParameterType[]>;

/** True for what has a `compile` method. */
export function isCompilable(value: unknown): value is AnyCompilable {
  return typeof (value as Partial<AnyCompilable> | null | undefined)?.compile === 'function';
}

/** What launches a `Kernel`, or a compilable one on this device. It refuses anything else. */
export function launcherFor(what: unknown, device: Device): Launcher {
  if (what instanceof Kernel || !isCompilable(what) || what.params === undefined) return Kernel.launcherOf(what);
  const compiled = what.compiledOn?.(device);
  if (compiled !== undefined) return Kernel.launcherOf(compiled);
  const { params, parameterNames } = what;
  const name = what.label ?? what.name ?? 'the kernel';
  const { offsets } = layOut(params);
  const parameters = params.map((type, index) => ({
    name: parameterNames?.[index] ?? `arg${index}`,
    type,
    offset: offsets[index],
  }));
  return new CompilingLauncher(device.record, { name, parameters, declared: true, rules: what }, async () => {
    const owner = await what.compile(device);
    return { kernel: Kernel.launcherOf(owner).kernel, owner };
  });
}
