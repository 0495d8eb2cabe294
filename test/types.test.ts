import { readFileSync } from 'node:fs';
import { typeErrors } from './support/typecheck';

const PRELUDE = `
  import { array, type DeviceArray, getDevice, inout, input, local, offload, type Program, struct } from 'llvm-offload';
  import * as c from 'llvm-offload/c';
  import * as openmp from 'llvm-offload/openmp';
  declare const program: Program;
  const device = getDevice(), queue = device.createQueue(), size = { threads: 1 };
  const floats = device.from(new Float32Array(1)), ints = device.alloc('i32', 1), host = new Float32Array(1);
  const saxpy = program.kernel('saxpy', ['u32', 'f32', input('f32'), inout('f32')]);
  const rich = program.kernel('rich', ['bool', 'i64', local('f32'), struct({ at: array('f32', 2), data: inout('i32') })]);`;

const RIGHT = [
  'queue.launch(saxpy, [1, 2, floats, null], size)',
  "queue.launch(saxpy, [1, 2, device.allocHost('f32', 1), floats.subarray(1)], { groups: [1, 2], groupSize: 8 })",
  'queue.launch(rich, [true, 1n, 4, { at: [1, 2], data: ints }], size)',
  "queue.launch(program.kernel('untyped'), [1, ints, {}], size)",
  'await offload(saxpy, [1, 2, host, floats], { ...size, device })',
  'await offload(rich, [true, 1, 4, { at: host, data: new Int32Array(1) }])',
  'queue.copy(floats, host).copy(host, floats).copy(host, host).fill(ints, 1)',
  "queue.copy(device.from(new Uint8ClampedArray(1)), Buffer.alloc(1)).fill(device.alloc('u64', 1), 1n)",
  'await openmp.memcpyAsync(floats, host)',
  'floats.read() satisfies Float32Array',
  'floats satisfies DeviceArray',
  "device.alloc('f64', 1, { memory: 'managed' }).subarray(1).data satisfies Float64Array",
  'c.olGetDeviceInfo(device.handle, c.OL_DEVICE_INFO_NAME) satisfies string',
  'c.olGetMemInfo(ints.address, c.OL_MEM_INFO_BASE) satisfies bigint',
];

const WRONG = [
  "floats satisfies DeviceArray<'i32'>",
  "queue.launch(saxpy, [1, 'two', floats, floats], size)",
  'queue.launch(saxpy, [1, 2, floats], size)',
  'queue.launch(saxpy, [1, 2, floats, floats, 3], size)',
  'queue.launch(saxpy, [1, 2, ints, floats], size)',
  'queue.launch(saxpy, [1, 2, host, floats], size)',
  'queue.launch(saxpy, [1, 2, floats, floats], { groups: 1 })',
  'queue.launch(rich, [true, 1n, 4, { at: [1, 2] }], size)',
  'queue.launch(rich, [true, 1n, 4, { at: [1, 2], data: floats }], size)',
  'await offload(saxpy, [1, 2, new Float64Array(1), host])',
  'await offload(saxpy, [1, 2, host])',
  'queue.copy(floats, ints)',
  'queue.copy(host, ints)',
  'floats.write(new Int32Array(1))',
  'floats.read(new Int32Array(1))',
  'queue.fill(ints, 1n)',
  'floats.data[0]',
  'await openmp.memcpyAsync(ints, host)',
  'openmp.memcpy(host, ints)',
];

it('accepts right arguments, and no wrong, missing or mistyped one', () => {
  const lines = [...RIGHT.map((line) => `${line};`), ...WRONG.map((line) => `// @ts-expect-error\n${line};`)];
  expect(typeErrors({ 'test/arguments.mts': [PRELUDE, ...lines].join('\n') })).toEqual([]);
});

it('has the public API that docs/reference.md shows (npm run reference rewrites it), all of it documented', () => {
  const { describeApi, REFERENCE } = require('../scripts/reference');
  expect(describeApi()).toEqual({ text: readFileSync(REFERENCE, 'utf8'), undocumented: [] });
});
