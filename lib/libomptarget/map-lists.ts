// Checks the lists and modifiers of a mapping call.
import { refuse, show } from '../core/errors';
import { isTypedArray } from '../core/scalars';
import { OPENMP_CODES, type Span, spanAt } from '../memory/spans';
import { checkKeys } from './depobj';
import type { MapItem, Modifiers } from './directives';
import type { MappingTable } from './mappings';

/** The host memory of an array that is mapped, or is to be. */
export function hostSpanOf(array: unknown, name: string): Span {
  if (isTypedArray(array)) return spanAt(array, name, OPENMP_CODES);
  throw refuse('OFFLOAD_FAIL', `${name} is ${show(array)}; only typed arrays are mapped, such as a Float32Array`);
}

/** The arrays of lists such as `{ to: [x, y] }`, in the order in which they were written, without the empty ones. */
export function readLists<Type extends string>(
  lists: unknown,
  types: readonly Type[],
  table: MappingTable | undefined,
): (Omit<MapItem, 'type'> & { type: Type })[] {
  checkKeys(lists, types, 'list');
  const items = [];
  for (const key in lists as object) {
    const [type, list] = [key as Type, (lists as Record<string, unknown>)[key]];
    if (list === undefined) continue;
    if (!Array.isArray(list))
      throw refuse('OFFLOAD_FAIL', `${type} is ${show(list)}; give a list, as in { ${type}: [x] }`);
    for (let index = 0; index < list.length; index++) {
      const [array, name] = [list[index] as unknown, `${type}[${index}]`];
      // An array that was transferred while it was mapped has lost its address, and must still be able to leave.
      const mayBeDetached = (type === 'release' || type === 'delete') && isTypedArray(array) && array.length === 0;
      const span = (mayBeDetached ? table?.spanOfEntered(array) : undefined) ?? hostSpanOf(array, name);
      if (span.byteLength > 0) items.push({ span, type, name });
    }
  }
  return items;
}

/** The modifiers among options whose names have been checked. */
export function readModifiers({ always, present }: Modifiers = {}): Modifiers {
  checkFlag(always, 'always');
  checkFlag(present, 'present');
  return { always, present };
}

function checkFlag(value: unknown, name: string): void {
  if (value === undefined || typeof value === 'boolean') return;
  throw refuse('OFFLOAD_FAIL', `${name} is ${show(value)}; give true or false`);
}
