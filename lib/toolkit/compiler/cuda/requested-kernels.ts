// The kernels that the option `kernels` names. A variable that holds each one's address makes clang instantiate it, and
// tells us its symbol.
import { fail } from '../../../core/errors';
import * as ir from '../../ir';

const VARIABLE = '__offload_requested_';

/** The text to add after a source. In messages, line 1 of the file `kernels` is the first name. */
export function requestsFor(names: readonly string[]): string {
  const request = (name: string, index: number): string =>
    `extern "C" { __attribute__((device)) auto *${VARIABLE}${index} = &${name}; }\n`;
  return names.length === 0 ? '' : `\n\n#line 1 "kernels"\n${names.map(request).join('')}`;
}

/** The symbol of each name. The variables are emptied, since a GPU's image need not be able to hold such an address. */
export function takeRequestedSymbols(module: ir.Module, names: readonly string[]): string[] {
  if (names.length === 0) return [];
  const kernels = new Set(module.definitions.filter(ir.isKernel).map(({ name }) => name));
  const targets = new Map<string, string>();
  module.lines = module.lines.map((line) => {
    const variable = line.startsWith(`@${VARIABLE}`) ? ir.parseVariable(line) : null;
    if (variable === null) return line;
    targets.set(variable.name, ir.namesIn(variable.rest, '@')[0]);
    return `${variable.name} = internal addrspace(1) global ptr null`;
  });
  return names.map((name, index) => {
    const target = targets.get(`@${VARIABLE}${index}`) ?? '';
    if (kernels.has(target)) return ir.symbolOf(target);
    throw fail(
      'OL_ERRC_COMPILE_FAILURE',
      `kernels[${index}] is ${name}, which is not a kernel that the source defines`,
    );
  });
}
