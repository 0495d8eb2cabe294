// What a real GPU is given, where the emulator would hide a difference.
import { compileImage, inout, kernel } from '../../lib';
import { readImage } from '../../lib/image';
import { findAmdMath, findNvidiaMath, findPtxas } from '../../lib/toolkit/compiler/vendor-files';
import { runTool } from '../../lib/toolkit/toolchain/tools';
import { evaluate } from '../support/child';
import { itIf } from '../support/kernels';

const ptxOf = async (source, target = 'sm_90') =>
  Buffer.from(await compileImage(source, { target, format: 'ptx', language: 'cuda' })).toString();
const bodyOf = (ptx, name) => new RegExp(`\\.entry ${name}\\(.*?\\n}`, 's').exec(ptx)[0];

itIf(Boolean(findNvidiaMath()), 'it needs libdevice')("the C++ library's math is the C library's", async () => {
  const ptx = await ptxOf(`#include <cmath>
    #include <iosfwd>
    extern "C" {
    __global__ void library(float *v) { *v = std::fmod(v[1], v[2]); }
    __global__ void plain(float *v) { *v = fmodf(v[1], v[2]); }
    __global__ void whole(long *o, float x, int n) { *o = std::lround(x) + lrint(x) + llround(x) + std::llrint(n); }
    }`);
  const opcodes = (name) => bodyOf(ptx, name).match(/(?<=^\t)[a-z][\w.]*/gm);
  expect(opcodes('library')).toEqual(opcodes('plain'));
  expect(opcodes('whole')).toEqual(expect.arrayContaining(['cvt.rni.f32.f32', 'cvt.rzi.s64.f32']));
});

it("printf goes through the package's ring even if only a macro names it", async () => {
  const options = { target: 'sm_90', format: 'ptx', language: 'cuda', defines: { SAY: 'printf' } } as const;
  const image = await compileImage('__global__ void k(int n) { SAY("%d", n); }', options);
  expect(Buffer.from(image).toString()).toMatch(/^\.visible \.global .* __offload_output\b/m);
});

it('every atomic named _system has that scope', async () => {
  const calls = [
    ...'Add Sub Exch Min Max And Or Xor'
      .split(' ')
      .flatMap((name) => ['i', 'u', 'w'].map((pointer) => `atomic${name}_system(${pointer}, *${pointer})`)),
    ...['Inc_system(u, 9', 'Dec_system(u, 9', 'Add_system(f, 1', 'Exch_system(f, 1', 'CAS_system(i, 1, 2'].map(
      (call) => `atomic${call})`,
    ),
  ];
  const ptx = await ptxOf(`__global__ void k(int *i, unsigned *u, unsigned long long *w, float *f) { ${calls}; }`);
  const atomics = ptx.match(/\batom\.\S+/g);
  expect(atomics).toHaveLength(calls.length);
  expect(atomics.filter((each) => !each.includes('.sys.'))).toEqual([]);
  expect(atomics.filter((each) => each.includes('max'))).toEqual(['s32', 'u32', 'u64'].map((t) => `atom.sys.max.${t}`));
});

describe('__hfma2 is one instruction', () => {
  const source = '#include <cuda_fp16.h>\n__global__ void k(half2 *v) { *v = __hfma2(v[1], v[2], v[3]); }';

  it('on sm_75', async () => {
    expect((await ptxOf(source, 'sm_75')).match(/\b(fma|cvt)\.\S+/g)).toEqual(['fma.rn.f16x2']);
  });

  it('on gfx90a', async () => {
    const input = await compileImage(source, { target: 'gfx90a', language: 'cuda' });
    const { stdout } = await runTool('llvm-objdump', ['-d', '-'], { input });
    expect(stdout.match(/\bv_\w*(fma|cvt)\w*/g)).toEqual(['v_pk_fma_f16']);
  });
});

itIf(Boolean(findAmdMath('gfx90a')), "it needs ROCm's device libraries")('jn and yn link on AMD', async () => {
  const source = '__global__ void k(double *v, int n) { *v = jn(n, *v) + yn(n, *v) + jnf(n, *v) + ynf(n, *v); }';
  expect(readImage(await compileImage(source, { target: 'gfx90a', language: 'cuda' })).kernels).toHaveLength(1);
});

itIf(Boolean(findPtxas()), 'it needs ptxas')('an instruction that the GPU lacks refuses only its kernel', async () => {
  const source = '__global__ void later() { asm volatile("cp.async.commit_group;"); } __global__ void plain() {}';
  const { format, kernels } = readImage(await compileImage(source, { target: 'sm_75', language: 'cuda' }));
  expect([format, ...kernels.map(({ name, refusal }) => [name, refusal])]).toEqual([
    'cubin',
    ['plain', undefined],
    ['later', expect.stringContaining('requires .target sm_80')],
  ]);
});

itIf(Boolean(findPtxas()), 'it needs ptxas')('no function in a cubin that can fail has a negative size', async () => {
  const input = await kernel([inout('f32')], (thread, y) => (y[thread.globalId.x] = 7)).compileImage({
    target: 'sm_90',
  });
  const { stdout } = await runTool('llvm-objdump', ['--syms', '-'], { input });
  const sizes = [...stdout.matchAll(/ F \S+\s+([\da-f]{16}) /g)].map(([, size]) => parseInt(size, 16));
  expect(sizes.length).toBeGreaterThan(1);
  expect(Math.max(...sizes)).toBeLessThan(input.length);
});

it.each([
  ['nvidia', 1],
  ['amd', 2],
])('the emulator as %s has the macros of that GPU', (vendor, expected) => {
  const source = `__global__ void k(int *o) {
    #if __CUDA_ARCH__ >= 700
      *o += 1;
    #endif
    #ifdef __HIP_DEVICE_COMPILE__
      *o += 2;
    #endif
    }`;
  const script = `const { compile, getDevice, offload } = require('llvm-offload'), out = new Int32Array(1);
    await offload((await compile(getDevice(), ${JSON.stringify(source)}, { language: 'cuda' })).kernel('k'), [out]);
    return out[0];`;
  expect(evaluate(script, { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor } })).toBe(expected);
});
