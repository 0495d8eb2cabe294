// Storing a value in memory: a number, or a whole struct.
import { typeName, type ValueType } from '../../core/parameters';
import type { Frame } from './frame';
import { elementsOf, fieldsOf } from './members';
import { checkWritable, noteChangeOf, type Place, toElement, toPlace } from './memory';
import { noteSharing, noteStore } from './references';
import { type Node, Unsupported } from './syntax';
import { describe } from './types';
import { membersOf, type Value } from './values';
import { temporaryFor } from './variables';

function isStructOf(value: Value, type: ValueType): boolean {
  return value.type.kind === 'struct' && typeName(value.type.struct) === typeName(type);
}

/**
 * True for a small struct of plain numbers. Inside a record it is stored field by field, because clang would copy it
 * as bytes, and so read again what the record's other members have already read.
 */
function isSmallAndFlat(type: ValueType): boolean {
  if (typeof type === 'string' || type.kind !== 'struct' || type.fields.length > 4) return false;
  return type.fields.every((field) => typeof field.type === 'string' && /^[fiu](32|64)$/.test(field.type));
}

/** The C that initializes an object of this type with the value. */
function initializer(frame: Frame, node: Node, value: Value, type: ValueType, isMember = true): string {
  if (typeof type === 'string') return toElement(frame, value, type).text;
  if (isStructOf(value, type) && !(isMember && isSmallAndFlat(type))) return value.code().text;
  let parts: string[] | undefined;
  if (type.kind === 'struct') {
    const fields = fieldsOf(frame, value);
    if (fields?.size === type.fields.length && type.fields.every(({ name }) => fields.has(name))) {
      parts = type.fields.map((field) => initializer(frame, node, fields.get(field.name) as Value, field.type));
    }
  } else if (type.kind === 'array') {
    const elements = elementsOf(frame, node, value);
    if (elements?.length === type.length) parts = elements.map((each) => initializer(frame, node, each, type.element));
  }
  if (parts !== undefined) return `{${parts.join(', ')}}`;
  throw new Unsupported(`${describe(value.type)} cannot be stored as a ${typeName(type)}; give exactly its members`);
}

/** True if JavaScript would store a read-only object that may be named elsewhere, where it could then be seen to change. */
function sharesReadOnly(value: Value): boolean {
  const { type } = value;
  if (type.kind === 'record') return !value.isLiteral || [...membersOf(value).values()].some(sharesReadOnly);
  return 'access' in type && type.access !== 'writable' && type.origins?.length !== 0;
}

/** `place = value`. All of the value is read before any of the place is written. */
export function store(frame: Frame, node: Node, place: Place, value: Value): void {
  checkWritable(place);
  const { type } = place;
  const target = place.code().text;
  const source =
    typeof type === 'string' ? toPlace(frame, value, place).text : initializer(frame, node, value, type, false);
  noteChangeOf(frame, place);
  if (typeof type !== 'string') noteStore(frame, 'replaces', typeName(type), place.origins);
  noteSharing(frame, value.type, place.origins);
  if (sharesReadOnly(value)) noteStore(frame, 'shares', typeName(type), place.origins);
  if (typeof type === 'string' || isStructOf(value, type)) return frame.emit(`${target} = ${source};`);
  const name = frame.translation.pass.typedefs.nameOf(type);
  if (type.kind === 'struct') frame.emit(`${target} = (${name})${source};`);
  else frame.emit(`__builtin_memcpy(${target}, ((${name})${source}), sizeof(${name}));`);
}

/** A struct as it is now, so that `[a[i], a[j]] = [a[j], a[i]]` exchanges two. Any other value is left as it is. */
export function copyOf(frame: Frame, node: Node, value: Value): Value {
  if (value.type.kind !== 'struct') return value;
  const { name } = temporaryFor(frame, node, 'copy');
  frame.emit(`const ${frame.translation.pass.typedefs.nameOf(value.type.struct)} ${name} = ${value.code().text};`);
  return { type: { ...value.type, access: 'by value' }, stable: true, code: () => ({ text: name, type: 'void' }) };
}
