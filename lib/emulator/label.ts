// An emulator image is a shared object for this CPU. Each of LLVM's plugins passes on only what looks like its vendor's
// own format, so the image is labelled as that. The driver's loader.c finds the real machine in the unused entry point.
import { encode } from '@msgpack/msgpack';
import type { EmulatedVendor } from '../../bindings/emulator';
import { alignUp } from '../core/parameters';
import { symbolOf } from '../toolkit/ir';
import { argumentBytesOf, type Entry, IMAGE_MAGIC } from './image/abi';

/** Byte offsets in an ELF file's header, and in a section's. */
const HEADER = { osAbi: 7, abiVersion: 8, machine: 18, entry: 24, sections: 40, flags: 48, sectionCount: 60 };
const SECTION = { type: 4, offset: 24, size: 32, alignment: 48, end: 64 };

const LABELS = {
  // A cubin for sm_90, with 64-bit addresses.
  nvidia: { osAbi: 51, abiVersion: 7, machine: 190, flags: 0x400 | 90 },
  // A code object of version 5 for gfx1100.
  amd: { osAbi: 64, abiVersion: 3, machine: 224, flags: 0x41 },
};

/** What LLVM requires of a kernel in a code object's metadata. The plugin lays a launch's arguments out by it. */
function amdMetadataOf({ name, parameters, maxThreads }: Entry): object {
  return {
    '.name': symbolOf(name),
    '.symbol': `${symbolOf(name)}.kd`,
    '.args': parameters.map(({ offset, size }) => ({ '.offset': offset, '.size': size, '.value_kind': 'by_value' })),
    '.kernarg_segment_size': argumentBytesOf(parameters),
    '.kernarg_segment_align': 8,
    '.max_flat_workgroup_size': maxThreads,
    '.wavefront_size': 32,
    '.group_segment_fixed_size': 0,
    '.private_segment_fixed_size': 0,
    '.sgpr_count': 0,
    '.vgpr_count': 0,
  };
}

function padded(bytes: Uint8Array, alignment: number): Buffer {
  return Buffer.concat([bytes], alignUp(bytes.length, alignment));
}

function amdNoteOf(kernels: readonly Entry[]): Buffer {
  const [OWNER, METADATA_NOTE] = [Buffer.from('AMDGPU\0'), 32];
  const metadata = encode({ 'amdhsa.version': [1, 2], 'amdhsa.kernels': kernels.map(amdMetadataOf) });
  const header = Buffer.from(Uint32Array.of(OWNER.length, metadata.length, METADATA_NOTE).buffer);
  return Buffer.concat([header, padded(OWNER, 4), padded(metadata, 4)]);
}

/** Appends a section of notes, and a new table of sections that has it too. */
function withNoteSection(file: Buffer, note: Buffer): Buffer {
  const NOTES = 7;
  const [tableOffset, count] = [Number(file.readBigUInt64LE(HEADER.sections)), file.readUInt16LE(HEADER.sectionCount)];
  const [before, added, section] = [padded(file, 8), padded(note, 8), Buffer.alloc(SECTION.end)];
  section.writeUInt32LE(NOTES, SECTION.type);
  section.writeUInt32LE(before.length, SECTION.offset);
  section.writeUInt32LE(note.length, SECTION.size);
  section.writeUInt32LE(4, SECTION.alignment);
  before.writeUInt32LE(before.length + added.length, HEADER.sections);
  before.writeUInt16LE(count + 1, HEADER.sectionCount);
  return Buffer.concat([before, added, file.subarray(tableOffset, tableOffset + count * SECTION.end), section]);
}

/** The linked file, with these kernels in it, as an image that the vendor's plugin takes. */
export function labelImage(linked: Buffer, kernels: readonly Entry[], vendor: EmulatedVendor): Buffer {
  const file = vendor === 'amd' ? withNoteSection(linked, amdNoteOf(kernels)) : linked;
  const label = LABELS[vendor];
  file.writeUInt32LE(file.readUInt16LE(HEADER.machine), HEADER.entry);
  file.writeUInt32LE(IMAGE_MAGIC, HEADER.entry + 4);
  file[HEADER.osAbi] = label.osAbi;
  file[HEADER.abiVersion] = label.abiVersion;
  file.writeUInt16LE(label.machine, HEADER.machine);
  file.writeUInt32LE(label.flags, HEADER.flags);
  return file;
}
