// Checks a kernel's arguments that come as raw bytes, as olLaunchKernel's do, and finds the allocations behind them.
import { types } from 'node:util';
import { hex, type OffloadError, refuse, show } from '../core/errors';
import { alignmentOf, layOut, sizeOf, TYPE_LIMITS, type ValueType } from '../core/parameters';
import { type Allocation, findAllocation, requireAllocation } from '../memory/allocations';
import { writing } from '../memory/uses';
import { ArgumentBlock } from './argument-block';
import { findPointerProblem, Launch } from './launch';
import type { SymbolRecord } from './programs';

/** The refusal of a kernel's arguments. */
export function badArguments(kernel: SymbolRecord, problem: string): OffloadError {
  return refuse('OL_ERRC_INVALID_ARGUMENT', `${kernel.name}: ${problem}`);
}

function blockFor(kernel: SymbolRecord, sizes: readonly number[]): ArgumentBlock {
  const parameters = kernel.signature?.parameters;
  if (parameters === undefined) {
    // Only LLVM 22 needs the offsets. Each value is taken to be as aligned as its size allows, which holds for scalars.
    const { offsets, end } = layOut(
      sizes.map((size) => ({ kind: 'opaque', name: '', size, alignment: Math.min(size & -size, 8) })),
    );
    if (sizes.includes(0) || !(end <= TYPE_LIMITS.argumentBytes)) {
      throw badArguments(
        kernel,
        `ArgSizes is ${show(sizes)}; each must be 1 or more, and all ${TYPE_LIMITS.argumentBytes} at most`,
      );
    }
    return new ArgumentBlock(
      kernel.program.device,
      sizes.map((size, index) => ({ offset: offsets[index], size })),
    );
  }
  if (sizes.length !== parameters.length) {
    throw badArguments(kernel, `NumArgs is ${sizes.length}, and the kernel takes ${parameters.length}`);
  }
  parameters.forEach(({ name, size }, index) => {
    if (size !== sizes[index])
      throw badArguments(kernel, `ArgSizes[${index}] is ${sizes[index]}, and ${name} has ${size}`);
  });
  return (kernel.block ??= new ArgumentBlock(kernel.program.device, parameters));
}

/** The allocations that a value points into. What is known to be a pointer must be null or usable. */
function findPointers(
  kernel: SymbolRecord,
  values: DataView,
  type: ValueType,
  offset: number,
  name: string,
): Allocation[] {
  if (typeof type === 'string') return [];
  switch (type.kind) {
    case 'struct':
      return type.fields.flatMap((field) =>
        findPointers(kernel, values, field.type, offset + field.offset, `${name}.${field.name}`),
      );
    case 'array':
      return Array.from({ length: typeof type.element === 'string' ? 0 : type.length }, (_, index) =>
        findPointers(kernel, values, type.element, offset + index * sizeOf(type.element), `${name}[${index}]`),
      ).flat();
    case 'opaque':
      return Array.from({ length: type.size >> 3 }, (_, word) =>
        findAllocation(values.getBigUint64(offset + 8 * word, true)),
      ).filter((allocation) => allocation !== null);
    case 'pointer': {
      const address = values.getBigUint64(offset, true);
      if (address === 0n) return [];
      const allocation = requireAllocation(address, `${kernel.name}: ${name}`, 'OL_ERRC_INVALID_ARGUMENT');
      const addressLow = values.getInt32(offset, true);
      const problem = findPointerProblem(kernel.program.device, allocation, addressLow, alignmentOf(type.element));
      if (problem === null) return [allocation];
      const got = `${hex(address)}, in memory of ${allocation.location.name}`;
      throw refuse(problem.code, `${kernel.name}: ${name} takes ${problem.takes}, and got ${got}`);
    }
  }
}

/** A launch with these values, each in a typed array of at least its size. It has no shape yet. */
export function launchFromBytes(
  kernel: SymbolRecord,
  values: readonly unknown[],
  sizes: readonly number[],
  properties: Uint8Array | null,
): Launch {
  const block = blockFor(kernel, sizes);
  const launch = new Launch(kernel, block, properties);
  const allocations = block.extents.flatMap(({ offset, size }, index) => {
    const value = values[index];
    if (!types.isArrayBufferView(value) || value.buffer.byteLength === 0 || value.byteLength < size) {
      throw badArguments(
        kernel,
        `ArgPtrs[${index}] is ${show(value)}; give a typed array with the value's ${size} bytes`,
      );
    }
    block.valueBytes.set(new Uint8Array(value.buffer, value.byteOffset, size), offset);
    const { name = '', type = { kind: 'opaque', name, size, alignment: 1 } } =
      kernel.signature?.parameters[index] ?? {};
    return findPointers(kernel, block.values, type, offset, name);
  });
  // A pointer has no length, and so stands for its whole allocation.
  const uses = [...new Set(allocations)].map((allocation) =>
    writing({ address: allocation.base, byteLength: allocation.byteLength, allocation, array: null, order: 'loose' }),
  );
  launch.uses = [...uses, kernel.program.launchUse];
  return launch;
}
