import fc from 'fast-check';
import { compileImage } from '../../lib/toolkit/compiler';
import { isValueType, sizeOf } from '../../lib/core/parameters';
import { readImage } from '../../lib/image';
import { scratchFolder } from '../support/child';
import { itIf } from '../support/kernels';
import { buildSamples, fatbinOf, ptxas, SAMPLE, spirvModule } from './samples';

const folder = scratchFolder();
let images;
beforeAll(async () => {
  const samples = await buildSamples(folder);
  const ours = async (target, format?) => Buffer.from(await compileImage(SAMPLE, { target, format, language: 'cuda' }));
  images = {
    ...samples,
    fatbin: fatbinOf(samples.ptx.subarray(0, 64)),
    spirv: spirvModule(),
    'our ptx': await ours('sm_90', 'ptx'),
    'our amdgpu': await ours('gfx90a'),
    'our emulator': await ours('emulator'),
  };
});

/** Whether the bytes are accepted. Either they are, with layouts that can be packed, or they are refused properly. */
function accepts(bytes) {
  let info;
  try {
    info = readImage(bytes);
  } catch (error) {
    if (error.code !== 'OL_ERRC_INVALID_BINARY') throw error;
    return false;
  }
  for (const { parameters } of info.kernels ?? []) {
    let end = 0;
    for (const { type, offset, size } of parameters) {
      const isSound = isValueType(type) && sizeOf(type) === size && Number.isSafeInteger(offset) && offset >= end;
      if (!isSound) throw new Error(`an unsound parameter was accepted: ${JSON.stringify({ type, offset, size })}`);
      end = offset + size;
    }
  }
  return true;
}

/** Headers and tables lie at the two ends of a file, so half the changes go there. */
function mutationsOf(image) {
  const last = image.length - 1;
  const near = fc.nat(Math.min(last, 2500));
  const place = fc.oneof(
    fc.noBias(fc.nat(last)),
    fc.noBias(fc.nat(last)),
    near,
    near.map((offset) => last - offset),
  );
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff, ...Buffer.from('{}()[];,9"/')));
  const change = fc.tuple(place, fc.array(byte, { minLength: 1, maxLength: 8 }));
  return fc.array(change, { minLength: 1, maxLength: 3 }).map((changes) => {
    const copy = Buffer.from(image);
    for (const [offset, bytes] of changes) Buffer.from(bytes).copy(copy, offset);
    return copy;
  });
}

function cutsOf(image) {
  const lengths = Array.from({ length: image.length }, (_, length) => length);
  const step = Math.ceil(image.length / 1000);
  return lengths.filter((length) => length < 128 || length % step === 0 || length > image.length - 128);
}

describe.each(['ptx', 'amdgpu', 'cubin', 'fatbin', 'spirv', 'our ptx', 'our amdgpu'])('%s', (name) => {
  itIf(Boolean(name !== 'cubin' || ptxas), 'it needs ptxas')(
    'is read soundly or refused, however it is changed',
    () => {
      const outcomes = fc.sample(mutationsOf(images[name]), { seed: 5, numRuns: 1500 }).map(accepts);
      expect(new Set(outcomes)).toEqual(new Set([true, false]));
    },
  );
});

describe.each(['amdgpu', 'cubin', 'fatbin', 'our emulator'])('%s', (name) => {
  itIf(Boolean(name !== 'cubin' || ptxas), 'it needs ptxas')('is refused wherever it is cut', () => {
    expect(accepts(images[name])).toBe(true);
    expect(cutsOf(images[name]).filter((length) => accepts(images[name].subarray(0, length)))).toEqual([]);
  });
});

it('refuses our PTX if it is cut anywhere before the end of its last kernel', () => {
  const whole = images['our ptx'].subarray(0, images['our ptx'].lastIndexOf('}') + 1);
  expect(accepts(whole)).toBe(true);
  expect(cutsOf(whole).filter((length) => accepts(whole.subarray(0, length)))).toEqual([]);
});

it('refuses every change to an emulator image, which would be run inside this process', () => {
  const image = images['our emulator'];
  const changed = fc.sample(mutationsOf(image), { seed: 6, numRuns: 1500 }).filter((copy) => !copy.equals(image));
  expect(changed.length).toBeGreaterThan(1000);
  expect(changed.filter(accepts)).toHaveLength(0);
});
