// Formats whose kernels we cannot read. Their framing still shows whether the file is whole.
import { damaged, type ImageInfo } from './info';

export const FATBIN_MAGIC = '\x50\xed\x55\xba';
export const SPIRV_MAGIC = '\x03\x02\x23\x07';

const SPIRV_OPERATIONS = { entryPoint: 15, function: 54, functionEnd: 56 };

export function readFatbin(file: Buffer): ImageInfo {
  const cut = (problem: string): Error => damaged('a fatbin', problem);
  if (file.length < 16) throw cut(`its header needs 16 bytes, and there are only ${file.length}`);
  let offset = file.readUInt16LE(6);
  const end = offset + Number(file.readBigUInt64LE(8));
  if (end > file.length) throw cut(`it ends at byte ${end}, and there are only ${file.length}`);
  if (offset < 16 || offset === end) throw cut('it holds no image');
  while (offset < end) {
    const headerBytes = offset + 16 <= end ? file.readUInt32LE(offset + 4) : 0;
    if (headerBytes < 16) throw cut(`the entry at byte ${offset} has no whole header`);
    offset += headerBytes + Number(file.readBigUInt64LE(offset + 8));
  }
  if (offset > end) throw cut('an entry runs past its end');
  return { format: 'fatbin', target: null, kernels: null, globals: null };
}

export function readSpirv(file: Buffer): ImageInfo {
  const cut = (problem: string): Error => damaged('a SPIR-V module', problem);
  if (file.length < 20 || file.length % 4 !== 0) throw cut(`${file.length} bytes are not a header and whole words`);
  const undefinedEntries = new Set<number>();
  let isInFunction = false;
  for (let offset = 20; offset < file.length;) {
    const [operation, bytes] = [file.readUInt16LE(offset), 4 * file.readUInt16LE(offset + 2)];
    if (bytes === 0 || offset + bytes > file.length) throw cut(`the instruction at byte ${offset} is not whole`);
    const id = bytes >= 12 ? file.readUInt32LE(offset + 8) : 0;
    if (operation === SPIRV_OPERATIONS.entryPoint) undefinedEntries.add(id);
    if (operation === SPIRV_OPERATIONS.function) undefinedEntries.delete(id);
    isInFunction =
      (isInFunction || operation === SPIRV_OPERATIONS.function) && operation !== SPIRV_OPERATIONS.functionEnd;
    offset += bytes;
  }
  if (isInFunction || undefinedEntries.size > 0) throw cut('it ends before its kernels do');
  return { format: 'spirv', target: 'spirv64', kernels: null, globals: null };
}
