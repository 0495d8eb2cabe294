// Libraries with no code, which only give another name to a library or a function.
// They are written here byte by byte, so that no compiler is needed.
import { ELF_HEADER_BYTES, writeElfHeader } from './elf-header';
import { createMemoryFile } from './libc';
import { openLibrary, processLibrary } from './native';

const [PT_LOAD, PT_DYNAMIC, PT_GNU_STACK] = [1, 2, 0x6474e551];
const [DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME] = [1, 4, 5, 6, 10, 11, 14];
const [GLOBAL_FUNCTION, SHN_ABS] = [0x12, 0xfff1];

// Where each part of the file begins.
const SEGMENT_BYTES = 56;
const SYMBOL_BYTES = 24;
const DYNAMIC = ELF_HEADER_BYTES + 3 * SEGMENT_BYTES;
const SYMBOLS = DYNAMIC + 8 * 16;
const HASH = SYMBOLS + 2 * SYMBOL_BYTES;
const STRINGS = HASH + 24;

/** A library called `name`. It depends on the library `target`, or has one symbol `name` at the address `target`. */
function aliasImage(name: string, target: string | bigint): Buffer {
  const strings = Buffer.from(`\0${name}\0${typeof target === 'string' ? target : ''}\0`);
  const image = Buffer.concat([Buffer.alloc(STRINGS), strings]);
  const words = (offset: number, values: number[]): void =>
    values.forEach((value, index) => image.writeBigUInt64LE(BigInt(value), offset + 8 * index));

  writeElfHeader(image);
  words(32, [ELF_HEADER_BYTES]);
  [SEGMENT_BYTES, 3].forEach((value, index) => image.writeUInt16LE(value, 54 + 2 * index));

  const segments = [
    [PT_LOAD, 0, image.length, 0x10000],
    [PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8],
    [PT_GNU_STACK, 0, 0, 16],
  ];
  segments.forEach(([type, start, size, alignment], index) => {
    const readAndWrite = 6 * 2 ** 32;
    words(ELF_HEADER_BYTES + index * SEGMENT_BYTES, [type + readAndWrite, start, start, start, size, size, alignment]);
  });

  const entries = [
    [DT_SONAME, 1],
    [DT_HASH, HASH],
    [DT_STRTAB, STRINGS],
    [DT_STRSZ, strings.length],
    [DT_SYMTAB, SYMBOLS],
    [DT_SYMENT, SYMBOL_BYTES],
    typeof target === 'string' ? [DT_NEEDED, Buffer.byteLength(name) + 2] : [],
  ];
  words(DYNAMIC, entries.flat());
  words(HASH, [1 + 2 * 2 ** 32]); // one bucket, which is still empty, and two symbols
  if (typeof target === 'bigint') {
    const symbol = SYMBOLS + SYMBOL_BYTES;
    image.writeUInt32LE(1, symbol); // where its name is among the strings
    image.writeUInt8(GLOBAL_FUNCTION, symbol + 4);
    image.writeUInt16LE(SHN_ABS, symbol + 6);
    image.writeBigUInt64LE(target, symbol + 8);
    image.writeUInt32LE(1, HASH + 8); // the bucket
  }
  return image;
}

function aliasPath(name: string, target: string | bigint): string {
  // The descriptor stays open: the loader knows a library by its path, and would take another at the same number for it.
  return `/proc/self/fd/${createMemoryFile(name, aliasImage(name, target))}`;
}

/**
 * Makes `dlopen(alias)` give a library in which every symbol of `real` is found.
 * LLVM's plugins open a driver by its unversioned name, which many installs lack.
 */
export function aliasLibrary(alias: string, real: string): void {
  openLibrary(aliasPath(alias, real));
}

/** Makes every library in the process find a function under this name, unless the name is taken. */
export function exportAddress(name: string, address: bigint): void {
  if (processLibrary().symbol(name) === null) openLibrary(aliasPath(name, address), { global: true });
}
