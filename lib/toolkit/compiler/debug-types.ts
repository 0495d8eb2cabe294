// Turns the types of clang's debug information into ours. Sizes and offsets are clang's, never worked out again.
import { alignmentOf, type Field, type OpaqueType, sizeOf, TYPE_LIMITS, type ValueType } from '../../core/parameters';
import { isScalar, type Scalar } from '../../core/scalars';
import { type DebugInfo, type DebugNode, unquote } from '../ir';

const TRANSPARENT_TAGS = /^DW_TAG_(typedef|(const|volatile|restrict|atomic)_type|template_alias)$/;
const POINTER_TAGS = /^DW_TAG_(pointer|reference|rvalue_reference)_type$/;

const SCALAR_PREFIXES: Record<string, string | undefined> = {
  DW_ATE_signed: 'i',
  DW_ATE_signed_char: 'i',
  DW_ATE_unsigned: 'u',
  DW_ATE_unsigned_char: 'u',
  DW_ATE_UTF: 'u',
  DW_ATE_float: 'f',
};

/** The 16-bit floats, by the names of clang's types and of CUDA's structs. */
const HALVES = new Map<string, Scalar>([
  ['_Float16', 'f16'],
  ['__fp16', 'f16'],
  ['__half', 'f16'],
  ['__bf16', 'bf16'],
  ['__nv_bfloat16', 'bf16'],
]);

/** Base classes are merged into their struct, so a type within `TYPE_LIMITS.depth` may be declared somewhat deeper. */
const DECLARED_DEPTH = 4 * TYPE_LIMITS.depth;

/** Structs behind this many pointers are opaque, which ends the walk through one that points to itself. */
const POINTER_DEPTH = 2;

interface Resolved {
  /** Undefined for void. */
  readonly node: DebugNode | undefined;
  readonly isConst: boolean;
  /** Its own, else that of the typedef nearest to it. */
  readonly name: string;
}

/** Where the walk through one type has got to. */
interface Walk {
  readonly debug: DebugInfo;
  /** How many types, and how many pointers among them, lead to the current one. */
  readonly depth: number;
  readonly pointers: number;
  /** The fields met so far, in all branches. */
  readonly total: { fields: number };
}

/** Ends the walk through a type that is beyond `TYPE_LIMITS`. The message continues "the type ...". */
export class TypeTooLarge extends Error {}

function bytesOf(bits: string | undefined): number {
  return Math.ceil(Number(bits ?? 0) / 8);
}

function opaque(name: string, size: number, alignment: number): OpaqueType {
  return { kind: 'opaque', name, size, alignment };
}

/** Looks through typedefs and qualifiers. */
function resolve(debug: DebugInfo, start: DebugNode | undefined): Resolved {
  let [node, isConst, name] = [start, false, ''];
  for (; node && TRANSPARENT_TAGS.test(node.fields.tag ?? ''); node = debug.node(node.fields.baseType)) {
    isConst ||= node.fields.tag === 'DW_TAG_const_type';
    name = unquote(node.fields.name) || name;
  }
  return { node, isConst, name: unquote(node?.fields.name) || name };
}

/** A declaration's name with its namespaces and classes, such as `blas::scale<float>`. */
export function qualifiedName(debug: DebugInfo, declaration: DebugNode | undefined): string {
  const names = [];
  for (
    let node = declaration;
    node && !/^DI(File|CompileUnit)$/.test(node.kind);
    node = debug.node(node.fields.scope)
  ) {
    names.push(unquote(node.fields.name).replace(/> (?=>)/g, '>'));
  }
  return names.filter(Boolean).reverse().join('::');
}

/** True for a `const` type, and for an array of one. */
export function isConstType(debug: DebugInfo, type: DebugNode | undefined): boolean {
  const { node, isConst } = resolve(debug, type);
  return isConst || (node?.fields.tag === 'DW_TAG_array_type' && isConstType(debug, debug.node(node.fields.baseType)));
}

function basicType({ fields }: DebugNode, name: string): ValueType {
  const size = bytesOf(fields.size);
  if (fields.encoding === 'DW_ATE_boolean') return 'bool';
  if (fields.encoding === 'DW_ATE_complex_float') return opaque('_Complex', size, size / 2);
  const scalar = `${SCALAR_PREFIXES[fields.encoding ?? '']}${size * 8}`;
  if (isScalar(scalar) && !name.includes('_BitInt')) return scalar;
  // nullptr_t has no size in the debug information.
  return opaque(name, size || 8, Math.min(size || 8, 16));
}

function pointerType(walk: Walk, { fields }: DebugNode): ValueType {
  const { debug } = walk;
  const size = bytesOf(fields.size) || 8;
  const pointee = debug.node(fields.baseType);
  if (resolve(debug, pointee).node?.kind === 'DISubroutineType') return opaque('function pointer', size, size);
  if (size !== 8) return opaque('pointer to shared or private memory', size, size);
  const element = readType({ ...walk, pointers: walk.pointers + 1 }, pointee);
  return {
    kind: 'pointer',
    direction: isConstType(debug, pointee) ? 'input' : 'inout',
    // An array may be any number of bytes of a type whose size is not known.
    element: sizeOf(element) > 0 ? element : opaque(resolve(debug, pointee).name || 'array', 1, 1),
  };
}

