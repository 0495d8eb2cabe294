// Reads 64-bit little-endian ELF files. The libraries that get them next follow every offset and index unchecked,
// and are not even told the file's size, so each one is checked here, whether or not we use it.
import { alignUp } from '../core/parameters';
import { damaged } from './info';

export const ELF_MAGIC = '\x7fELF';
export const MACHINES = { cuda: 190, amdgpu: 224, intel: 205, itanium: 50 } as const;
export const SYMBOL_TYPES = { object: 1, function: 2 } as const;

const SECTION_TYPES = { none: 0, symbols: 2, strings: 3, rela: 4, hash: 5, dynamic: 6, note: 7, empty: 8, rel: 9 };
const DYNAMIC_SYMBOLS = 11;
const GNU_HASH = 0x6ffffff6;
/** Sections of NVIDIA's own types that have a size but no bytes: global, local and shared memory. */
const CUDA_EMPTY_TYPES = [0x70000007, 0x70000009, 0x7000000a, 0x70000015];
const FIRST_RESERVED_INDEX = 0xff00;
const LOADED_SEGMENT = 1;

export interface Section {
  readonly name: string;
  readonly type: number;
  readonly writable: boolean;
  readonly size: number;
  readonly link: number;
  readonly info: number;
  readonly entrySize: number;
  /** Empty for a section that takes no room in the file. */
  readonly bytes: Buffer;
}

export interface ElfSymbol {
  readonly name: string;
  readonly type: number;
  readonly isLocal: boolean;
  readonly other: number;
  /** Where it is defined, if it is. */
  readonly section: Section | undefined;
}

export interface Note {
  readonly owner: string;
  readonly type: number;
  readonly bytes: Buffer;
}

export interface Elf {
  readonly osAbi: number;
  readonly abiVersion: number;
  readonly isRelocatable: boolean;
  readonly flags: number;
  readonly sections: readonly Section[];
  readonly symbols: readonly ElfSymbol[];
  readonly notes: readonly Note[];
  /** Where its last part ends. More bytes may follow. */
  readonly end: number;
}

/** Throws unless the condition holds. */
type Check = (holds: boolean, problem: string) => void;
/** Gives that part of the file, after checking that it lies inside. */
type Slice = (offset: number, size: number, what: string) => Buffer;

/** Beyond 2^53 the value is inexact, and still far outside any file. */
function wide(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset) + bytes.readUInt32LE(offset + 4) * 2 ** 32;
}

function records(table: Buffer, size: number): Buffer[] {
  return Array.from({ length: table.length / size }, (_, index) => table.subarray(index * size, (index + 1) * size));
}

function stringAt(table: Buffer, offset: number, check: Check): string {
  const end = offset < table.length ? table.indexOf(0, offset) : -1;
  check(end >= 0, `a name at byte ${offset} lies outside its string table of ${table.length} bytes`);
  return table.toString('utf8', offset, end);
}

function checkSegments(header: Buffer, slice: Slice, check: Check): void {
  const count = header.readUInt16LE(56);
  if (count === 0) return;
  check(header.readUInt16LE(54) === 56, `its program headers have ${header.readUInt16LE(54)} bytes each, not 56`);
  for (const [index, segment] of records(slice(wide(header, 32), count * 56, 'the segment table'), 56).entries()) {
    const size = wide(segment, 32);
    if (size > 0) slice(wide(segment, 8), size, `segment ${index}`);
    const fits = segment.readUInt32LE(0) !== LOADED_SEGMENT || size <= wide(segment, 40);
    check(fits, `segment ${index} is larger in the file than in memory`);
  }
}

function readSections(header: Buffer, slice: Slice, check: Check): Section[] {
  const count = header.readUInt16LE(60);
  const namesIndex = header.readUInt16LE(62);
  check(count > 0, 'it has no sections');
  check(header.readUInt16LE(58) === 64, `its section headers have ${header.readUInt16LE(58)} bytes each, not 64`);
  const headers = records(slice(wide(header, 40), count * 64, 'the section table'), 64);
  check(headers[namesIndex]?.readUInt32LE(4) === SECTION_TYPES.strings, `section ${namesIndex} holds no section names`);
  const names = slice(wide(headers[namesIndex], 24), wide(headers[namesIndex], 32), 'the table of section names');
  const isCuda = header.readUInt16LE(18) === MACHINES.cuda;
  return headers.map((record, index) => {
    const name = stringAt(names, record.readUInt32LE(0), check);
    const [type, size, link] = [record.readUInt32LE(4), wide(record, 32), record.readUInt32LE(40)];
    const isEmpty =
      type === SECTION_TYPES.none || type === SECTION_TYPES.empty || (isCuda && CUDA_EMPTY_TYPES.includes(type));
    check(link < count, `section ${index} refers to section ${link} of ${count}`);
    return {
      name,
      type,
      size,
      link,
      writable: (record[8] & 1) !== 0,
      info: record.readUInt32LE(44),
      entrySize: wide(record, 56),
      bytes: slice(isEmpty ? 0 : wide(record, 24), isEmpty ? 0 : size, `section ${index} (${name})`),
    };
  });
}

function entriesOf(section: Section, size: number, check: Check): Buffer[] {
  check(
    section.entrySize === size && section.size % size === 0,
    `${section.name} is not made of whole entries of ${size} bytes`,
  );
  return records(section.bytes, size);
}

