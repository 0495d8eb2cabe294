// The ELF header of the shared objects that this package writes without a compiler.

/** ELF's `e_machine` for each of Node's architectures. */
const MACHINES: Partial<Record<string, number>> = {
  x64: 62,
  arm64: 183,
  ppc64: 21,
  s390x: 22,
  riscv64: 243,
  loong64: 258,
};

/** The size of a 64-bit ELF header. */
export const ELF_HEADER_BYTES = 64;

/** Makes zeroed bytes begin as a shared object for this machine, with no segments or sections. */
export function writeElfHeader(bytes: Buffer): void {
  bytes.write('\x7fELF\x02\x01\x01', 'latin1');
  bytes.writeUInt16LE(3, 16); // a shared object
  bytes.writeUInt16LE(MACHINES[process.arch] ?? 0, 18);
  bytes.writeUInt32LE(1, 20);
  bytes.writeUInt16LE(ELF_HEADER_BYTES, 52);
}
