// The emulator's passes read IR as text, and must find a name that LLVM prints in quotes as they find any other.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { evaluate } from '../support/child';

const SOURCE = pathToFileURL(join(__dirname, 'fixtures', 'quoted-names.cu'));

it.each(['0', '1'])('runs a kernel whose names are all quoted, with LLVM_OFFLOAD_CHECK=%s', (check) => {
  const script = `const { compile, getDevice } = require('llvm-offload'), device = getDevice();
    const kernel = (await compile(device, new URL('${SOURCE}'))).kernel('kérnel'), out = device.from(new Int32Array(5));
    const size = { groups: 1, groupSize: 32, sharedBytes: 128 };
    await device.createQueue().launch(kernel, [out, { x: 1, y: 2, z: 3 }], size).done();
    return [...out.read()];`;
  const valueOf = (thread) => 31 + thread + (thread ^ 1) + 1 + [3, 4][thread & 1] + 5 + 7 + 6 + 1;
  const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia', LLVM_OFFLOAD_CHECK: check };
  expect(evaluate(script, { env })).toEqual([...[0, 1, 2, 3].map(valueOf), 32]);
});
