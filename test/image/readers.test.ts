import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { inout, input } from '../../lib/core/parameters';
import { attachRecord, readImage } from '../../lib/image';
import { runProgram, runTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { thrownBy } from '../support/errors';
import { itIf } from '../support/kernels';
import { writeFile } from '../toolchain/support';
import { buildSamples, fatbinOf, layoutsOf, nvcc, ptxas, SAMPLE_LAYOUTS, spirvModule } from './samples';

const folder = scratchFolder();
let samples;
beforeAll(async () => {
  samples = await buildSamples(folder);
});

function expectSample(image, format, target, staticSharedBytes) {
  const info = readImage(image);
  expect(info).toMatchObject({ format, target, globals: [{ name: 'blas::counter', symbol: '_ZN4blas7counterE' }] });
  expect(layoutsOf(info)).toEqual(SAMPLE_LAYOUTS);
  const scale = info.kernels.find(({ name }) => name.startsWith('blas'));
  const opaque = expect.objectContaining({ kind: 'opaque', size: 24 });
  expect(scale.parameters.map(({ type }) => type)).toEqual([inout('f32'), input('f32'), 'f32', opaque, 'i16']);
  expect(scale.staticSharedBytes).toBe(staticSharedBytes);
}

function refusal(bytes, deviceTarget?) {
  const error = thrownBy(() => readImage(bytes, deviceTarget));
  expect(error).toMatchObject({ code: 'OL_ERRC_INVALID_BINARY', origin: 'validation' });
  return error.message;
}

async function runNvcc(...flags) {
  await runProgram(nvcc, [...flags, '-o', 'nvcc.out'], { cwd: folder });
  return readFileSync(join(folder, 'nvcc.out'));
}

describe('an image built elsewhere', () => {
  it("is read from clang's PTX", () => expectSample(samples.ptx, 'ptx', 'sm_90', undefined));
  it('is read from an AMD code object', () => expectSample(samples.amdgpu, 'amdgpu', 'gfx90a', 128));
  itIf(Boolean(ptxas), 'it needs ptxas')('is read from a cubin', () =>
    expectSample(samples.cubin, 'cubin', 'sm_90', 128),
  );

  itIf(Boolean(nvcc), 'it needs nvcc')("is read from nvcc's PTX, cubins and fatbins", async () => {
    expectSample(await runNvcc('-arch=sm_80', '-G', '-ptx', 'sample.cu'), 'ptx', 'sm_80', undefined);
    expectSample(await runNvcc('-arch=sm_80', '-lineinfo', '-cubin', 'sample.cu'), 'cubin', 'sm_80', 128);
    const fatbin = await runNvcc('-arch=sm_90', '-fatbin', 'sample.cu');
    expect(readImage(fatbin)).toMatchObject({ format: 'fatbin', kernels: null });
    expect(refusal(fatbin.subarray(0, -1))).toContain('fatbin that is truncated');
  });

  itIf(Boolean(ptxas), 'it needs ptxas')('may have more than 4 KiB of parameters', async () => {
    const entry = '.entry big(.param .u8 a, .param .align 4 .b8 b[8000], .param .u64 c) .maxntid 16, 8, 1 { ret; }';
    writeFile(join(folder, 'big.ptx'), `.version 8.1\n.target sm_90\n.address_size 64\n.visible ${entry}`);
    await runProgram(ptxas, ['--gpu-name', 'sm_90', 'big.ptx', '-o', 'big.cubin'], { cwd: folder });
    for (const name of ['big.ptx', 'big.cubin']) {
      const info = readImage(readFileSync(join(folder, name)));
      expect([layoutsOf(info), info.kernels[0].maxGroupSize]).toEqual([{ big: '0+1 4+8000 8008+8' }, 128]);
    }
  });

  it('is read from a view at an odd offset', () => {
    const padded = Uint8Array.from([7, ...samples.amdgpu, 7]);
    expect(layoutsOf(readImage(padded.subarray(1, -1)))).toEqual(SAMPLE_LAYOUTS);
  });

  it('may be PTX in any style, with CRLF and a closing NUL', () => {
    const text = `/* .entry commented(.param .u8 a) { */ .version 7.0
      .target sm_70, texmode_independent
      .address_size 64
      .file 1 "odd // name { .entry x.cu"
      .global .align 4 .u32 table[2] = {1, 2};
      .extern .entry elsewhere(.param .u32 a);
      .func (.param .b32 r) helper(.param .b32 x) { { ret; } }
      .entry bare { ret; } // }
      .entry k(.param .u16 a, // , .param .u8 b
        .param .u64 .ptr.global.align 256 p, .param .f32 f, .param .align 0x10 .b32 m[2][2]) .reqntid 64 { ret; }`;
    const info = readImage(Buffer.from(`${text.replaceAll('\n', '\r\n')}\0`));
    expect(layoutsOf(info)).toEqual({ bare: '', k: '0+2 8+8 16+4 32+16' });
    expect(info).toMatchObject({ target: 'sm_70', globals: [{ name: 'table' }] });
    expect(info.kernels[1]).toMatchObject({ maxGroupSize: 64, parameters: { 2: { type: 'f32' } } });
  });

  it('is accepted with unknown kernels if it is SPIR-V or a fatbin', () => {
    expect(readImage(spirvModule())).toEqual({ format: 'spirv', target: 'spirv64', kernels: null, globals: null });
    expect(readImage(fatbinOf(samples.ptx))).toEqual({ format: 'fatbin', target: null, kernels: null, globals: null });
    expect(refusal(spirvModule().subarray(0, -4))).toContain('SPIR-V module that is truncated');
    expect(refusal(fatbinOf(samples.ptx).subarray(0, -4))).toContain('fatbin that is truncated');
  });
});

describe('a file that is no image', () => {
  it.each([
    ['empty', () => new Uint8Array()],
    ['text that is not PTX', () => Buffer.from('__global__ void k() {}')],
    ['a gzip file', () => gzipSync(samples.ptx)],
    ['text that is not PTX', () => Buffer.from('\ufeff__global__ void k() {}')],
    ['PTX text that is truncated or damaged: its text stops at byte 3', () => Buffer.from(`// \0\n${samples.ptx}`)],
    ['UTF-16 text', () => Buffer.from(`\ufeff${samples.ptx}`, 'utf16le')],
    ['3 bytes of an unknown format, which begin 010203', () => Uint8Array.of(1, 2, 3)],
    ['an ELF file that is truncated to 10 bytes', () => samples.amdgpu.subarray(0, 10)],
    ['an AMD code object that is truncated', () => samples.amdgpu.subarray(0, -1)],
    ['PTX text that is truncated', () => samples.ptx.subarray(0, samples.ptx.lastIndexOf('}'))],
    ['PTX text without .address_size 64', () => Buffer.from('.version 7.0\n.target sm_70\n.address_size 32')],
  ])('is called %s', (what, make) => expect(refusal(make())).toContain(`the image is ${what}`));

  it.each([
    ['LLVM bitcode', '--target=nvptx64 -emit-llvm -c'],
    ['LLVM IR', '--target=nvptx64 -emit-llvm -S'],
    ['an ELF file for the host', '-c'],
    ['an AMD code object that is not linked yet', '--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c'],
  ])('is called %s', async (what, flags) => {
    await runTool('clang', [...flags.split(' '), '-x', 'c', '-', '-o', 'other'], { cwd: folder, input: 'int x;' });
    expect(refusal(readFileSync(join(folder, 'other')))).toContain(`the image is ${what}`);
  });

  it('is refused with what the device needs', () => {
    expect(refusal(new Uint8Array(), 'sm_86')).toContain('the device needs a cubin or PTX for sm_86');
  });
});

describe('the record of signatures', () => {
  const none = { name: 'é', symbol: 'none', parameters: [] };
  const recorded = (format, kernel: object = none) =>
    Buffer.from(attachRecord(samples[format], { kernels: [kernel as never], globals: [] }));
  const edited = (image, from, to) => Buffer.from(image.toString('latin1').replaceAll(from, to), 'latin1');

  it.each(['ptx', 'amdgpu'])('is read back from %s', (format) => {
    expect(readImage(recorded(format)).kernels).toEqual([none]);
  });

  it('leaves PTX as ASCII, and survives new line ends', () => {
    expect(recorded('ptx').every((byte) => byte < 128)).toBe(true);
    expect(readImage(edited(recorded('ptx'), '\n', '\r\n')).kernels).toEqual([none]);
  });

  it('is refused when it is of a later format, changed, or at odds with the image', () => {
    expect(refusal(edited(recorded('amdgpu'), 'llvm-offload 1', 'llvm-offload 2'))).toContain('of format 2');
    expect(refusal(edited(recorded('amdgpu'), '"name"', '"nome"'))).toContain('checksum');
    expect(refusal(recorded('ptx', { ...none, symbol: 'padded' }))).toContain('other parameters');
    expect(refusal(recorded('ptx', { ...none, symbol: 'absent' }))).toContain('is missing');
    const parameters = [{ name: 'a', type: 'f64', offset: 0, size: 4 }];
    expect(refusal(recorded('ptx', { ...none, parameters }))).toContain('not valid');
  });
});
