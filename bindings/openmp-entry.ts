// libomp runs a task by calling `entry(thread, task)`. A JavaScript entry would have to go through the event loop,
// which hangs an exit, and this package may have no compiler. So all tasks share one entry of a few instructions,
// which calls the C function that is stored behind the task, with the three arguments stored behind that.
import { refuse } from '../lib/core/errors';
import { libc } from './libc';
import { type Pointer, processLibrary } from './native';

/** A C function's address and its arguments. */
export type NativeCall = readonly [function: bigint, first: bigint, second: bigint, third: bigint];

/** The size of `kmp_task_t`, after which the call lies. */
export const CALL_OFFSET = 40;
export const TASK_BYTES = CALL_OFFSET + 4 * 8;

/** For each of Node's architectures, the instructions and their encodings. A test assembles them. */
export const ENTRY_CODE: Partial<Record<string, readonly (readonly [assembly: string, bytes: string])[]>> = {
  x64: [
    ['endbr64', 'f30f1efa'],
    ['mov 40(%rsi), %rax', '488b4628'],
    ['mov 48(%rsi), %rdi', '488b7e30'],
    ['mov 64(%rsi), %rdx', '488b5640'],
    ['mov 56(%rsi), %rsi', '488b7638'],
    ['jmp *%rax', 'ffe0'],
  ],
  arm64: [
    ['ldp x16, x0, [x1, #40]', '308042a9'],
    ['ldp x1, x2, [x1, #56]', '218843a9'],
    ['br x16', '00021fd6'],
  ],
};

const [PROT_READ, PROT_WRITE, PROT_EXEC] = [1, 2, 4];
const MAP_PRIVATE_ANONYMOUS = 0x22;

/** Maps the entry, for the life of the process, and returns its address. */
export function mapEntry(): bigint {
  const instructions = ENTRY_CODE[process.arch];
  if (instructions === undefined) {
    throw refuse('OFFLOAD_FAIL', `asynchronous OpenMP calls need x64 or arm64, and this is ${process.arch}`);
  }
  const code = Buffer.from(instructions.map(([, bytes]) => bytes).join(''), 'hex');
  const map = processLibrary().bind<(...args: [Pointer, number, number, number, number, number]) => bigint>(
    'void *mmap(void *, size_t, int, int, int, int64_t)',
  );
  const protect = processLibrary().bind<(address: bigint, byteLength: number, protection: number) => number>(
    'int mprotect(void *, size_t, int)',
  );
  const address = map(null, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0);
  if (BigInt.asIntN(64, address) !== -1n) {
    libc().memmove(address, code, code.length);
    if (protect(address, code.length, PROT_READ | PROT_EXEC) === 0) return address;
  }
  throw refuse(
    'OFFLOAD_FAIL',
    'asynchronous OpenMP calls need one page of executable memory, and the system gave none',
  );
}

const words = new BigUint64Array(new ArrayBuffer(TASK_BYTES - CALL_OFFSET));

/** Stores the call that the entry makes for this task. */
export function storeCall(task: bigint, call: NativeCall): void {
  for (let index = 0; index < call.length; index++) words[index] = call[index];
  libc().memmove(task + BigInt(CALL_OFFSET), words, words.byteLength);
}
