// Says what a file is when it is not an image, since each mistake has its own remedy.
import { ELF_MAGIC } from './elf';

const COMPILE_IT = 'pass its source to compile() or compileImage()';

const MAGIC_NUMBERS: readonly (readonly [string, string])[] = [
  ['BC\xc0\xde', `LLVM bitcode; ${COMPILE_IT}, or compile it on to machine code`],
  ['\xde\xc0\x17\x0b', `LLVM bitcode; ${COMPILE_IT}, or compile it on to machine code`],
  ['__CLANG_OFFLOAD_BUNDLE__', 'a clang offload bundle; build it with --no-gpu-bundle-output, or unbundle it'],
  ['CCOB', 'a compressed clang offload bundle; build it with --no-gpu-bundle-output, or unbundle it'],
  ['\x10\xff\x10\xad', 'an LLVM offload package; extract the image with llvm-offload-binary'],
  ['!<arch>\n', 'a static library'],
  ['\x1f\x8b', 'a gzip file; decompress it first'],
  ['\x28\xb5\x2f\xfd', 'a Zstandard file; decompress it first'],
  ['PK\x03\x04', 'a zip archive; unpack it first'],
  ['\0asm', 'a WebAssembly module'],
  ['MZ', 'a Windows program'],
  ['\xcf\xfa\xed\xfe', 'a macOS program'],
  ['\xff\xfe', 'UTF-16 text; save PTX as ASCII'],
  ['\xfe\xff', 'UTF-16 text; save PTX as ASCII'],
  ['\xef\xbb\xbf', `text that is not PTX; if it is a kernel, ${COMPILE_IT}`],
  ['version https://git-lfs', 'a Git LFS pointer; fetch the file with git lfs pull'],
];

const HOST_MACHINES: Record<number, string> = { 3: 'x86', 21: 'PowerPC', 40: 'Arm', 62: 'x86-64', 183: 'AArch64' };

export function describeForeign(file: Buffer): string {
  if (file.length === 0) return 'empty';
  const start = file.toString('latin1', 0, 4096);
  if (start.startsWith(ELF_MAGIC)) {
    if (file.length < 20) return `an ELF file that is truncated to ${file.length} bytes`;
    const machine = file.readUInt16LE(18);
    if (machine in HOST_MACHINES) return `an ELF file for the host (${HOST_MACHINES[machine]}), not for a GPU`;
    return file[4] === 2 && file[5] === 1 ? `an ELF file for machine ${machine}` : 'a 32-bit or big-endian ELF file';
  }
  const known = MAGIC_NUMBERS.find(([magic]) => start.startsWith(magic));
  if (known) return known[1];
  if (/^(; ModuleID|source_filename|target triple)/m.test(start)) return `LLVM IR; ${COMPILE_IT}`;
  if (/^[\t-\r -~\x80-\xff]*$/.test(start)) return `text that is not PTX; if it is a kernel, ${COMPILE_IT}`;
  return `${file.length} bytes of an unknown format, which begin ${file.toString('hex', 0, 8)}`;
}
