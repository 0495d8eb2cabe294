// Finds all of the state that a loaded image can change, so that a program can be put back as it was loaded.
import { readElf, type Section, SYMBOL_TYPES } from './elf';
import { asBuffer, type ImageInfo } from './info';
import { readPtx } from './ptx';

/** The loader fills these in, or each group has its own. They keep nothing from one launch to the next. */
const STATELESS_SECTIONS = /^\.(data\.rel\.ro|nv\.shared|llvm_offload\.emulator)/;
/** The kernels that run an image's constructors and destructors. */
const RUNS_AT_LOAD = /device[$.](init|fini)/;
/** A C function's static variable, which the reader of PTX does not list. Strings and constants are named otherwise. */
const PTX_STATIC = /\.global [^;=\n]* (?!_\$_|__const)\w+_\$_/;

function holdsState(section: Section | undefined): boolean {
  return section?.writable === true && !STATELESS_SECTIONS.test(section.name);
}

/**
 * The symbols of an image's writable variables, the static ones too. Null if they cannot all be known, or if loading
 * the image does more than give them their first values.
 */
export function writableVariables(image: Uint8Array, { format, globals }: ImageInfo): string[] | null {
  if (globals === null || RUNS_AT_LOAD.test(asBuffer(image).toString('latin1'))) return null;
  if (format === 'ptx') {
    const text = asBuffer(image).toString('latin1').split('\0')[0];
    return PTX_STATIC.test(text) ? null : (readPtx(text).globals?.map(({ symbol }) => symbol) ?? null);
  }
  const { sections, symbols } = readElf(asBuffer(image), format);
  if (!sections.some(({ name }) => name === '.symtab')) return null;
  const defined = symbols.filter(({ type, section }) => type === SYMBOL_TYPES.object && holdsState(section));
  // The host may write a variable in constant memory, whose section is not marked as writable.
  const declared = globals.filter(({ readOnly }) => readOnly !== true);
  return [...new Set([...defined.map(({ name }) => name), ...declared.map(({ symbol }) => symbol)])];
}
