// The releases of liboffload that are known, what each can do, and how a loaded library is told to be one of them.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { refuse } from '../lib/core/errors';
import { struct, type StructType, type ValueType } from '../lib/core/parameters';
import { table as table22 } from './generated/llvm-22/table';
import { table as table23 } from './generated/llvm-23/table';
import { table as table24 } from './generated/llvm-24/table';
import type { Installation } from './installation';
import type { NativeLibrary, Pointer } from './native';

/** The declarations of one release. */
export interface Table {
  readonly release: number;
  readonly functions: Record<string, Record<string, string>>;
  readonly structs: Record<string, Record<string, string>>;
  /** The type of the answer to each `OL_*_INFO_*` query. */
  readonly answers: Record<string, string>;
}

/** Every known release, oldest first. */
export const TABLES: readonly Table[] = [table22, table23, table24];
/** It has every function and query of those before it. */
const newest = table24;

/** Null for success, else the address of an `ol_error_struct_t`. */
export type Result = bigint | null;
/** A function of liboffload. koffi checks no argument, so the caller must. */
export type NativeFunction = (...args: (Pointer | number | string)[]) => Result;
/** The name of a function that some release has. */
export type FunctionName = keyof typeof newest.functions;
/** liboffload's functions by name. Those that the release lacks are missing. */
export type Functions = Readonly<Record<FunctionName, NativeFunction>>;

/** The type of the answer to each query that some release has. */
export const ANSWER_TYPES = newest.answers;

/** The first release with each ability that has no function or query of its own to tell it by. */
const ABILITIES = {
  'host device': 23,
  'choice of platforms': 23,
  'launch properties': 23,
  'unloading PTX': 23,
  'cap on shared memory': 23,
};

/** Something that only some releases have: a function, a query, or another ability. */
export type Feature = FunctionName | keyof typeof ANSWER_TYPES | keyof typeof ABILITIES;

/** The first release that has a feature. */
export function firstReleaseWith(feature: Feature): number {
  const table = TABLES.find(({ functions, answers }) => feature in functions || feature in answers);
  return table?.release ?? ABILITIES[feature as keyof typeof ABILITIES];
}

const FIELD_TYPES: Record<string, ValueType | undefined> = { bool: 'bool', uint32_t: 'u32', float: 'f32' };

/** The size and the offsets of one of a table's structs. */
export function structLayout(name: string, table: Table = table23): StructType {
  const typeOf = (type: string): ValueType =>
    type in table.structs ? structLayout(type, table) : (FIELD_TYPES[type] ?? 'u64');
  return struct(Object.fromEntries(Object.entries(table.structs[name]).map(([field, type]) => [field, typeOf(type)])));
}

/** The byte offset of each field of a struct. The structs that the package uses are the same in every release. */
export function offsetsOf<Name extends keyof typeof table23.structs>(
  name: Name,
): Record<keyof (typeof table23.structs)[Name] | 'end', number> {
  const { fields, size } = structLayout(name);
  return Object.fromEntries([...fields.map((field) => [field.name, field.offset]), ['end', size]]) as never;
}

const USE_A_RELEASE = 'Install LLVM 22 or 23, and set LLVM_OFFLOAD_PREFIX to it.';

/** The table whose functions are exactly those that the library exports. `OL_VERSION` is the same in every release. */
export function tableFor(library: Pick<NativeLibrary, 'symbol'>, path: string): Table {
  const names = Object.keys(newest.functions);
  const exported = new Set(names.filter((name) => library.symbol(name) !== null));
  const table = TABLES.find(({ functions }) => names.every((name) => exported.has(name) === name in functions));
  if (table !== undefined) return table;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `${path} has an unknown ABI: its functions are not those of LLVM 22, 23 or the known snapshot of 24. ${USE_A_RELEASE}`,
  );
}

/** The development snapshot that the newest table was generated from. */
export const SNAPSHOT = {
  release: 24,
  date: '2026-10-25',
  digest: '2073efc26965e07b98c3b46d6e5f61dff88cfa206d4aede56e2c452d06c06184',
};

/** A hash of a header's declarations, which its comments and its formatting do not change. */
export function headerDigest(header: string): string {
  return createHash('sha256')
    .update(header.replace(/\/\/.*|\s/g, ''))
    .digest('hex');
}

/**
 * Refuses any snapshot but the known one. Between snapshots, parameters are added and enumerators renumbered with no
 * change to the library's symbols, so only the header that was installed with it can tell.
 */
export function checkSnapshot({ prefix, release, liboffload }: Installation): void {
  if (release < SNAPSHOT.release) return;
  const header = join(prefix, 'include', 'offload', 'OffloadAPI.h');
  const problem = !existsSync(header)
    ? `its ABI cannot be told without ${header} (Debian: apt install liboffload-${release}-dev)`
    : headerDigest(readFileSync(header, 'utf8')) !== SNAPSHOT.digest
      ? `it has an unknown ABI: ${header} declares other things than the snapshot of ${SNAPSHOT.date} did`
      : null;
  if (problem === null) return;
  throw refuse('OL_ERRC_UNSUPPORTED', `${liboffload} is a development snapshot, and ${problem}. ${USE_A_RELEASE}`);
}
