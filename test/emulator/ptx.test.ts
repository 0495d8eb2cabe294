import { compileImage } from '../../lib';
import { evaluate } from '../support/child';
import { itIf, RELEASE } from '../support/kernels';

const f32 = (value) => new Uint32Array(Float32Array.of(value).buffer)[0];
const f64 = (value) => new BigUint64Array(Float64Array.of(value).buffer)[0];
const [ONE, TINY, LARGEST] = [f32(1), f32(2 ** -30), 0x7f7fffff];

/** Assembly, the constraints of its output and inputs, the inputs' bits, and the bits that the PTX ISA gives. */
// prettier-ignore
const CASES = [
  ['mul.wide.s32 %0, %1, %2;', 'lrr', [-3, 2 ** 30], -3n << 30n],
  ['mad.wide.u32 %0, %1, %2, %3;', 'lrrl', [-1, 2, 5], 0x200000003n],
  ['mul.hi.u64 %0, %1, %2;', 'lll', [-1, 16], 15],
  ['mul24.lo.s32 %0, %1, %2;', 'rrr', [0x7ffffff, 5], -5],
  ['mul24.hi.u32 %0, %1, %2;', 'rrr', [0x800000, 0x800000], 2 ** 30],
  ['add.sat.s32 %0, %1, %2;', 'rrr', [2 ** 31 - 2, 9], 2 ** 31 - 1],
  ['{ .reg .u32 t; add.cc.u32 t, %1, 1; addc.cc.u32 t, %1, 0; addc.u32 %0, 40, 1; }', 'rr', [-1], 42],
  ['{ .reg .u32 t; sub.cc.u32 t, 0, %1; subc.u32 %0, 10, 2; }', 'rr', [1], 7],
  ['{ .reg .u32 t; mad.lo.cc.u32 t, %1, %1, %1; madc.hi.u32 %0, %1, %1, 0; }', 'rr', [-1], -1],
  ['rem.s32 %0, %1, 4;', 'rr', [-7], -3],
  ['min.u32 %0, %1, 0x10U;', 'rr', [-7], 16],
  ['sad.s32 %0, %1, %2, 100;', 'rrr', [-7, 3], 110],
  ['dp4a.s32.u32 %0, %1, %2, 5;', 'rrr', [0x010203ff, 0x01010180], 5 + 6 - 128],
  ['dp2a.hi.u32.s32 %0, %1, %2, 0;', 'rrr', [0x00020100, 0xff030000], 3 * 256 - 2],
  ['vabsdiff4.u32.u32.u32.add %0, %1, %2, 1;', 'rrr', [0x01ff0304, 0x05000301], 1 + 4 + 255 + 3],
  ['vsub4.s32.s32.s32.sat %0, %1, %2, 0;', 'rrr', [0x807f0102, 0x01ff0201], 0x807fff01],
  ['lop3.b32 %0, %1, %2, %3, 0xE8;', 'rrrr', [0b1100, 0b1010, 0b0110], 0b1110],
  ['lop3.b32 %0, %1, %2, %3, 0x1A;', 'rrrr', [0xf0, 0xcc, 0xaa], 0x1a],
  ['prmt.b32 %0, %1, %2, 0xb740;', 'rrr', [0x83020100, 0x77060504], 0xff770400],
  ['shl.b32 %0, %1, %2;', 'rrr', [1, 33], 0],
  ['shr.s32 %0, %1, %2;', 'rrr', [-8, 64], -1],
  ['shf.l.wrap.b32 %0, %1, %2, 36;', 'rrr', [0xa0000000, 1], 0x1a],
  ['shf.r.clamp.b32 %0, %1, %2, 36;', 'rrr', [1, 2], 2],
  ['bfe.u32 %0, %1, 4, 8;', 'rr', [0xabcd], 0xbc],
  ['bfe.s32 %0, %1, 4, 8;', 'rr', [0xabcd], 0xbc - 256],
  ['bfe.s32 %0, %1, 28, 8;', 'rr', [0x90000000], -7],
  ['bfe.s32 %0, %1, 4, 0;', 'rr', [-1], 0],
  ['bfe.u64 %0, %1, 0, 64;', 'll', [-2], -2],
  ['bfi.b32 %0, %1, %2, 8, 4;', 'rrr', [0xf5, 0xffff], 0xf5ff],
  ['bmsk.clamp.b32 %0, %1, 40;', 'rr', [28], 0xf0000000],
  ['bmsk.wrap.b32 %0, %1, 35;', 'rr', [36], 0x70],
  ['bfind.u32 %0, %1;', 'rr', [0x90], 7],
  ['bfind.s32 %0, %1;', 'rr', [-1], -1],
  ['bfind.shiftamt.u64 %0, %1;', 'rl', [2], 62],
  ['brev.b32 %0, %1;', 'rr', [3], 0xc0000000],
  ['popc.b64 %0, %1;', 'rl', [-2], 63],
  ['mov.b64 %0, {%1, %2};', 'lrr', [-1, 2], 0x2ffffffffn],
  ['{ .reg .b16 h<2>; mov.b32 {h0, h1}, %1; mov.b32 %0, {h1, h0}; }', 'rr', [0x1234abcd], 0xabcd1234],
  ['{ .reg .pred p, q; setp.lt.s32 p|q, %1, 0; selp.u32 %0, 5, 6, q; @!q add.u32 %0, %0, 10; }', 'rr', [-1], 16],
  ['set.gtu.f32.f32 %0, %1, 0f00000000;', 'ff', [f32(NaN)], ONE],
  ['slct.u32.f32 %0, 1, 2, %1;', 'rf', [f32(-0.5)], 2],
  ['{ .reg .pred p; mov.u32 %0, 1; AGAIN: shl.b32 %0, %0, 1; /* ; */ setp.lo.u32 p, %0, 100; @p bra AGAIN; }', 'r', [], 128],
  ['add.rp.f32 %0, %1, %2;', 'fff', [ONE, TINY], ONE + 1],
  ['sub.rz.f32 %0, %1, %2;', 'fff', [ONE, TINY], ONE - 1],
  ['sub.rm.f32 %0, %1, %1;', 'ff', [ONE], f32(-0)],
  ['mul.rz.f32 %0, %1, %1;', 'ff', [LARGEST], LARGEST],
  ['mul.rp.f32 %0, %1, %1;', 'ff', [1], 1],
  ['div.rp.f64 %0, 1.0, %1;', 'dd', [f64(3)], f64(1 / 3) + 1n],
  ['sqrt.rm.f64 %0, %1;', 'dd', [f64(2)], f64(Math.SQRT2) - 1n],
  ['fma.rn.f32 %0, %1, %1, %2;', 'fff', [f32(1 + 2 ** -12), f32(-1)], f32(2 ** -11 + 2 ** -24)],
  ['add.ftz.f32 %0, %1, %1;', 'ff', [5], 0],
  ['add.sat.f32 %0, %1, %1;', 'ff', [f32(NaN)], 0],
  ['rsqrt.approx.f32.ftz %0, %1;', 'ff', [f32(16)], f32(0.25)],
  ['ex2.approx.ftz.f32 %0, %1;', 'ff', [f32(-3)], f32(0.125)],
  ['lg2.approx.f32 %0, %1;', 'ff', [f32(1024)], f32(10)],
  ['tanh.approx.f32 %0, %1;', 'ff', [f32(-20)], f32(-1)],
  ['max.f32 %0, %1, %2;', 'fff', [f32(NaN), ONE], ONE],
  ['copysign.f32 %0, %1, %2;', 'fff', [f32(-5), ONE], f32(-1)],
  ['fma.rn.f16x2 %0, %1, %1, %1;', 'rr', [0x42004000], 0x4a004600],
  ['add.bf16 %0, %1, %2;', 'hhh', [0x4380, 0x4040], 0x4382],
  ['cvt.rni.s32.f32 %0, %1;', 'rf', [f32(-2.5)], -2],
  ['cvt.rzi.u32.f32 %0, %1;', 'rf', [f32(1e20)], -1],
  ['cvt.rzi.s64.f32 %0, %1;', 'lf', [f32(NaN)], 1n << 63n],
  ['cvt.rmi.f32.f32 %0, %1;', 'ff', [f32(-0.5)], f32(-1)],
  ['cvt.sat.s8.s32 %0, %1;', 'rr', [-300], -128],
  ['cvt.u64.u32 %0, %1;', 'lr', [-1], 0xffffffff],
  ['cvt.rz.f32.u64 %0, %1;', 'fl', [-1], f32(2 ** 64) - 1],
  ['cvt.rm.f32.s32 %0, %1;', 'fr', [-(2 ** 24) - 1], f32(-(2 ** 24) - 2)],
  ['cvt.rn.f16.f64 %0, %1;', 'hd', [f64(2049 + 2 ** -30)], 0x6801],
  ['cvt.rz.f16.f32 %0, %1;', 'hf', [f32(1e6)], 0x7bff],
  ['cvt.rn.bf16.f64 %0, %1;', 'hd', [f64(257 + 2 ** -30)], 0x4381],
  ['cvt.rn.relu.bf16x2.f32 %0, %1, %2;', 'rff', [f32(259), f32(-1)], 0x43820000],
  ['cvt.rna.tf32.f32 %0, %1;', 'rf', [f32(2049)], f32(2050)],
  ['cvt.f32.f16 %0, %1;', 'fh', [0x8001], f32(-(2 ** -24))],
  ['cvt.rn.bf16.f32 %0, %1;', 'hf', [0x18000], 2],
  ['cvt.rn.f16.f32 %0, %1;', 'hf', [0xffc00001], 0x7fff],
  ['cvt.rn.satfinite.f16.f32 %0, %1;', 'hf', [f32(-Infinity)], 0xfbff],
  ['cvt.rn.bf16.u64 %0, %1;', 'hl', [(257n << 54n) + 1n], 0x5e81],
  ['cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;', 'hff', [f32(-1000), f32(3 * 2 ** -10)], 0xfe02],
  ['cvt.rn.satfinite.e5m2x2.f16x2 %0, %1;', 'hr', [0x7c003d80], 0x7b3e],
  ['cvt.rn.f16x2.e4m3x2 %0, %1;', 'rh', [0x7ffe], 0x7fffdf00],
  ['cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0xabcd;', 'rrr', [300, -4], 0xabcdff00],
  ['fma.rn.bf16 %0, %1, %2, %3;', 'hhhh', [0x3fc0, 0x3f81, 0x8080], 0x3fc1],
  ['add.ftz.f16x2 %0, %1, %1;', 'rr', [0x3c000001], 0x40000000],
  ['set.lt.u32.f16x2 %0, %1, %2;', 'rrr', [0x3c004000, 0x40003c00], 0xffff0000],
  ['{ .reg .pred p, q; setp.gt.bf16x2 p|q, %1, %2; selp.u32 %0, 1, 0, p; @q add.u32 %0, %0, 2; }', 'rrr', [0x3f800000, 0], 2],
  ['min.f32 %0, %1, %2;', 'fff', [0, f32(-0)], f32(-0)],
  ['max.xorsign.abs.f32 %0, %1, %2;', 'fff', [f32(-1), f32(2)], f32(-2)],
  ['max.s16x2.relu %0, %1, %2;', 'rrr', [0xfff00005, 0xffff0003], 5],
  ['{ .reg .pred p; testp.normal.f32 p, %1; selp.u32 %0, 1, 0, p; }', 'rf', [0], 1],
  ['rcp.approx.ftz.f64 %0, %1;', 'dd', [f64(3)], 0x3fd5555500000000n],
  ['div.s32 %0, %1, %2;', 'rrr', [2 ** 31, -1], 2 ** 31],
  ['{ .reg .u32 t; rem.u32 t, %1, %2; and.b32 t, t, 0; add.u32 %0, t, (1 << 4) + 010; }', 'rrr', [5, 0], 24],
  ['fns.b32 %0, %1, 3, 2;', 'rr', [0xaaaaaaaa], 5],
  ['fns.b32 %0, %1, 6, -3;', 'rr', [0xaaaaaaaa], 1],
  ['fns.b32 %0, %1, 2, 0;', 'rr', [0xaaaaaaaa], -1],
  ['szext.wrap.s32 %0, %1, 36;', 'rr', [0x1c], -4],
  ['prmt.b32.b4e %0, %1, %2, 5;', 'rrr', [0x33221100, 0x77665544], 0x66770011],
  ['vavrg4.s32.s32.s32 %0, %1, %2, 0;', 'rrr', [0x01ff, 0x02fe], 0x02fe],
  ['vset2.s32.s32.lt %0, %1, %2, 0;', 'rrr', [0xffff0001, 0], 0x10000],
  ['{ .reg .v2 .u32 v; mov.b64 v, %1; { .reg .u32 t; add.u32 t, v.x, v.y; mov.u32 %0, t; } }', 'rl', [0x200000005n], 7],
];