function arrayType(walk: Walk, { fields }: DebugNode): ValueType {
  const { debug } = walk;
  const element = readType(walk, debug.node(fields.baseType));
  // A flexible array has -1, and one of variable length has no number.
  const lengths = debug.tuple(fields.elements).map((range) => Math.max(0, Number(range?.fields.count) || 0));
  if (!fields.flags?.includes('DIFlagVector')) {
    return lengths.reduceRight<ValueType>((inner, length) => ({ kind: 'array', element: inner, length }), element);
  }
  const size = bytesOf(fields.size);
  const vector: ValueType = { kind: 'array', element, length: lengths[0], alignment: size };
  return sizeOf(vector) === size && element !== 'bool' ? vector : opaque('vector of bits', size, size);
}

/** Packing leaves no mark in the debug information but the offsets, so this is the most that they allow. */
function recordAlignment(members: readonly Field[], explicit: readonly number[], size: number): number {
  let alignment = Math.max(1, ...members.map(({ type }) => alignmentOf(type)));
  const allows = ({ type, offset }: Field): boolean => offset % Math.min(alignment, alignmentOf(type)) === 0;
  while (alignment > 1 && (size % alignment !== 0 || !members.every(allows))) alignment /= 2;
  return Math.max(alignment, ...explicit);
}

function recordType(walk: Walk, { fields }: DebugNode, name: string): ValueType {
  const { debug, total } = walk;
  const size = bytesOf(fields.size);
  const isUnion = fields.tag === 'DW_TAG_union_type';
  const spelling = `${isUnion ? 'union' : 'struct'} ${name}`.trim();
  if (walk.pointers >= POINTER_DEPTH || fields.flags?.includes('DIFlagFwdDecl')) return opaque(spelling, size, 1);
  const nodes = debug
    .tuple(fields.elements)
    .filter((node) => node !== undefined)
    .filter((node) => /^DW_TAG_(member|inheritance)$/.test(node.fields.tag ?? ''))
    .filter((node) => !node.fields.flags?.includes('DIFlagStaticMember'));
  total.fields += nodes.length;
  if (total.fields > TYPE_LIMITS.fields) {
    throw new TypeTooLarge(
      `has more than the limit of ${TYPE_LIMITS.fields} fields, counting those of the structs inside it`,
    );
  }
  const isBitField = (node: DebugNode): boolean => node.fields.flags?.includes('DIFlagBitField') ?? false;
  const members = nodes.map((node) => ({
    name: unquote(node.fields.name),
    type: readType(walk, debug.node(node.fields.baseType)),
    offset: isBitField(node) ? 0 : bytesOf(node.fields.offset),
  }));
  const explicit = [fields, ...nodes.map((node) => node.fields)].map(({ align }) => bytesOf(align));
  const alignment = recordAlignment(members, explicit, size);
  // The members of a base class or an anonymous struct are named as if they were the struct's own.
  const flattened = members
    .flatMap(({ name, type, offset }) =>
      name === '' && typeof type === 'object' && type.kind === 'struct'
        ? type.fields.map((field) => ({ ...field, offset: offset + field.offset }))
        : [{ name, type, offset }],
    )
    .filter(({ type }) => sizeOf(type) > 0);
  const names = new Set(flattened.map((field) => field.name));
  const isPlain =
    !isUnion &&
    !nodes.some((node) => isBitField(node) || /DIFlag(Artificial|Virtual)/.test(node.fields.flags ?? '')) &&
    names.size === flattened.length &&
    !names.has('') &&
    flattened.every(({ type, offset }) => offset + sizeOf(type) <= size);
  if (!isPlain) return opaque(spelling, size, alignment);
  return { kind: 'struct', ...(name === '' ? {} : { name }), fields: flattened, size, alignment };
}

/** A struct that a source declares for itself stays a struct, even if it is called `__half`. */
function isSourcesOwn(debug: DebugInfo, { kind, fields }: DebugNode): boolean {
  return (
    kind !== 'DIBasicType' && !/cuda[-_](halves|[fb][pf]16)\./.test(debug.node(fields.file)?.fields.filename ?? '')
  );
}

function readType(outer: Walk, type: DebugNode | undefined): ValueType {
  const walk = { ...outer, depth: outer.depth + 1 };
  if (walk.depth > DECLARED_DEPTH)
    throw new TypeTooLarge(`is nested deeper than the limit of ${TYPE_LIMITS.depth} levels`);
  const { node, name } = resolve(walk.debug, type);
  if (node === undefined) return opaque('void', 1, 1);
  const { tag = '', baseType, size } = node.fields;
  const half = size === '16' && !isSourcesOwn(walk.debug, node) ? HALVES.get(name) : undefined;
  if (half !== undefined) return half;
  if (node.kind === 'DIBasicType') return basicType(node, name);
  if (POINTER_TAGS.test(tag)) return pointerType(walk, node);
  if (tag === 'DW_TAG_array_type') return arrayType(walk, node);
  if (tag === 'DW_TAG_enumeration_type' && baseType) return readType(walk, walk.debug.node(baseType));
  if (/^DW_TAG_(structure|class|union)_type$/.test(tag)) return recordType(walk, node, name);
  return opaque(name || 'pointer to a member', bytesOf(size), Math.min(bytesOf(size) || 1, 8));
}

/** The type that a node of debug information describes. Throws `TypeTooLarge` rather than walk far past the limits. */
export function typeOf(debug: DebugInfo, type: DebugNode | undefined): ValueType {
  return readType({ debug, depth: 0, pointers: 0, total: { fields: 0 } }, type);
}