function isSymbolTable(section: Section): boolean {
  return section.type === SECTION_TYPES.symbols || section.type === DYNAMIC_SYMBOLS;
}

function readSymbols(table: Section, sections: Section[], check: Check): ElfSymbol[] {
  const names = sections[table.link];
  check(names.type === SECTION_TYPES.strings, `${table.name} has no string table`);
  return entriesOf(table, 24, check).map((record) => {
    const index = record.readUInt16LE(6);
    check(
      index < sections.length || index >= FIRST_RESERVED_INDEX,
      `a symbol lies in section ${index}, which is absent`,
    );
    return {
      name: stringAt(names.bytes, record.readUInt32LE(0), check),
      type: record[4] & 0xf,
      isLocal: record[4] >> 4 === 0,
      other: record[5],
      section: index === 0 ? undefined : sections[index],
    };
  });
}

function checkRelocations(table: Section, sections: Section[], check: Check): void {
  const symbols = isSymbolTable(sections[table.link]) ? sections[table.link].size / 24 : 1;
  check(table.info < sections.length, `${table.name} applies to section ${table.info}, which is absent`);
  for (const record of entriesOf(table, table.type === SECTION_TYPES.rela ? 24 : 16, check)) {
    check(record.readUInt32LE(12) < symbols, `${table.name} refers to a symbol that is absent`);
  }
}

/** LLVM looks symbols up by these tables, walking their chains until it meets an end. */
function checkHashTable({ name, type, bytes }: Section, table: Section, check: Check): void {
  const problem = `the hash table ${name} does not fit its symbols`;
  const words = records(bytes, 4).map((word) => word.readUInt32LE(0));
  const symbols = table.size / 24;
  check(isSymbolTable(table) && words.length >= 2 && words[0] > 0, problem);
  if (type === GNU_HASH) {
    const [bucketCount, firstSymbol, maskCount] = words;
    const chainStart = 4 + 2 * maskCount + bucketCount;
    check(maskCount > 0 && firstSymbol <= symbols && chainStart + symbols - firstSymbol <= words.length, problem);
    const isStart = (symbol: number): boolean => symbol === 0 || (symbol >= firstSymbol && symbol < symbols);
    check(words.slice(chainStart - bucketCount, chainStart).every(isStart), problem);
    check(firstSymbol === symbols || (words[chainStart + symbols - firstSymbol - 1] & 1) === 1, problem);
    return;
  }
  check(words[1] === symbols && 2 + words[0] + symbols <= words.length, problem);
  // No chain can loop if nothing leads to a symbol twice.
  const links = words.slice(2, 2 + words[0] + symbols).filter((symbol) => symbol !== 0);
  check(links.every((symbol) => symbol < symbols) && new Set(links).size === links.length, problem);
}

function readNotes({ name, bytes }: Section, check: Check): Note[] {
  const notes: Note[] = [];
  for (let offset = 0; offset + 12 <= bytes.length;) {
    const ownerEnd = offset + 12 + bytes.readUInt32LE(offset);
    const start = alignUp(ownerEnd, 4);
    const end = start + bytes.readUInt32LE(offset + 4);
    check(end <= bytes.length, `a note runs past the end of ${name}`);
    const owner = bytes.toString('latin1', offset + 12, ownerEnd).split('\0')[0];
    notes.push({ owner, type: bytes.readUInt32LE(offset + 8), bytes: bytes.subarray(start, end) });
    offset = alignUp(end, 4);
  }
  return notes;
}

/** `kind` is what a message calls the file, such as "a cubin". */
export function readElf(file: Buffer, kind: string): Elf {
  const check: Check = (holds, problem) => {
    if (!holds) throw damaged(kind, problem);
  };
  let end = 0;
  const slice: Slice = (offset, size, what) => {
    check(offset + size <= file.length, `${what} ends at byte ${offset + size}, and there are only ${file.length}`);
    end = Math.max(end, offset + size);
    return file.subarray(offset, offset + size);
  };
  const header = slice(0, 64, 'the header');
  const fileType = header.readUInt16LE(16);
  check(header[6] === 1 && header.readUInt16LE(52) === 64, 'its header has an unknown version or size');
  check(fileType >= 1 && fileType <= 3, `its file type is ${fileType}`);
  const sections = readSections(header, slice, check);
  checkSegments(header, slice, check);
  const symbols = sections.filter(isSymbolTable).flatMap((table) => readSymbols(table, sections, check));
  for (const section of sections) {
    const { type, bytes, name } = section;
    if (type === SECTION_TYPES.strings) check((bytes.at(-1) ?? 0) === 0, `${name} does not end its last string`);
    if (type === SECTION_TYPES.rela || type === SECTION_TYPES.rel) checkRelocations(section, sections, check);
    if (type === SECTION_TYPES.hash || type === GNU_HASH) checkHashTable(section, sections[section.link], check);
    if (type === SECTION_TYPES.dynamic) {
      const isEnded = entriesOf(section, 16, check).some((entry) => wide(entry, 0) === 0);
      check(isEnded, `${name} has no last entry`);
    }
  }
  return {
    osAbi: header[7],
    abiVersion: header[8],
    isRelocatable: fileType === 1,
    flags: header.readUInt32LE(48),
    sections,
    symbols,
    notes: sections.filter(({ type }) => type === SECTION_TYPES.note).flatMap((section) => readNotes(section, check)),
    end,
  };
}
