// AMD's code objects, which describe their kernels in a MessagePack note.
import { messageOf, refuse } from '../core/errors';
import { isCount } from '../core/numbers';
import type { KernelSignature, Parameter } from '../core/signature';
import { type Elf, SYMBOL_TYPES } from './elf';
import { bytesType, damaged, type ImageInfo } from './info';
import { namedGlobal, namedKernel } from './names';

const AMDGPU_KIND = 'an AMD code object';

const HSA_ABI = 64;
const METADATA_NOTE = 32;
/** The ELF ABI version of code object version 4, the first that names its target. */
const OLDEST_ABI_VERSION = 2;
const MOST_ARGUMENT_BYTES = 1 << 20;

function decodeNote(bytes: Buffer): unknown {
  // Loaded on first use, since most processes never see an AMD image.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { decode } = require('@msgpack/msgpack') as typeof import('@msgpack/msgpack');
  try {
    // The decoder allocates a list at the length that the data claims.
    return decode(bytes, { maxArrayLength: bytes.length, maxMapLength: bytes.length });
  } catch (error) {
    throw damaged(AMDGPU_KIND, `its metadata is not MessagePack (${messageOf(error)})`);
  }
}

const isText = (value: unknown): value is string => typeof value === 'string';
const isList = (value: unknown): value is unknown[] => Array.isArray(value);

function entry<Value>(map: unknown, key: string, isValid: (value: unknown) => value is Value, absent?: Value): Value {
  const value = (map as Record<string, unknown> | null)?.[key] ?? absent;
  if (!isValid(value)) throw damaged(AMDGPU_KIND, `its metadata has no valid ${key}`);
  return value;
}

function readKernel(metadata: unknown, defined: Set<string>): KernelSignature {
  const symbol = entry(metadata, '.name', isText);
  if (!defined.has(entry(metadata, '.symbol', isText))) {
    throw damaged(AMDGPU_KIND, `the kernel ${symbol} has no descriptor`);
  }
  const limit = Math.min(entry(metadata, '.kernarg_segment_size', isCount), MOST_ARGUMENT_BYTES);
  let end = 0;
  const parameters = entry(metadata, '.args', isList, [])
    .filter((argument) => !entry(argument, '.value_kind', isText).startsWith('hidden_'))
    .map((argument, index): Parameter => {
      const [offset, size] = [entry(argument, '.offset', isCount), entry(argument, '.size', isCount)];
      if (offset < end || offset + size > limit) {
        throw damaged(AMDGPU_KIND, `parameter ${index} of ${symbol} overlaps another, or lies outside their block`);
      }
      end = offset + size;
      return { name: entry(argument, '.name', isText, `arg${index}`), type: bytesType(size), offset, size };
    });
  return namedKernel({
    symbol,
    parameters,
    staticSharedBytes: entry(metadata, '.group_segment_fixed_size', isCount),
    maxGroupSize: entry(metadata, '.max_flat_workgroup_size', isCount),
  });
}

export function readAmdgpu(elf: Elf): ImageInfo {
  const unusable = (what: string): Error => refuse('OL_ERRC_INVALID_BINARY', `the image is ${AMDGPU_KIND} ${what}`);
  if (elf.isRelocatable) throw unusable('that is not linked yet; link it with ld.lld -shared');
  if (elf.osAbi !== HSA_ABI) throw unusable('for a graphics driver; compile it for amdgcn-amd-amdhsa');
  if (elf.abiVersion < OLDEST_ABI_VERSION) throw unusable('of a version before 4; compile it again');
  const notes = elf.notes.filter(({ owner, type }) => owner === 'AMDGPU' && type === METADATA_NOTE);
  if (notes.length === 0) throw damaged(AMDGPU_KIND, 'it has no metadata');
  // Linking several objects keeps the note of each.
  const parts = notes.map(({ bytes }) => decodeNote(bytes));
  const target = /-(gfx[\w:+-]+)$/.exec(entry(parts[0], 'amdhsa.target', isText))?.[1];
  if (target === undefined) throw damaged(AMDGPU_KIND, 'its metadata names no GPU');
  const objects = elf.symbols.filter(
    ({ type, section, isLocal }) => type === SYMBOL_TYPES.object && section && !isLocal,
  );
  const writable = new Map(objects.map(({ name, section }) => [name, section?.writable]));
  const defined = new Set(writable.keys());
  return {
    format: 'amdgpu',
    target,
    kernels: parts.flatMap((part) => entry(part, 'amdhsa.kernels', isList).map((each) => readKernel(each, defined))),
    globals: [...defined]
      .filter((name) => !name.endsWith('.kd') && !/^__(hip_cuid|oclc)_/.test(name))
      .map((name) => ({ ...namedGlobal(name), ...(writable.get(name) ? {} : { readOnly: true }) })),
  };
}
