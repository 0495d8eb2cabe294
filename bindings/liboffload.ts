// liboffload's functions and structs, declared from the generated table of the installed release.
import { refuse } from '../lib/core/errors';
import { struct, type StructType, type ValueType } from '../lib/core/parameters';
import { table as table22 } from './generated/llvm-22/table';
import { table as table23 } from './generated/llvm-23/table';
import type { Installation } from './installation';
import { bufferAt, type NativeLibrary, once, type Pointer, processLibrary, stringAt } from './native';
import { openRuntime } from './runtimes';

/** The declarations of one release. */
export interface Table {
  readonly release: number;
  readonly functions: Record<string, Record<string, string>>;
  readonly structs: Record<string, Record<string, string>>;
  /** The type of the answer to each `OL_*_INFO_*` query. */
  readonly answers: Record<string, string>;
}

export const TABLES: readonly Table[] = [table22, table23];

/** Null for success, else the address of an `ol_error_struct_t`. */
export type Result = bigint | null;
export type NativeFunction = (...args: (Pointer | number | string)[]) => Result;
export type FunctionName = Exclude<keyof typeof table23.functions, `${string}WithCodeLoc`>;

/** The loaded library. */
export interface Liboffload {
  readonly installation: Installation;
  readonly table: Table;
  /** All in LLVM 23's shape but `olLaunchKernel`. Those that the table lacks are missing. */
  readonly functions: Readonly<Record<FunctionName, NativeFunction>>;
  /** Whether `olLaunchKernel` takes one packed buffer, not an array of pointers. */
  readonly packsArguments: boolean;
}

/** The first function of the ABI after 23, which changes many signatures. */
const NEWER_SYMBOL = 'olCreateContext';

const FIELD_TYPES: Record<string, ValueType | undefined> = { bool: 'bool', uint32_t: 'u32', float: 'f32' };

/** The size and the offsets of one of a table's structs. */
export function structLayout(name: string, table: Table = table23): StructType {
  const typeOf = (type: string): ValueType =>
    type in table.structs ? structLayout(type, table) : (FIELD_TYPES[type] ?? 'u64');
  return struct(Object.fromEntries(Object.entries(table.structs[name]).map(([field, type]) => [field, typeOf(type)])));
}

/** The byte offset of each field of a struct. */
export function offsetsOf<Name extends keyof typeof table23.structs>(
  name: Name,
): Record<keyof (typeof table23.structs)[Name] | 'end', number> {
  const { fields, size } = structLayout(name);
  return Object.fromEntries([...fields.map((field) => [field.name, field.offset]), ['end', size]]) as never;
}

/** The table whose functions are exactly those that the library exports. `OL_VERSION` is the same in every release. */
export function tableFor(library: Pick<NativeLibrary, 'symbol'>, path: string): Table {
  const names = [...Object.keys(table23.functions), NEWER_SYMBOL];
  const exported = new Set(names.filter((name) => library.symbol(name) !== null));
  const table = TABLES.find(({ functions }) => names.every((name) => exported.has(name) === name in functions));
  if (table !== undefined) return table;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `${path} has an unknown ABI: its functions are neither LLVM 22's nor LLVM 23's, as in a development snapshot. ` +
      'Install one of those releases, and set LLVM_OFFLOAD_PREFIX to it.',
  );
}

export const loadLiboffload = once((): Liboffload => {
  const { installation, library } = openRuntime('liboffload');
  const table = tableFor(library, installation.liboffload as string);
  const declared = Object.entries(table.functions)
    .filter(([name]) => !name.endsWith('WithCodeLoc'))
    .map(([name, parameters]) => [name, library.bind(`void *${name}(${Object.values(parameters).join(', ')})`)]);
  const raw = Object.fromEntries(declared) as Record<FunctionName, NativeFunction>;
  if (table.release > 22) return { installation, table, functions: raw, packsArguments: false };
  const functions: typeof raw = {
    ...raw,
    olInit: () => raw.olInit(),
    olCreateEvent: (queue, _flags, event) => raw.olCreateEvent(queue, event),
    olMemUnregister: (device, pointer) => raw.olMemUnregister(device, pointer),
  };
  return { installation, table, functions, packsArguments: true };
});

export function readError(result: bigint): { code: number; details: string } {
  const { Code, Details, end } = offsetsOf('ol_error_struct_t');
  const view = new DataView(bufferAt(result, end));
  const details = view.getBigUint64(Details, true);
  return { code: view.getUint32(Code, true), details: details === 0n ? '' : stringAt(details) };
}

/** A C function fit to be a host function: it stores the time, as 64-bit seconds and then 32-bit microseconds. */
export const storeTimeFunction = once(() => processLibrary().symbol('uv_gettimeofday'));
