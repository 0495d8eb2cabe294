import { typeErrors } from './support/typecheck';

const PRELUDE = `
  import { array, type DeviceArray, getDevice, inout, input, kernel, local, offload, pack, type Program, struct, type TypedArrays } from 'llvm-offload';
  import { map, reduce, reduceByKey, scan, select, topK } from 'llvm-offload/algorithms';
  import * as c from 'llvm-offload/c';
  import * as openmp from 'llvm-offload/openmp';
  declare const program: Program;
  const device = getDevice(), queue = device.createQueue(), size = { threads: 1 };
  const floats = device.from(new Float32Array(1)), ints = device.alloc('i32', 1), host = new Float32Array(1);
  const saxpy = program.kernel('saxpy', ['u32', 'f32', input('f32'), inout('f32')]);
  const rich = program.kernel('rich', ['bool', 'i64', local('f32'), struct({ at: array('f32', 2), data: inout('i32') })]);
  const longs = device.alloc('i64', 1), points = device.alloc(struct({ x: 'f32', id: 'u64' }), 1);
  const twice = <T extends 'i32' | 'f32'>(type: T) => kernel([inout(type)], (thread, x) => void (x[0] = x[1]!));`;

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
  "[new Response(device.alloc('u8', 1).read()), new Blob([floats.read(), pack('f16', [1])])]",
  "<T extends 'i32' | 'f32'>(x: DeviceArray<T>) => offload(twice(x.type), [x], size)",
  "<T extends 'i32' | 'f32'>(type: T, x: TypedArrays[T]) => offload(twice(type), [x], size)",
  "async <T extends 'i32' | 'f32'>(x: DeviceArray<T>) => queue.launch(await twice(x.type).compile(device), [x], size)",
  'await map(longs, [longs, host, points], (big, small, point, index) => big + BigInt(small + index) + point.id)',
  'await map(points, [], (index) => ({ x: index, id: 0n }))',
  'await map(ints, [floats], (x) => x > 0)',
  'await map(floats, [floats, host], Math.max)',
  "(await reduce(longs, 'sum', { map: (x) => Number(x) })) satisfies number",
  '(await reduce(points, (a, b) => a ^ b, { map: (point) => point.id, initial: 0n })) satisfies bigint',
  '(await reduce(ints, (a, b) => a * b, { map: (x) => x + 1 })) satisfies number',
  '(await reduce(longs, (a, b) => a ^ b, { map: (x) => x + 1n })) satisfies bigint',
  '(await reduce(ints, (a, b) => a ^ b, { map: (x) => BigInt(x), initial: 0n })) satisfies bigint',
  "(await reduce(pack('f16', [1]), 'max')) satisfies number",
  'await scan(longs, ints, (a, b) => a + b + 0n, { map: (x, index) => x + index, initial: 0n })',
  '(await select(points, points, ({ id }) => id > 0n)) satisfies number',
  'await reduceByKey(ints, longs, ints, ints, (a, b) => a + b + 0n)',
  '(await topK(longs, 1)) satisfies { values: BigInt64Array; indices: Uint32Array }',
  "kernel([inout('u32'), inout('f32')], (thread, x, y) => thread.atomicAnd(x, 0, thread.atomicAdd(y, 0, 1)))",
  "<T extends 'i32' | 'u8'>(type: T) => kernel([inout(type)], (thread, x) => thread.atomicOr(x, 0, 1))",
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
  'await map(floats, [longs], (x) => x * 2)',
  'await map(longs, [floats], (x) => x)',
  'await map(floats, [floats], (x, index, more: number) => x)',
  "await reduce(points, 'sum')",
  "await reduce(floats, 'sum', { map: (x) => BigInt(x), initial: 0 })",
  "await scan(longs, ints, 'sum', { initial: 0 })",
  "kernel([inout('f32')], (thread, x) => thread.atomicAnd(x, 0, 1))",
  "kernel([], (thread) => thread.atomicXor(thread.shared('f64', 1), 0, 1))",
  "kernel([inout('f16')], (thread, x) => thread.atomicAdd(x, 0, 1))",
  "kernel([input('bf16')], (thread, x) => thread.atomicLoad(x, 0))",
];

// What `tsc --init` turns on.
const STRICTEST = { exactOptionalPropertyTypes: true, noUncheckedIndexedAccess: true };

it('accepts right arguments, and no wrong, missing or mistyped one', () => {
  const lib = ['lib.es2023.d.ts', 'lib.dom.d.ts'];
  const lines = [...RIGHT.map((line) => `${line};`), ...WRONG.map((line) => `// @ts-expect-error\n${line};`)];
  expect(typeErrors({ 'test/arguments.mts': [PRELUDE, ...lines].join('\n') }, { ...STRICTEST, lib })).toEqual([]);
});

it("compiles in a project without Node's types", () => {
  const entries = ['', '/c', '/openmp', '/algorithms', '/testing'];
  const text = entries.map((entry, index) => `export * as entry${index} from 'llvm-offload${entry}';`).join('\n');
  expect(typeErrors({ 'test/bare.mts': text }, { ...STRICTEST, types: [], lib: ['lib.es2022.d.ts'] })).toEqual([]);
});
