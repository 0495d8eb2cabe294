import { compile, compileImage, getDevice, offload } from '../../lib';
import { layOut, sizeOf } from '../../lib/core/parameters';
import { SCALARS } from '../../lib/core/scalars';
import { readImage } from '../../lib/image';
import { layoutsOf, ptxas } from '../image/samples';
import { itIf } from '../support/kernels';
import { randomKernels } from './random-signatures';

/** The image as its own format describes it. */
function withoutRecord(image) {
  const bytes = Buffer.from(image);
  const start = bytes.lastIndexOf('// llvm-offload 1 ');
  return Buffer.concat([bytes.subarray(0, start), bytes.subarray(bytes.indexOf('\n', start) + 1)]);
}

describe.each([
  ['c', 11],
  ['cuda', 12],
] as const)('random signatures in %s', (language, seed) => {
  const { source, kernels } = randomKernels(language, seed, 40);
  const layout = ({ params }) => layOut(params).offsets.map((offset, index) => `${offset}+${sizeOf(params[index])}`);
  const layouts = Object.fromEntries(kernels.map((kernel) => [kernel.name, layout(kernel).join(' ')]));

  it('deliver every value, through offload and through a launch', async () => {
    const device = getDevice();
    using program = await compile(device, source, { language });
    using queue = device.createQueue();
    const onHost = (scalar, value) => SCALARS[scalar].Array.of(value);
    for (const { name, params, call } of kernels) {
      const { leaves, args } = call(onHost);
      const expected = [name, ...leaves.map(({ echo }) => echo), 0n];
      const out = new BigUint64Array(leaves.length + 1);
      await offload(program.kernel(name), [...args, out]);
      expect([name, ...out]).toEqual(expected);

      const arrays = [device.from(out.fill(0n))];
      const onDevice = (scalar, value) => {
        arrays.push(device.alloc(scalar, 1) as never);
        arrays.at(-1).write(onHost(scalar, value));
        return arrays.at(-1);
      };
      await queue
        .launch(program.kernel(name, params), [...call(onDevice).args, arrays[0]] as never, { threads: 1 })
        .done();
      expect([name, ...arrays[0].read()]).toEqual(expected);
      for (const array of arrays) array.dispose();
    }
  });

  it('have the types that were declared, where C puts them', async () => {
    const info = readImage(await compileImage(source, { target: 'emulator', language }));
    expect(layoutsOf(info)).toEqual(layouts);
    for (const { name, params } of kernels) {
      const { parameters } = info.kernels.find((kernel) => kernel.name === name);
      expect(parameters.map(({ type }) => type)).toMatchObject(params);
    }
  });

  for (const [format, options] of Object.entries({
    ptx: { target: 'sm_90', format: 'ptx' },
    cubin: { target: 'sm_90', format: 'cubin' },
    amdgpu: { target: 'gfx90a' },
  } as const)) {
    itIf(Boolean(format !== 'cubin' || ptxas), 'it needs ptxas')(
      `have the layouts that a real ${format} declares`,
      async () => {
        const image = await compileImage(source, { ...options, language });
        const declared = readImage(withoutRecord(image));
        expect(declared.format).toBe(format);
        expect(layoutsOf(declared)).toEqual(layouts);
        expect(layoutsOf(readImage(image))).toEqual(layouts);
      },
    );
  }
});
