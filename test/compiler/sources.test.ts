import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compile, compileImage, getDevice, offload } from '../../lib';
import { readImage } from '../../lib/image';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { ptxas } from '../image/samples';
import { scratchFolder } from '../support/child';
import { rejectionOf } from '../support/errors';
import { itIf } from '../support/kernels';
import { restoreEnvironment, writeFile, writeScript } from '../toolchain/support';

const folder = scratchFolder();
restoreEnvironment();

const PTX = { target: 'sm_90', format: 'ptx' } as const;
const kernel = (parameters, body = '') => `#include <gpuintrin.h>\n__gpu_kernel void k(${parameters}) {\n${body}\n}\n`;
const file = (name, content) => pathToFileURL(writeFile(join(folder, name), content));
const typesOf = (image) => readImage(image).kernels[0].parameters.map(({ type }) => type);

describe('a source', () => {
  it.each([
    ['CRLF and a BOM', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['Latin-1', (text) => Buffer.from(text, 'latin1')],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['big-endian UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])('may be a file in %s, in an oddly named folder, with a header beside it', async (_, encode) => {
    const place = 'mes "données" $HOME #1; %20';
    file(`${place}/types.h`, 'typedef short Own;');
    const url = file(
      `${place}/-é k.c`,
      encode(`#include "types.h" // é\n#define TWO Own a, \\\n float b\n${kernel('TWO')}`),
    );
    expect(typesOf(await compileImage(url, PTX))).toEqual(['i16', 'f32']);
  });

  it('may be a string with CRLF and a BOM', async () => {
    expect(typesOf(await compileImage(`\ufeff${kernel('int a').replaceAll('\n', '\r\n')}`, PTX))).toEqual(['i32']);
  });

  it('is CUDA if its file is named .cu, unless the options say otherwise', async () => {
    expect(typesOf(await compileImage(file('a.cu', '__global__ void k(long a) {}'), PTX))).toEqual(['i64']);
    expect(typesOf(await compileImage(file('b.cu', kernel('int class')), { ...PTX, language: 'c' }))).toEqual(['i32']);
  });

  it('finds headers in includeDirs, in order', async () => {
    file('first/t.h', 'typedef char T;');
    file('second/t.h', 'typedef double T;');
    const includeDirs = [join(folder, 'absent'), pathToFileURL(join(folder, 'second')), join(folder, 'first')];
    expect(typesOf(await compileImage(`#include <t.h>\n${kernel('T a')}`, { ...PTX, includeDirs }))).toEqual(['f64']);
  });

  it('gets its defines as text', async () => {
    const marker = join(folder, 'marker');
    const text = `$(touch ${marker}) -o /* é`;
    const defines = { T: 'unsigned short', N: -3, BIG: 2n ** 40n, ON: true, TEXT: `"${text}"`, 'TWICE(x)': '2 * (x)' };
    const checks = `static_assert(TWICE(N) == -6 && BIG == 1l << 40 && ON && sizeof TEXT == ${Buffer.byteLength(text) + 1});`;
    expect(typesOf(await compileImage(kernel('T a', checks), { ...PTX, defines }))).toEqual(['u16']);
    expect(existsSync(marker)).toBe(false);
  });
});

describe('a failure', () => {
  it("has clang's message and the line of a syntax error", async () => {
    const error = await rejectionOf(compile(getDevice(), kernel('int *a', '  *a = 1')));
    expect(error).toMatchObject({ code: 'OL_ERRC_COMPILE_FAILURE', errno: 15, origin: 'runtime' });
    expect(error.message).toContain("kernel.c:3:9: error: expected ';' after expression");
  });

  it('names the file that it is in', async () => {
    const error = await rejectionOf(compileImage(file('wrong.cu', '\n__global__ void k() { absent(); }'), PTX));
    expect(error.message).toContain(`${join(folder, 'wrong.cu')}:2:23: error: use of undeclared identifier 'absent'`);
  });

  it('suggests the language when CUDA was read as C', async () => {
    expect((await rejectionOf(compileImage('__global__ void k() {}', PTX))).message).toContain("{ language: 'cuda' }");
  });

  it.each(['sm_90', 'gfx90a', 'emulator'])('names a function that nothing defines, on %s', async (target) => {
    const error = await rejectionOf(compileImage(kernel('int *a', 'int absent(int); *a = absent(1);'), { target }));
    expect(error.code).toBe('OL_ERRC_LINK_FAILURE');
    expect(error.message).toContain('absent');
  });

  it('says what to install when there is no clang', async () => {
    const device = getDevice();
    process.env.LLVM_OFFLOAD_CLANG = join(folder, 'no-clang');
    const error = await rejectionOf(compile(device, kernel('')));
    expect(error.code).toBe('OL_ERRC_HOST_TOOL_NOT_FOUND');
    expect(error.message).toMatch(/no-clang.*apt install clang-22/);
  });

  it.each([
    [42, PTX, 'the source is 42'],
    ['kernels/saxpy.cu', PTX, "looks like a file's name"],
    [new URL('data:text/plain,k'), PTX, 'does not name a local file'],
    ['', 'sm_90', "compileImage() got 'sm_90'"],
    ['', {}, 'the target is undefined'],
    ['', { target: 'sm_90 -O0' }, "the target is 'sm_90 -O0'"],
    ['', { target: 'gfx90a', format: 'ptx' }, "the format is 'ptx'"],
    ['', { ...PTX, language: 'opencl' }, "the language is 'opencl'"],
    ['', { ...PTX, define: {} }, "has no option 'define'"],
    ['', { ...PTX, defines: ['A=1'] }, "defines is [ 'A=1' ]"],
    ['', { ...PTX, defines: { 'A B': 1 } }, "'A B' in defines"],
    ['', { ...PTX, defines: { A: NaN } }, 'defines.A is NaN'],
    ['', { ...PTX, defines: { A: '1\n#define B' } }, 'one line of C'],
    ['', { ...PTX, defines: { A: '1 /*' } }, 'no open comment'],
    ['', { ...PTX, includeDirs: 'include' }, "includeDirs is 'include'"],
    ['', { ...PTX, includeDirs: ['a\0b'] }, 'includeDirs[0]'],
    ['', { ...PTX, includeDirs: [__filename] }, 'which is a file'],
  ])('is a refusal for %p with %j', async (source, options, words) => {
    const error = await rejectionOf(compileImage(source as never, options as never));
    expect(error).toMatchObject({ code: 'OL_ERRC_INVALID_ARGUMENT', origin: 'validation' });
    expect(error.message).toContain(words);
  });

  it('is a rejection for a wrong device, a target beside a device, and a file that cannot be read', async () => {
    expect((await rejectionOf(compile(null, ''))).origin).toBe('validation');
    expect((await rejectionOf(compile(getDevice(), '', PTX as never))).message).toContain("has no option 'target'");
    for (const path of [join(folder, 'absent.c'), folder]) {
      const error = await rejectionOf(compileImage(pathToFileURL(path), PTX));
      expect([error.code, error.message]).toEqual(['OL_ERRC_HOST_IO', expect.stringContaining(path)]);
    }
  });
});

describe('for NVIDIA', () => {
  const source = kernel('int *a', '*a = 1;');
  const build = async (target, format?) => readImage(await compileImage(source, { target, format }));

  itIf(Boolean(ptxas), 'it needs ptxas')('a cubin is built where there is ptxas', async () => {
    expect(await build('sm_90')).toMatchObject({ format: 'cubin', target: 'sm_90' });
  });

  it('PTX is built where there is none, and does not ask for a debug build', async () => {
    process.env.CUDA_PATH = join(folder, 'no-toolkit');
    const text = Buffer.from(await compileImage(source, { target: 'sm_86' })).toString();
    expect(text).toMatch(/^\.version 7\.8\n\.target sm_86\n/m);
    expect((await rejectionOf(build('sm_86', 'cubin'))).code).toBe('OL_ERRC_HOST_TOOL_NOT_FOUND');
  });

  it('a GPU that is newer than this package and ptxas gets PTX that its driver can compile', async () => {
    expect(await build('sm_990')).toMatchObject({ format: 'ptx', target: 'sm_121' });
  });

  it('so does one that is newer than clang', async () => {
    const refusal = `case "$*" in *sm_120*) echo "error: unknown target CPU 'sm_120'" >&2; exit 1;; esac`;
    process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'older'), `${refusal}\nexec '${findTool('clang')}' "$@"`);
    expect(await build('sm_120', 'ptx')).toMatchObject({ format: 'ptx', target: 'sm_90' });
  });

  it('a name that PTX cannot spell is explained, without a stack dump', async () => {
    const error = await rejectionOf(compileImage(source.replace('void k', 'void größe'), PTX));
    expect(error.message).toContain('must have an ASCII name');
    expect(error.message).not.toContain('Stack dump');
  });

  itIf(Boolean(ptxas), 'it needs ptxas')("ptxas's own errors are passed on", async () => {
    const large = kernel('int *a', 'static __gpu_local volatile int tile[1 << 20]; tile[*a] = 1;');
    const error = await rejectionOf(compileImage(large, { target: 'sm_90' }));
    expect([error.code, error.message]).toEqual(['OL_ERRC_ASSEMBLE_FAILURE', expect.stringContaining('shared')]);
  });
});

