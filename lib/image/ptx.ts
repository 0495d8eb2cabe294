// NVIDIA's PTX assembly. Only its declarations are read; the driver compiles, and checks, the rest.
import { messageOf, refuse } from '../core/errors';
import { alignUp, type ValueType } from '../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../core/signature';
import { bytesType, damaged, type ImageInfo } from './info';
import { namedGlobal, namedKernel } from './names';

const PTX_KIND = 'PTX text';

/** Handles of textures, samplers and surfaces. */
const REFERENCE_BYTES = 8;

/** Only the line ends of some text, so that what follows it stays on its line. */
const blanked = (text: string): string => text.replace(/[^\n]+/g, ' ');

const lineAtEndOf = (text: string): number => text.split('\n').length;

function withoutComments(text: string): string {
  return text.replace(/"[^"\n]*"|\/\/[^\n]*|\/\*[^]*?(?:\*\/|$)/g, (match) =>
    match[0] === '"' ? '""' : blanked(match),
  );
}

export function isPtx(text: string): boolean {
  return /^\s*\.version\s/.test(withoutComments(text));
}

/** The text outside all braces, with `{}` for each outermost block. */
function outline(code: string): string {
  let [kept, depth, start] = ['', 0, 0];
  const problem = (what: string, index: number): Error =>
    damaged(PTX_KIND, `it ${what} on line ${lineAtEndOf(code.slice(0, index))}`);
  for (const { 0: brace, index } of code.matchAll(/[{}]/g)) {
    if (brace === '}' && depth === 0) throw problem('closes a block that is not open', index);
    if (brace === '{' ? depth++ > 0 : --depth > 0) continue;
    kept += brace === '{' ? `${code.slice(start, index)}{}` : blanked(code.slice(start, index));
    start = index + 1;
  }
  if (depth > 0) throw problem('ends inside a block that starts', start);
  return kept + code.slice(start);
}

function readParameter(declaration: string, symbol: string): { type: ValueType; size: number; alignment: number } {
  const element = /\.(?:([bsuf])(8|16|32|64|128)|texref|samplerref|surfref)\b/.exec(declaration);
  if (!/^\s*\.param\b/.test(declaration) || !element) {
    throw damaged(PTX_KIND, `${symbol} has a parameter that cannot be read: ${declaration.trim().slice(0, 80)}`);
  }
  const elementBytes = element[2] ? Number(element[2]) / 8 : REFERENCE_BYTES;
  const lengths = [...declaration.matchAll(/\[\s*(\w+)\s*\]/g)].map((match) => Number(match[1]));
  const size = lengths.reduce((product, length) => product * length, elementBytes);
  // After .ptr, an alignment is that of what the pointer points to.
  const alignment = Number(/\.align\s+(\w+)/.exec(declaration.split(/\.ptr\b/)[0])?.[1] ?? elementBytes);
  if (!(size <= 1 << 20 && alignment <= 1 << 20 && Number.isInteger(Math.log2(alignment)))) {
    throw damaged(PTX_KIND, `${symbol} has a parameter of ${size} bytes, aligned to ${alignment}`);
  }
  // Compilers write .u32 for a signed int and .u64 for a pointer, so only the floating-point types can be believed.
  const name = `${element[1]}${element[2]}`;
  const isFloat = lengths.length === 0 && (name === 'f32' || name === 'f64');
  return { type: isFloat ? name : bytesType(size, alignment), size, alignment };
}

function readKernel(statement: string): KernelSignature {
  const match = /\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?([^()]*)$/.exec(statement);
  if (!match) throw damaged(PTX_KIND, `a kernel's declaration cannot be read: ${statement.trim().slice(0, 80)}`);
  const [, symbol, list = '', directives] = match;
  let end = 0;
  const parameters = (list.trim() === '' ? [] : list.split(',')).map((declaration, index): Parameter => {
    const { type, size, alignment } = readParameter(declaration, symbol);
    const offset = alignUp(end, alignment);
    end = offset + size;
    return { name: `arg${index}`, type, offset, size };
  });
  const bound = /\.(?:maxntid|reqntid)\s+(\d[\d,\s]*)/.exec(directives)?.[1];
  const maxGroupSize = bound?.split(',').reduce((product, extent) => product * parseInt(extent, 10), 1);
  return namedKernel({ symbol, parameters, ...(maxGroupSize ? { maxGroupSize } : {}) });
}

function readGlobal(statement: string): GlobalSignature[] {
  const declaration = statement.split('=')[0];
  if (!/\.(global|const)\b/.test(declaration) || /\.(extern|func|entry)\b/.test(declaration)) return [];
  const symbol = declaration.split('[')[0].trim().split(/\s+/).at(-1) ?? '';
  // A dollar sign marks what the compiler made, such as a string literal.
  return /^[A-Za-z_]\w*$/.test(symbol) ? [namedGlobal(symbol)] : [];
}

export function readPtx(text: string): ImageInfo {
  const code = outline(withoutComments(text));
  const target = /\.target\s[^.]*?\b(?:sm|compute)_(\d+[af]?)\b/.exec(code)?.[1];
  if (target === undefined) throw damaged(PTX_KIND, 'it has no .target');
  if (!/\.address_size\s+64\b/.test(code)) {
    throw refuse('OL_ERRC_INVALID_BINARY', `the image is ${PTX_KIND} without .address_size 64; compile it for 64 bits`);
  }
  const kernels: KernelSignature[] = [];
  const globals: GlobalSignature[] = [];
  const parts = code.replace(/\.pragma\s+""\s*;/g, blanked).split(/(;|\{\})/);
  // Counting lines is left until something is wrong.
  const kernelAt = (index: number): KernelSignature => {
    try {
      return readKernel(parts[index]);
    } catch (error) {
      const line = lineAtEndOf(parts.slice(0, index).join('') + parts[index].split('.entry')[0]);
      throw refuse('OL_ERRC_INVALID_BINARY', `${messageOf(error)} (line ${line})`);
    }
  };
  for (let index = 0; index + 1 < parts.length; index += 2) {
    if (!/\.entry\b/.test(parts[index])) globals.push(...readGlobal(parts[index]));
    else if (parts[index + 1] === '{}') kernels.push(kernelAt(index));
  }
  const unfinished = (parts.at(-1) ?? '').replace(/\.(version|target|address_size|file)\b.*/g, '').trim();
  if (unfinished !== '') {
    const start = unfinished.slice(0, 80).split('\n')[0];
    throw damaged(PTX_KIND, `it ends in the middle of ${start} (line ${lineAtEndOf(code.trimEnd())})`);
  }
  return { format: 'ptx', target: `sm_${target}`, kernels, globals };
}