const TYPES = { h: 'short', r: 'int', l: 'long long', f: 'float', d: 'double' };
const BITS = { h: 16, r: 32, l: 64, f: 32, d: 64 };

function statementFor([assembly, [output, ...inputs]], index) {
  const cell = (letter, column) => `*(${TYPES[letter]} *)&cells[${4 * index + column}]`;
  const operands = inputs.map((letter, column) => `"${letter}"(${cell(letter, column + 1)})`);
  return `asm("${assembly}" : "=${output}"(${cell(output, 0)}) : ${operands.join(', ')});`;
}

const SOURCE = String.raw`
__global__ void table(long long *cells) { ${CASES.map(statementFor).join('\n')} }

__global__ void lanes(int *out) {
  int lane, below, sum = threadIdx.x, odd, all, *row = out + 5 * threadIdx.x;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
  for (int step = 1; step < 8; step *= 2)
    asm volatile("{ .reg .s32 r; .reg .pred p; shfl.sync.up.b32 r|p, %0, %1, 0x1800, -1; @p add.s32 %0, %0, r; }"
                 : "+r"(sum) : "r"(step));
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }" : "=r"(odd) : "r"(lane & 1));
  asm volatile("redux.sync.max.u32 %0, %1, %2;" : "=r"(all) : "r"(threadIdx.x), "n"(-1));
  if (lane > 4) asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffe0; @p mov.u32 %0, -1; }" : "+r"(all));
  row[0] = lane, row[1] = below, row[2] = sum, row[3] = odd, row[4] = all;
}

__global__ void memory(int *out) {
  __shared__ __align__(16) int tile[8];
  __shared__ unsigned long long barrier;
  unsigned t = threadIdx.x, small;
  int a, b, c, d, done;
  unsigned long long phase;
  asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(small) : "l"(tile + 4 * t));
  if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"l"(&barrier) : "memory");
  asm volatile("bar.sync 0;" ::: "memory");
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 12; cp.async.wait_all;" ::"r"(small), "l"(out + 4 * t));
  for (int round = 0; round < 2; round++) {
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(phase) : "l"(&barrier) : "memory");
    do {
      asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                   : "=r"(done) : "l"(&barrier), "l"(phase) : "memory");
    } while (!done);
  }
  asm("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(small + 16 - 32 * t));
  asm("st.global.cs.v4.u32 [%0], {%4, %3, %2, %1};" ::"l"(out + 4 * t), "r"(a), "r"(b), "r"(c), "r"(d) : "memory");
  asm("ld.global.nc.L1::no_allocate.s8 %0, [%1+32];" : "=r"(a) : "l"(out));
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 1; @p red.release.gpu.global.add.s32 [%0 + 36], %2; }"
               ::"l"(out), "r"(t), "r"(a) : "memory");
}

struct Shape { __device__ virtual int sides() const = 0; };
struct Square : Shape { __device__ int sides() const override { return 4; } };
__device__ __attribute__((noinline, optnone)) int count(const Shape &shape) { return shape.sides(); }

__global__ void support(int *out) {
  __shared__ char first[3];
  extern __shared__ char plain[];
  extern __shared__ __align__(1024) char aligned[];
  first[0] = 1;
  out[1] = (float)(__bf16)(259.f + out[0]);
  out[2] = count(Square());
  out[3] = (unsigned long)aligned % 1024 + (plain - aligned) + ((unsigned long)first & 1);
  out[4] = __nvvm_f2i_rp(1.25f + out[0]) + __nvvm_prmt(out[0] + 0x1000, 0, 0x4441) + __nvvm_mul24_i(100, out[0] + 1);
  out[5] = __builtin_bit_cast(int, __nvvm_div_rz_f(1, 3 + out[0]));
}`;

