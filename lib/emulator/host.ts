// The CPU that images are compiled for.
import { closeSync, openSync, readSync } from 'node:fs';
import { machine } from 'node:os';

/** The entries of x86's `flags` that compiled code can depend on. The rest describe the system, not instructions. */
const X86_INSTRUCTION_SETS =
  /^(pni|ss+e|avx|amx|apx|fma|f16c|bmi|abm|adx|popcnt|movbe|lahf|cx16|gfni|v?aes|v?pclmul|sha|xop|tbm|3dnowprefetch)/;

function describeFirstCpu(): string {
  // Reading the whole file takes milliseconds on a machine with many cores.
  const buffer = Buffer.alloc(8192);
  const file = openSync('/proc/cpuinfo', 'r');
  try {
    return buffer.toString('latin1', 0, readSync(file, buffer));
  } finally {
    closeSync(file);
  }
}

/** The instruction sets that this CPU has, as Linux names them. */
export function cpuFeatures(): string[] {
  const [, heading, list = ''] = /^(flags|Features|isa)\s*:(.*)$/m.exec(describeFirstCpu()) ?? [];
  const names = list.trim().split(/\s+/);
  return (heading === 'flags' ? names.filter((name) => X86_INSTRUCTION_SETS.test(name)) : names).sort();
}

/** The target triple of this machine. */
export function hostTriple(): string {
  return `${machine()}-unknown-linux-gnu`;
}

/** Makes clang use all that this CPU has. */
export function nativeCpuFlag(): string {
  return machine() === 'x86_64' ? '-march=native' : '-mcpu=native';
}
