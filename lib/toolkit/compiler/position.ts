// Finds the kernels that read where their thread is in the launch. Run as one thread, they would do a part of their work.
import * as ir from '../ir';

/** AMD's kernels read the sizes from the dispatch packet, or from their hidden arguments. */
const INTRINSIC =
  /^@llvm\.(nvvm\.read\.ptx\.sreg\.n?(tid|ctaid)|amdgcn\.(workitem\.id|workgroup\.id|dispatch\.ptr|implicitarg\.ptr))\b/;
const ASSEMBLY = /\basm [^"]*"[^"]*%n?(tid|ctaid)\b/;
const STAND_IN = '@llvm.nvvm.read.ptx.sreg.tid';

/** It reads the position only to say which thread has failed a check. */
const REPORTER = /__offload_write_report/;

/** The names of the functions that read a thread's or a group's index or size, themselves or through what they call. */
export function positionReaders({ lines, definitions }: ir.Module): Set<string> {
  const user = (name: string, code: string[]): ir.Definition => ({
    name,
    head: '',
    blocks: [{ label: '', lines: code.map((line) => (ASSEMBLY.test(line) ? STAND_IN : line)) }],
  });
  const functions = definitions
    .filter(({ name }) => !REPORTER.test(name))
    .map((definition) => user(definition.name, ir.linesOf(definition)));
  // A table of functions, such as a class's virtual ones, leads to each of them.
  const variables = lines.flatMap((line) => {
    const variable = ir.parseVariable(line);
    return variable ? [user(variable.name, [variable.rest])] : [];
  });
  return ir.functionsLeadingTo({ lines, definitions: [...functions, ...variables] }, (name) => INTRINSIC.test(name));
}