it('shows each compile on the timeline', async () => {
  process.env.LLVM_OFFLOAD_CACHE = join(folder, 'cache');
  const trace = (process.env.LLVM_OFFLOAD_TRACE = join(folder, 'trace.json'));
  const url = file('"traced".c', kernel(''));
  await compileImage(url, PTX);
  await compileImage(url, PTX);
  expect(JSON.parse(readFileSync(trace, 'utf8')).filter(({ cat }) => cat === 'compile')).toMatchObject([
    { name: 'compile "traced".c', args: { target: 'sm_90', cached: false } },
    { name: 'compile "traced".c', args: { target: 'sm_90', cached: true } },
  ]);
});

it('runs a variadic device function', async () => {
  const source = `#include <gpuintrin.h>
    #include <stdarg.h>
    static double sum(int count, ...) {
      va_list values;
      va_start(values, count);
      double total = 0;
      while (count--) {
        int factor = va_arg(values, int);
        total += factor * va_arg(values, double);
      }
      va_end(values);
      return total;
    }
    __gpu_kernel void total(double *out) { *out = sum(2, 3, 0.5, (int)*out, 2.0); }`;
  using program = await compile(getDevice(), source);
  const out = Float64Array.of(4);
  await offload(program.kernel('total'), [out]);
  expect(out[0]).toBe(9.5);
});
