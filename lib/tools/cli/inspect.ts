import { typeName } from '../../core/parameters';
import type { KernelSignature } from '../../core/signature';
import { readImage } from '../../image';
import { type Command, readInput } from './command';

function describeKernel({ name, symbol, parameters, refusal }: KernelSignature): string[] {
  if (refusal !== undefined) return [`left out ${name}: ${refusal}`];
  return [
    `kernel ${name}${symbol === name ? '' : ` (${symbol})`}`,
    ...parameters.map(
      ({ name, type, offset, size }) => `  ${name}: ${typeName(type)}  (offset ${offset}, size ${size})`,
    ),
  ];
}

/** `llvm-offload inspect IMAGE`. */
export const inspectCommand: Command = {
  summary: "show an image's kernels and their parameters",
  operand: 'IMAGE',
  run(_, path) {
    const { format, target, kernels, globals } = readImage(readInput(path));
    const lines = [
      `${path}: ${format} image${target === null ? '' : ` for ${target}`}`,
      ...(kernels?.flatMap(describeKernel) ?? ['Its kernels cannot be read; launch them with a params list.']),
      ...(globals ?? []).map(({ name, type }) => `global ${name}${type === undefined ? '' : `: ${typeName(type)}`}`),
    ];
    return { text: lines.join('\n'), data: { format, target, kernels, globals } };
  },
};
