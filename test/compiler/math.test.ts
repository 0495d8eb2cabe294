import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { compile, compileImage, getDevice, offload } from '../../lib';
import { findAmdMath, findNvidiaMath } from '../../lib/toolkit/compiler/vendor-files';
import { readImage } from '../../lib/image';
import { findTool, runTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { rejectionOf } from '../support/errors';
import { itIf } from '../support/kernels';
import { restoreEnvironment, writeFile, writeScript } from '../toolchain/support';
import { compileCuda } from './nvcc';

const folder = scratchFolder();
restoreEnvironment();

const [X, Y] = [0.75, 2.5];
const SHARED_WITH_JAVASCRIPT =
  'sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log log2 log10 log1p cbrt';

// `#` stands for the suffix that picks the precision.
const INSTRUCTIONS = {
  'sqrt#(x)': Math.sqrt(X),
  'fabs#(-x)': X,
  'floor#(-y)': -3,
  'ceil#(y)': 3,
  'trunc#(-y)': -2,
  'round#(y)': 3,
  'rint#(y)': 2,
  'lround#(-y)': -3,
  'fma#(x, y, y)': X * Y + Y,
  'fmin#(x, NAN)': X,
  'fmax#(x, y)': Y,
  'fdim#(y, x)': Y - X,
  'copysign#(x, -y)': -X,
  'ldexp#(x, (int)y)': X * 4,
  '(part = frexp#(y, &power), part + power)': 0.625 + 2,
  '(x = modf#(-y, &part), x * 10 + part)': -7,
  'isnan(y) + 2 * !!isinf(y / 0) + 4 * !!signbit(-y)': 6,
};

const LIBRARY = {
  ...Object.fromEntries(SHARED_WITH_JAVASCRIPT.split(' ').map((name) => [`${name}#(x)`, Math[name](X)])),
  'acosh#(y)': Math.acosh(Y),
  'atan2#(x, y)': Math.atan2(X, Y),
  'hypot#(x, y)': Math.hypot(X, Y),
  'pow#(x, y)': X ** Y,
  'exp2#(x)': 2 ** X,
  'exp10#(x)': 10 ** X,
  'fmod#(y, x)': Y % X,
  'remainder#(y + 0.25f, x)': -0.25,
  'logb#(y) + ilogb#(x / 4)': 1 - 3,
  'nextafter#(x, y) > x': 1,
  'erf#(x) + erfc#(x)': 1,
  'tgamma#(y)': 0.75 * Math.sqrt(Math.PI),
  'lgamma#(y)': Math.log(0.75 * Math.sqrt(Math.PI)),
  '__builtin_sin#(y)': Math.sin(Y),
};

function sourceOf(expressions) {
  const kernel = (type, suffix) => {
    const line = (expression, index) =>
      `{ ${type} x = in[0], y = in[1], part; int power; out[${index}] = ${expression.replaceAll('#', suffix)}; }`;
    const body = Object.keys(expressions).map(line).join('\n');
    return `KERNEL void with_${type}(const ${type} *in, ${type} *out) {\n${body}\n}`;
  };
  const headers = '#ifdef __clang__\n#include <gpuintrin.h>\n#endif\n#include <math.h>';
  return [headers, kernel('float', 'f'), kernel('double', '')].join('\n');
}

const LANGUAGES = [
  { language: 'c', defines: { KERNEL: '__gpu_kernel' } },
  { language: 'cuda', defines: { KERNEL: '__global__' } },
] as const;

const kernelCount = async (source, options) => readImage(await compileImage(source, options)).kernels.length;

describe.each(LANGUAGES)('math in $language', (options) => {
  const all = { ...INSTRUCTIONS, ...LIBRARY };

  it('gives the right values in both precisions', async () => {
    const isCuda = options.language === 'cuda';
    using program = await (isCuda
      ? compileCuda(sourceOf(all), options.defines)
      : compile(getDevice(), sourceOf(all), options));
    for (const [name, Type, tolerance] of [
      ['with_float', Float32Array, 2e-6],
      ['with_double', Float64Array, 1e-14],
    ] as const) {
      const out = new Type(Object.keys(all).length);
      await offload(program.kernel(name), [Type.of(X, Y), out]);
      const isClose = (expected, index) => Math.abs(out[index] - expected) <= tolerance * Math.abs(expected);
      expect(Object.entries(all).filter(([, expected], index) => !isClose(expected, index))).toEqual([]);
    }
  });

  itIf(Boolean(findNvidiaMath()), 'it needs libdevice')('links on NVIDIA', async () => {
    expect(await kernelCount(sourceOf(all), { ...options, target: 'sm_90' })).toBe(2);
  });

  itIf(Boolean(findAmdMath('gfx90a')), "it needs ROCm's device libraries")('links on AMD', async () => {
    expect(await kernelCount(sourceOf(all), { ...options, target: 'gfx90a' })).toBe(2);
  });
});

describe("without a vendor's math library", () => {
  // A clang in a folder of its own has none of LLVM's libraries beside it either.
  const prefix = join(folder, 'llvm');
  beforeAll(() => {
    writeScript(join(prefix, 'bin', 'clang'), `exec '${findTool('clang')}' "$@"`);
    symlinkSync(findTool('ld.lld'), join(prefix, 'bin', 'ld.lld'));
  });
  beforeEach(() => {
    Object.assign(process.env, { CUDA_PATH: folder, ROCM_PATH: folder, LLVM_OFFLOAD_CACHE: join(folder, 'cache') });
    process.env.LLVM_OFFLOAD_CLANG = join(prefix, 'bin', 'clang');
  });

  it.each([
    ['sm_90', 'libdevice'],
    ['gfx90a', 'rocm-device-libs'],
  ])('%s has sqrtf and the like, and for sinf says to install %s', async (target, remedy) => {
    expect(await kernelCount(sourceOf(INSTRUCTIONS), { ...LANGUAGES[0], target })).toBe(2);
    const error = await rejectionOf(compileImage(sourceOf({ 'sin#(x)': 0 }), { ...LANGUAGES[0], target }));
    expect(error.code).toBe('OL_ERRC_HOST_TOOL_NOT_FOUND');
    expect(error.message).toMatch(new RegExp(`calls sinf, sin, .*${remedy}`));
  });

  it('a libm.bc beside clang serves', async () => {
    const library = writeFile(join(prefix, 'lib', 'nvptx64-nvidia-cuda', 'libm.bc'), '');
    const input = 'float cosf(float x) { return 1234; } double cos(double x) { return 0; }';
    await runTool('clang', ['--target=nvptx64-nvidia-cuda', '-O2', '-emit-llvm', '-c', '-xc', '-', '-o', library], {
      input,
    });
    const image = await compileImage(sourceOf({ 'cos#(x)': 0 }), { ...LANGUAGES[0], target: 'sm_90' });
    const bits = new Uint32Array(Float32Array.of(1234).buffer)[0];
    expect(Buffer.from(image).toString()).toMatch(new RegExp(`${bits}|0f${bits.toString(16)}`, 'i'));
  });
});
