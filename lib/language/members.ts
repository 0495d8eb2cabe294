// Reading a part of a value, whatever its kind.
import { builtinMember } from './builtins';
import type { Frame } from './frame';
import { fieldOf, lengthOf, load } from './memory';
import { Unsupported } from './syntax';
import { describe } from './types';
import type { Value } from './values';

/** `object.name`. */
export function member(frame: Frame, object: Value, name: string): Value {
  const { type } = object;
  if (type.kind === 'builtin') return builtinMember(type.path, name);
  if (type.kind === 'struct') return load(frame, fieldOf(object, name));
  if (type.kind !== 'array')
    throw new Unsupported(`${describe(type)} has no ${name} in a kernel; use operators and Math`);
  if (name === 'length') return lengthOf(object);
  throw new Unsupported(`an array in a kernel has elements and a length, but no ${name}; loop over its elements`);
}
