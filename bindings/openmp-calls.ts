// Call lists: C calls, written as data, that native code makes one after another with no JavaScript in between.
// They are the bodies of our libomp tasks and exit handlers, because a JavaScript callback would have to go through the
// event loop, and the machine may have no compiler. They also make steps that a Worker's termination cannot separate.
import { refuse } from '../lib/core/errors';
import { libc } from './libc';
import { addressOf, koffi, once, type Pointer, processLibrary } from './native';
import { oncePerProcess } from './openmp-shared';

/** The address of a C function, and up to ten integer or pointer arguments. */
export type NativeCall = readonly [function: bigint, ...args: bigint[]];

/** The 64-bit words of one call: the function, ten arguments, and the address for its result or 0. */
export const CALL_WORDS = 12;
const RESULT_WORD = 11;

/** The size of libomp's `kmp_task_t`. A task's call list follows it. */
export const TASK_HEADER_BYTES = 40;

/**
 * The interpreter of call lists, for each of Node's architectures. A list ends at a function of 0. The first two
 * instructions take a task as the second argument, and fall through to the rest, which takes a list as the first.
 * A test assembles the text, and compares the encodings.
 */
export const INTERPRETER: Partial<Record<string, readonly (readonly [assembly: string, bytes: string])[]>> = {
  x64: [
    ['endbr64', 'f30f1efa'],
    ['lea 40(%rsi), %rdi', '488d7e28'],
    ['endbr64', 'f30f1efa'],
    ['push %rbx', '53'],
    ['mov %rdi, %rbx', '4889fb'],
    ['1: cmpq $0, (%rbx)', '48833b00'],
    ['je 3f', '7439'],
    ['push 80(%rbx)', 'ff7350'],
    ['push 72(%rbx)', 'ff7348'],
    ['push 64(%rbx)', 'ff7340'],
    ['push 56(%rbx)', 'ff7338'],
    ['mov 48(%rbx), %r9', '4c8b4b30'],
    ['mov 40(%rbx), %r8', '4c8b4328'],
    ['mov 32(%rbx), %rcx', '488b4b20'],
    ['mov 24(%rbx), %rdx', '488b5318'],
    ['mov 16(%rbx), %rsi', '488b7310'],
    ['mov 8(%rbx), %rdi', '488b7b08'],
    ['call *(%rbx)', 'ff13'],
    ['add $32, %rsp', '4883c420'],
    ['mov 88(%rbx), %rcx', '488b4b58'],
    ['jrcxz 2f', 'e303'],
    ['mov %rax, (%rcx)', '488901'],
    ['2: add $96, %rbx', '4883c360'],
    ['jmp 1b', 'ebc1'],
    ['3: pop %rbx', '5b'],
    ['ret', 'c3'],
  ],
  arm64: [
    ['hint #34', '5f2403d5'],
    ['add x0, x1, #40', '20a00091'],
    ['hint #34', '5f2403d5'],
    ['stp x19, x30, [sp, #-16]!', 'f37bbfa9'],
    ['mov x19, x0', 'f30300aa'],
    ['1: ldr x16, [x19]', '700240f9'],
    ['cbz x16, 3f', 'd00100b4'],
    ['ldp x0, x1, [x19, #72]', '608644a9'],
    ['stp x0, x1, [sp, #-16]!', 'e007bfa9'],
    ['ldp x6, x7, [x19, #56]', '669e43a9'],
    ['ldp x4, x5, [x19, #40]', '649642a9'],
    ['ldp x2, x3, [x19, #24]', '628e41a9'],
    ['ldp x0, x1, [x19, #8]', '608640a9'],
    ['blr x16', '00023fd6'],
    ['add sp, sp, #16', 'ff430091'],
    ['ldr x1, [x19, #88]', '612e40f9'],
    ['cbz x1, 2f', '410000b4'],
    ['str x0, [x1]', '200000f9'],
    ['2: add x19, x19, #96', '73820191'],
    ['b 1b', 'f2ffff17'],
    ['3: ldp x19, x30, [sp], #16', 'f37bc1a8'],
    ['ret', 'c0035fd6'],
  ],
};
const LIST_ENTRY_OFFSET = 8n;

const [PROT_READ, PROT_WRITE, PROT_EXEC] = [1, 2, 4];
const MAP_PRIVATE_ANONYMOUS = 0x22;

function mapInterpreter(): bigint {
  const instructions = INTERPRETER[process.arch];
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

/** The interpreter's two entries, `taskEntry(any, task)` and `listEntry(list)`. It throws where there can be none. */
export const interpreter = once(() => {
  const taskEntry = oncePerProcess('interpreter', mapInterpreter);
  const listEntry = taskEntry + LIST_ENTRY_OFFSET;
  const run = koffi().decode(listEntry, koffi().proto('void', ['void *'])) as (list: bigint) => void;
  return { taskEntry, listEntry, run };
});

/** The address of a function of the C library or of Node. */
export function functionAddress(name: string): bigint {
  return processLibrary().symbol(name) as bigint;
}

/** Writes calls from word `first` on, with their results unused and an end mark. */
export function writeCalls(words: BigUint64Array, first: number, calls: readonly NativeCall[]): void {
  let at = first;
  for (const call of calls) {
    for (let index = 0; index < call.length; index++) words[at + index] = call[index];
    words[at + RESULT_WORD] = 0n;
    at += CALL_WORDS;
  }
  words[at] = 0n;
}

/** A call list that is run on this thread. Its arguments may be changed between runs, and by its own earlier calls. */
export class CallList {
  readonly words: BigUint64Array;
  readonly address: bigint;

  constructor(calls: readonly NativeCall[]) {
    this.words = new BigUint64Array(new ArrayBuffer(8 * (calls.length * CALL_WORDS + 1)));
    this.address = addressOf(this.words);
    writeCalls(this.words, 0, calls);
  }

  /** Where an argument of a call lies, for another call to store into. Both count from 0. */
  argumentAddress(call: number, argument: number): bigint {
    return this.address + BigInt(8 * (call * CALL_WORDS + 1 + argument));
  }

  setArgument(call: number, argument: number, value: bigint): void {
    this.words[call * CALL_WORDS + 1 + argument] = value;
  }

  /** Has a call's result stored at an address, such as that of a later call's argument. */
  storeResult(call: number, address: bigint): void {
    this.words[call * CALL_WORDS + RESULT_WORD] = address;
  }

  run(): void {
    interpreter().run(this.address);
  }
}
