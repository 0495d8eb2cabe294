// LLVM's plugins open a driver by its unversioned name, which many installs lack. The cure is a library of that name
// with no code, which only depends on the real one. It is written here byte by byte, so that no compiler is needed.
import { writeSync } from 'node:fs';
import { ELF_HEADER_BYTES, writeElfHeader } from './elf-header';
import { libc } from './libc';
import { openLibrary } from './native';

const [PT_LOAD, PT_DYNAMIC, PT_GNU_STACK] = [1, 2, 0x6474e551];
const [DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_SONAME] = [1, 4, 5, 6, 10, 11, 14];
const MFD_CLOEXEC = 1;

const SEGMENT_BYTES = 56;
const SYMBOL_BYTES = 24;
const DYNAMIC = ELF_HEADER_BYTES + 3 * SEGMENT_BYTES;
const SYMBOLS = DYNAMIC + 8 * 16;
const HASH = SYMBOLS + SYMBOL_BYTES;
const STRINGS = HASH + 16;

function aliasImage(alias: string, real: string): Buffer {
  const strings = Buffer.from(`\0${alias}\0${real}\0`);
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
    [DT_NEEDED, Buffer.byteLength(alias) + 2],
    [DT_HASH, HASH],
    [DT_STRTAB, STRINGS],
    [DT_STRSZ, strings.length],
    [DT_SYMTAB, SYMBOLS],
    [DT_SYMENT, SYMBOL_BYTES],
  ];
  words(DYNAMIC, entries.flat());
  words(HASH, [1 + 2 ** 32]); // one empty bucket, and the null symbol
  return image;
}

/** Makes `dlopen(alias)` give a library in which every symbol of `real` is found. */
export function aliasLibrary(alias: string, real: string): void {
  // The descriptor stays open: the loader knows a library by its path, and would take another at the same number for it.
  const descriptor = libc().memfdCreate(alias, MFD_CLOEXEC);
  writeSync(descriptor, aliasImage(alias, real));
  openLibrary(`/proc/self/fd/${descriptor}`);
}
