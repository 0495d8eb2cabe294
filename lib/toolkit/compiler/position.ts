// Finds the kernels that read where their thread is in the launch. Run as one thread, they would do a part of their work.
import * as ir from '../ir';

/** AMD's kernels read the sizes from the dispatch packet, or from their hidden arguments. */
const INTRINSIC =
  /^@llvm\.(nvvm\.read\.ptx\.sreg\.n?(tid|ctaid)|amdgcn\.(workitem\.id|workgroup\.id|dispatch\.ptr|implicitarg\.ptr))\b/;
const ASSEMBLY = /\basm [^"]*"[^"]*%n?(tid|ctaid)\b/;

/** It reads the position only to say which thread has failed a check. */
const REPORTER = /__offload_write_report/;

/** The functions that lead to a name that `isTarget` accepts, through calls or through tables such as virtual ones. */
export function usersOf({ lines, definitions }: ir.Module, isTarget: (name: string) => boolean): Set<string> {
  const tables = lines.flatMap((line): ir.Definition[] => {
    const variable = ir.parseVariable(line);
    return variable ? [{ name: variable.name, head: '', blocks: [{ label: '', lines: [variable.rest] }] }] : [];
  });
  return ir.functionsLeadingTo({ lines, definitions: [...definitions, ...tables] }, isTarget);
}

/** The names of the functions that read a thread's or a group's index or size, themselves or through what they call. */
export function positionReaders(module: ir.Module): Set<string> {
  const definitions = module.definitions.filter(({ name }) => !REPORTER.test(name));
  const hasAssembly = (definition: ir.Definition): boolean =>
    ir.linesOf(definition).some((line) => ASSEMBLY.test(line));
  const inAssembly = new Set(definitions.filter(hasAssembly).map(({ name }) => name));
  const users = usersOf({ ...module, definitions }, (name) => INTRINSIC.test(name) || inAssembly.has(name));
  return new Set([...users, ...inAssembly]);
}
