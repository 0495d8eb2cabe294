// Gives the kernels and variables of an image built elsewhere what their symbols tell about their source.
import { sizeOf } from '../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../core/signature';
import { demangle, spell } from './demangle';

export function namedKernel(kernel: Omit<KernelSignature, 'name'>): KernelSignature {
  const source = demangle(kernel.symbol);
  const declared = source?.parameters?.length === kernel.parameters.length ? source.parameters : [];
  const typed = (parameter: Parameter, index: number): Parameter => {
    const type = declared[index]?.type;
    return type !== undefined && sizeOf(type) === parameter.size ? { ...parameter, type } : parameter;
  };
  return { name: source?.name ?? kernel.symbol, ...kernel, parameters: kernel.parameters.map(typed) };
}

export function namedGlobal(symbol: string): GlobalSignature {
  return { name: demangle(symbol)?.name ?? symbol, symbol };
}

/** Overloads share a name, so each gets its parameter types too: `fill(int *)`, `fill(float *)`. */
export function tellOverloadsApart(kernels: readonly KernelSignature[]): KernelSignature[] {
  const counts = new Map<string, number>();
  for (const { name } of kernels) counts.set(name, (counts.get(name) ?? 0) + 1);
  return kernels.map((kernel) => {
    if (counts.get(kernel.name) === 1) return kernel;
    const parameters = demangle(kernel.symbol)?.parameters;
    return { ...kernel, name: parameters ? `${kernel.name}(${spell(parameters)})` : kernel.symbol };
  });
}
