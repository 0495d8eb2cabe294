// Global constructors and destructors. liboffload runs them by launching kernels of fixed names, which LLVM's back ends
// for GPUs make from the lists in the IR. This makes the same kernels.
import * as ir from '../../toolkit/ir';

const LISTS: Record<string, string | undefined> = { '@llvm.global_ctors': 'init', '@llvm.global_dtors': 'fini' };

/** Replaces the lists by kernels, and returns their names. The plugins look for those among the image's symbols. */
export function addConstructorKernels(module: ir.Module): string[] {
  const kernels: string[] = [];
  module.lines = module.lines.flatMap((line) => {
    const stage = LISTS[ir.parseVariable(line)?.name ?? ''];
    if (stage === undefined) return line;
    const calls = [...line.matchAll(new RegExp(`\\{ i32 (\\d+), ptr (@${ir.NAME})`, 'g'))]
      .sort((a, b) => Number(a[1]) - Number(b[1]))
      .map(([, , callee]) => `call void ${callee}()`);
    if (stage === 'fini') calls.reverse();
    for (const name of [`@nvptx$device$${stage}`, `@amdgcn.device.${stage}`]) {
      const blocks = [{ label: '', lines: [...calls, 'ret void'] }];
      module.definitions.push({ name, head: `define ptx_kernel void ${name}()`, blocks });
      kernels.push(name);
    }
    // The CUDA plugin insists on finding one function's address, and on somewhere to write the bounds of its list.
    return ['object_all_65535', 'start', 'end'].map((part) => `@__${stage}_array_${part} = global ptr null`);
  });
  return kernels;
}
