// NVIDIA's machine code. The format is not published; this reads what ptxas writes.
import type { KernelSignature, Parameter } from '../core/signature';
import { type Elf, type Section, SYMBOL_TYPES } from './elf';
import { bytesType, damaged, type ImageInfo } from './info';
import { namedGlobal, namedKernel } from './names';

/** A kernel with more than 4 KiB of parameters has `largeParameter` records in place of `parameter`. */
const ATTRIBUTES = { mostThreads: 0x05, exactThreads: 0x10, parameter: 0x17, totalBytes: 0x19, largeParameter: 0x45 };
/** A record of this format holds the length of a value that follows it. The others hold the value itself. */
const SIZED_FORMAT = 4;
const KERNEL_MARK = 0x10;
/** Marks a variable in relocatable code. */
const CUDA_OBJECT = 13;
/** From sm_90 on, a kernel's shared section begins with the driver's own part. */
const RESERVED_SHARED_BYTES = 1024;

function targetOf({ abiVersion, flags }: Elf): string {
  const [capability, isSpecific] = abiVersion >= 8 ? [(flags >> 8) & 0xff, flags & 0x8] : [flags & 0xff, flags & 0x800];
  return `sm_${capability}${isSpecific ? 'a' : ''}`;
}

function attributesOf({ name, bytes }: Section): { code: number; value: Buffer }[] {
  const attributes = [];
  for (let offset = 0; offset < bytes.length;) {
    const isSized = bytes[offset] === SIZED_FORMAT && offset + 4 <= bytes.length;
    const end = offset + 4 + (isSized ? bytes.readUInt16LE(offset + 2) : 0);
    if (end > bytes.length) throw damaged('a cubin', `an attribute runs past the end of ${name}`);
    attributes.push({ code: bytes[offset + 1], value: bytes.subarray(offset + (isSized ? 4 : 2), end) });
    offset = end;
  }
  return attributes;
}

function readKernel(symbol: string, sections: Map<string, Section>, reservesShared: boolean): KernelSignature {
  const info = sections.get(`.nv.info.${symbol}`);
  if (info === undefined) throw damaged('a cubin', `it does not describe the kernel ${symbol}`);
  const numbered: (Parameter & { ordinal: number })[] = [];
  let totalBytes = 0;
  let bound = {};
  for (const { code, value } of attributesOf(info)) {
    if (code === ATTRIBUTES.totalBytes && value.length >= 2) totalBytes = value.readUInt16LE(0);
    if (value.length < 12) continue;
    if (code === ATTRIBUTES.parameter || code === ATTRIBUTES.largeParameter) {
      const [ordinal, offset] = [value.readUInt16LE(4), value.readUInt16LE(6)];
      const size = code === ATTRIBUTES.parameter ? value.readUInt32LE(8) >>> 18 : value.readUInt16LE(8);
      numbered.push({ ordinal, name: `arg${ordinal}`, type: bytesType(size), offset, size });
    } else if (code === ATTRIBUTES.mostThreads || code === ATTRIBUTES.exactThreads) {
      bound = { maxGroupSize: value.readUInt32LE(0) * value.readUInt32LE(4) * value.readUInt32LE(8) };
    }
  }
  let end = 0;
  const parameters = numbered
    .sort((a, b) => a.ordinal - b.ordinal)
    .map(({ ordinal, ...parameter }, index) => {
      if (ordinal !== index || parameter.offset < end) {
        throw damaged('a cubin', `parameter ${index} of ${symbol} is missing, or overlaps another`);
      }
      end = parameter.offset + parameter.size;
      return parameter;
    });
  if (end !== totalBytes) {
    throw damaged('a cubin', `the parameters of ${symbol} end at byte ${end}, and their total is ${totalBytes}`);
  }
  const shared = sections.get(`.nv.shared.${symbol}`)?.size ?? 0;
  const staticSharedBytes = Math.max(0, shared - (reservesShared ? RESERVED_SHARED_BYTES : 0));
  return namedKernel({ symbol, parameters, staticSharedBytes, ...bound });
}

export function readCubin(elf: Elf): ImageInfo {
  const sections = new Map(elf.sections.map((section) => [section.name, section]));
  const reservesShared = elf.symbols.some(({ name }) => name.startsWith('.nv.reservedSmem'));
  const kernels = elf.symbols
    .filter(({ type, other, section }) => type === SYMBOL_TYPES.function && other & KERNEL_MARK && section)
    .map(({ name }) => readKernel(name, sections, reservesShared));
  const globals = elf.symbols
    .filter(({ type, name }) => (type === SYMBOL_TYPES.object || type === CUDA_OBJECT) && /^[A-Za-z_]/.test(name))
    .filter(({ section }) => /^\.nv\.(global|constant3)/.test(section?.name ?? ''))
    .map(({ name }) => namedGlobal(name));
  return { format: 'cubin', target: targetOf(elf), kernels, globals };
}