const CONSTRUCTORS = String.raw`
#include <gpuintrin.h>
#include <stdio.h>
int digits, *report;
[[gnu::constructor(102)]] static void second(void) { digits = 10 * digits + 2; }
[[gnu::constructor(101)]] static void first(void) { digits = 10 * digits + 1; }
[[gnu::destructor(101)]] static void last(void) { *report = 10 * digits + 4; }
[[gnu::destructor(102)]] static void third(void) { digits = 10 * digits + 3; }
__gpu_kernel void get(int *out) { *(report = out) = digits; }`;

describe.each(['0', '1'])('with LLVM_OFFLOAD_CHECK=%s', (check) => {
  let results;
  beforeAll(() => {
    const cells = CASES.flatMap(([, , inputs]) =>
      [0, 0, 1, 2].map((column, at) => String(at && (inputs[column] ?? 0))),
    );
    results = evaluate(
      `const { compile, getDevice, offload } = require('llvm-offload');
      const program = await compile(getDevice(), ${JSON.stringify(SOURCE)}, { language: 'cuda' });
      const constructed = await compile(getDevice(), ${JSON.stringify(CONSTRUCTORS)});
      const run = async (kernel, array, groupSize) => {
        await offload(kernel, [array], { groups: 1, groupSize, sharedBytes: 16 });
        return Array.from(array, (value) => (typeof value === 'bigint' ? String(value) : value));
      };
      const digits = getDevice().alloc('i32', 1);
      await getDevice().createQueue().launch(constructed.kernel('get'), [digits], { threads: 1 }).done();
      const [loaded] = digits.read();
      constructed.dispose();
      return {
        table: await run(program.kernel('table'), BigInt64Array.from(${JSON.stringify(cells)}, BigInt), 1),
        lanes: await run(program.kernel('lanes'), new Int32Array(5 * 64), 64),
        memory: await run(program.kernel('memory'), Int32Array.of(1, 2, 3, 4, 5, 6, 7, 8, 0x1fe, 50), 2),
        support: await run(program.kernel('support'), new Int32Array(6), 1),
        digits: [loaded, ...digits.read()],
      };`,
      { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: check } },
    );
  });

  it('inline PTX computes what the ISA says', () => {
    const hex = (bits, [output]) => BigInt.asUintN(BITS[output], BigInt(bits)).toString(16);
    expect(CASES.map(([text, letters], index) => `${text} ${hex(results.table[4 * index], letters)}`)).toEqual(
      CASES.map(([text, letters, , expected]) => `${text} ${hex(expected, letters)}`),
    );
  });

  it('inline PTX reads special registers, and shuffles, votes and reduces', () => {
    const row = (t) => [
      t % 32,
      2 ** (t % 32) - 1,
      (((t & ~7) + t) * ((t % 8) + 1)) / 2,
      0xaaaaaaaa | 0,
      t % 32 === 5 ? -1 : t | 31,
    ];
    expect(results.lanes).toEqual(Array.from({ length: 64 }, (_, t) => row(t)).flat());
  });

  it('inline PTX loads, stores, copies and waits, through 32-bit addresses too', () =>
    expect(results.memory).toEqual([0, 7, 6, 5, 0, 3, 2, 1, 0x1fe, 48]));

  it("runs the compiler's support routines and NVIDIA's intrinsics, and aligns dynamic shared memory", () =>
    expect(results.support).toEqual([0, 260, 4, 0, 2 + 16 + 100, f32(1 / 3) - 1]));

  it('runs global constructors by priority', () => expect(results.digits[0]).toBe(12));

  itIf(RELEASE === 22, 'from LLVM 23 on, destroying a program does not run them')(
    'runs global destructors by priority',
    () => expect(results.digits[1]).toBe(1234),
  );
});

it.each([
  ['tex.1d.v4.s32.s32 {%0, %0, %0, %0}, [image, {%0}]', ''],
  ['barrier.cluster.arrive', ''],
  ['add.u32 %0, elsewhere, 1', '; // \\"elsewhere\\" is not declared'],
  ['lop3.b32 %0, %0', '; // an operand is missing'],
])('refuses %s by name, at its line', async (instruction, reason) => {
  const source = `__global__ void k(int *out) {\n asm volatile("${instruction};" : "+r"(*out)); }`;
  await expect(compileImage(source, { target: 'emulator', language: 'cuda' })).rejects.toThrow(
    `kernel.cu:2: the emulator cannot run the inline PTX "${instruction}${reason}"`,
  );
});
