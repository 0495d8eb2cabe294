import { compile, type Device, getDevice, getDevices, type Queue } from '../../lib';
import { surveyInstallations } from '../../bindings/installation';

/** The kernels that the runtime's tests share. It is one source, so that it is compiled once. */
export const SOURCE = `
#include <gpuintrin.h>
#include <stdbool.h>
#include <stdint.h>
#define ID (__gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x())
extern __gpu_local char dynamic[];
struct pair { char tag; double value; };
struct slice { int length; int *data; };
struct nested { struct pair first; short list[3]; struct slice slice; };
typedef float float4 __attribute__((ext_vector_type(4)));
int counter = 5;
const int table[3] = {7, 8, 9};

__gpu_kernel void nothing(void) {}
__gpu_kernel void saxpy(unsigned n, float a, const float *x, float *y) { if (ID < n) y[ID] += a * x[ID]; }
__gpu_kernel void add(unsigned n, int amount, int *values) { if (ID < n) values[ID] += amount; }
__gpu_kernel void move(unsigned n, const int *from, int *to) { for (unsigned i = 0; i < n; i++) to[i] = from[i] + 1; }
__gpu_kernel void hold(volatile int *gate) { while (*gate == 0) {} }
__gpu_kernel void meet(volatile int *gates, int own) { gates[own] = 1; while (gates[1 - own] == 0) {} }
__gpu_kernel void fault(int *values) { values[0] = 99; __builtin_trap(); }
__gpu_kernel void padded(char a, int *b, short c) { b[0] = a; b[1] = c; }
__gpu_kernel void between(char a, struct pair p, short c, double *out) { out[0] = a; out[1] = p.tag; out[2] = p.value; out[3] = c; }
__gpu_kernel void indirect(struct slice s) { for (int i = 0; i < s.length; i++) s.data[i] += i; }
__gpu_kernel void deep(struct nested n) { n.slice.data[0] = n.first.tag + (int)n.first.value + n.list[0] + n.list[2] + n.slice.length; }
__gpu_kernel void slices(const struct slice *all) {}
__gpu_kernel void vectors(float4 *v) { v[ID] = v[ID].wzyx; }
__gpu_kernel void is_null(const int *p, int *out) { *out = p == 0; }
__gpu_kernel void count(int index) { counter += table[index]; }
__gpu_kernel void scalars(bool a, int8_t b, uint8_t c, int16_t d, uint16_t e, int32_t f, uint32_t g, int64_t h, uint64_t i,
                          float j, double k, int64_t *whole, double *real) {
  whole[0] = a; whole[1] = b; whole[2] = c; whole[3] = d; whole[4] = e; whole[5] = f; whole[6] = g; whole[7] = h; whole[8] = i;
  real[0] = j; real[1] = k;
}
__gpu_kernel void shape(unsigned *out) {
  if (ID + __gpu_block_id_y() + __gpu_block_id_z() + __gpu_thread_id_y() + __gpu_thread_id_z() > 0) return;
  out[0] = __gpu_num_blocks_x(); out[1] = __gpu_num_blocks_y(); out[2] = __gpu_num_blocks_z();
  out[3] = __gpu_num_threads_x(); out[4] = __gpu_num_threads_y(); out[5] = __gpu_num_threads_z();
}
__gpu_kernel void two_shared(unsigned first, unsigned second, int *out) {
  __gpu_local int *a = (__gpu_local int *)(dynamic + first), *b = (__gpu_local int *)(dynamic + second);
  unsigned i = __gpu_thread_id_x();
  a[i] = i; b[i] = 1000 + i;
  __gpu_sync_threads();
  out[i] = a[63 - i]; out[64 + i] = b[63 - i]; out[128] = first; out[129] = second;
}
__gpu_kernel void poke(uint8_t *bytes, uint64_t index) { bytes[index] += 1; }
`;

/** The LLVM release that the tests run on. */
export const RELEASE = surveyInstallations().chosen?.release;

/** `it`, or a skip that says why. */
export const itIf = (condition: boolean, reason: string) =>
  (condition ? it : (title, body) => it.skip(`${title} (skipped: ${reason})`, body)) as jest.It;

export const itOn23 = itIf(RELEASE >= 23, 'it needs LLVM 23');
export const itOn22 = itIf(RELEASE === 22, 'it is about LLVM 22');

export const otherDevice = (device = getDevice()) => getDevices().find((each) => each !== device);
export const itWithTwoDevices = () => itIf(getDevices().length > 1, 'there is only one device');
export const itOnEmulator = (device: Device) => itIf(device.emulated, 'a fault ends a real device for the process');

/** Gives the shared program, which is compiled before the block's tests. */
export function useProgram(device: Device) {
  let program;
  beforeAll(async () => void (program = await compile(device, SOURCE)));
  afterAll(() => program?.dispose());
  return () => program;
}

/** Keeps a queue busy with a kernel until `open` is called, or the block ends. */
export function hold(queue: Queue, program) {
  const gate = queue.device.allocHost('i32', 1);
  gate.data[0] = 0;
  queue.launch(program.kernel('hold'), [gate], { threads: 1 });
  const open = () => void (gate.data[0] = 1);
  return { open, [Symbol.dispose]: () => (open(), gate.dispose()) };
}

/** The start of a script for a child process: `device`, `program` and the package's exports are in scope after it. */
export const PRELUDE = `
  const api = require('llvm-offload'), c = require('llvm-offload/c');
  const { compile, getDevice, getDevices, offload } = api;
  const device = getDevice(), program = await compile(device, ${JSON.stringify(SOURCE)});
`;

export const EMULATED = { env: { LLVM_OFFLOAD_DEVICE: 'emulator' } };
