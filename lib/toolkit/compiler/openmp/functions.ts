// The functions that a library defines: their signatures, from debug information, and C code that calls each.
import {
  alignmentOf,
  checkParameterLimits,
  checkValueType,
  layOut,
  sizeOf,
  structOf,
  typeName,
  type ValueType,
} from '../../../core/parameters';
import { messageOf } from '../../../core/errors';
import type { Scalar } from '../../../core/scalars';
import type { KernelSignature } from '../../../core/signature';
import * as ir from '../../ir';
import { tellOverloadsApart } from '../../../image/names';
import { qualifiedName, typeOf, TypeTooLarge } from '../debug-types';

/** A function of a library. It is called with one block of memory, which holds the arguments and then the result. */
export interface FunctionSignature extends KernelSignature {
  /** Null for `void`. */
  readonly result: { readonly type: ValueType; readonly offset: number } | null;
  readonly blockBytes: number;
  /** Why JavaScript cannot call it, if that is so. */
  readonly obstacle?: string;
}

type CallLayout = Pick<FunctionSignature, 'parameters' | 'result' | 'blockBytes'>;

// prettier-ignore
const C_SCALARS: Record<Scalar, string> = {
  i8: 'int8_t', u8: 'uint8_t', i16: 'int16_t', u16: 'uint16_t', i32: 'int32_t', u32: 'uint32_t', i64: 'int64_t',
  u64: 'uint64_t', f16: '_Float16', bf16: '__bf16', f32: 'float', f64: 'double', bool: 'bool',
};

/** A C type that is passed in the same registers as this one. Undefined if the debug information does not tell. */
function cTypeOf(type: ValueType): string | undefined {
  if (typeof type === 'string') return C_SCALARS[type];
  if (type.kind === 'pointer') return 'void *';
  if (type.kind === 'opaque') return undefined;
  if (type.kind === 'array') {
    const element = type.alignment === undefined ? cTypeOf(type.element) : undefined;
    return element && `typeof(${element}[${type.length}])`;
  }
  const natural = structOf(type.fields.map((field) => [field.name, field.type]));
  const members = type.fields.map(
    (field, index) => field.offset === natural.fields[index].offset && cTypeOf(field.type),
  );
  if (natural.size !== type.size || natural.alignment !== type.alignment || !members.every(Boolean)) return undefined;
  return `struct { ${members.map((member, index) => `${member} m${index};`).join(' ')} }`;
}

/** Whether C++ passes the type by a hidden pointer, because it has a copy constructor or a destructor. */
function isPassedByReference(debug: ir.DebugInfo, node: ir.DebugNode | undefined): boolean {
  while (node?.kind === 'DIDerivedType' && !/pointer|reference/.test(node.fields.tag ?? '')) {
    node = debug.node(node.fields.baseType);
  }
  return node?.fields.flags?.includes('DIFlagTypePassByReference') ?? false;
}

/** Where the arguments and the result lie in the block. It throws the reason if they cannot be passed. */
function layOutCall(debug: ir.DebugInfo, definition: ir.Definition, { fields }: ir.DebugNode): CallLayout {
  const [resultNode, ...parameterNodes] = debug.tuple(debug.node(fields.type)?.fields.types);
  if (ir.parametersOf(definition).includes('...')) throw new Error('it takes a variable number of arguments');
  if (parameterNodes[0]?.fields.flags?.includes('DIFlagObjectPointer')) throw new Error('it is a method');
  const variables = new Map(debug.tuple(fields.retainedNodes).map((node) => [node?.fields.arg, node]));
  const names = parameterNodes.map(
    (_, index) => ir.unquote(variables.get(`${index + 1}`)?.fields.name) || `arg${index}`,
  );
  const types = [...parameterNodes, ...(resultNode ? [resultNode] : [])].map((node, index) => {
    const [type, what] = [typeOf(debug, node), index < names.length ? `its parameter ${names[index]}` : 'its result'];
    checkValueType(type, what);
    if (cTypeOf(type) !== undefined && alignmentOf(type) <= 8 && !isPassedByReference(debug, node)) return type;
    throw new Error(
      `${what} is ${typeName(type)}, and only scalars, pointers and plain structs can be passed by value`,
    );
  });
  checkParameterLimits(types, 'it');
  const { offsets, end } = layOut(types);
  const places = types.map((type, index) => ({ type, offset: offsets[index], size: sizeOf(type) }));
  const parameters = names.map((name, index) => ({ name, ...places[index] }));
  return { parameters, result: places[names.length] ?? null, blockBytes: end };
}

/** A function that cannot be called from JavaScript is no error, since the source may only call it itself. */
function readFunction(debug: ir.DebugInfo, definition: ir.Definition, subprogram: ir.DebugNode): FunctionSignature {
  const symbol = ir.symbolOf(definition.name);
  const name = symbol.startsWith('_Z') ? qualifiedName(debug, subprogram) : symbol;
  try {
    return { name, symbol, ...layOutCall(debug, definition, subprogram) };
  } catch (error) {
    const obstacle = `${error instanceof TypeTooLarge ? 'one of its types ' : ''}${messageOf(error)}`;
    return { name, symbol, parameters: [], result: null, blockBytes: 0, obstacle };
  }
}

function functionsIn(module: ir.Module): FunctionSignature[] {
  const debug = new ir.DebugInfo(module);
  return module.definitions.flatMap((definition) => {
    const subprogram = debug.attachedTo(definition.head);
    const isHidden = /^define (internal|private|linkonce|available_)/.test(definition.head);
    return subprogram === undefined || isHidden ? [] : [readFunction(debug, definition, subprogram)];
  });
}

/** The functions that the host's code defines for others to call. Those that are static or inline are left out. */
export function readFunctions(modules: readonly ir.Module[]): FunctionSignature[] {
  // Two sources may both define a weak function, such as a template's instance.
  const bySymbol = new Map(modules.flatMap(functionsIn).map((each) => [each.symbol, each]));
  return tellOverloadsApart([...bySymbol.values()]) as FunctionSignature[];
}

/** The symbol of the C function that calls the function at this index with the arguments in a block. */
export function thunkName(index: number): string {
  return `llvm_offload_thunk_${index}`;
}

function thunkOf({ symbol, parameters, result }: FunctionSignature, index: number): string {
  const places = result === null ? parameters : [...parameters, result];
  const types = places.map((_, place) => `T${index}_${place}`);
  const values = places.map(({ offset }, place) => `*(${types[place]} *)(block + ${offset})`);
  const [resultType, store] = result === null ? ['void', ''] : [types.pop(), `${values.pop()} = `];
  const label = [...Buffer.from(symbol)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  return [
    ...places.map(({ type }, place) => `typedef ${cTypeOf(type)} T${index}_${place};`),
    `${resultType} function_${index}(${types.join(', ')}) __asm__("${label}");`,
    `[[gnu::visibility("default")]] void ${thunkName(index)}(char *block) { ${store}function_${index}(${values.join(', ')}); }`,
  ].join('\n');
}

/** C23 source with a thunk for each function that can be called. */
export function thunksOf(functions: readonly FunctionSignature[]): string {
  const thunks = functions.flatMap((each, index) => (each.obstacle === undefined ? [thunkOf(each, index)] : []));
  return ['#include <stdint.h>', ...thunks, ''].join('\n');
}
