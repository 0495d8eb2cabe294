import { compile, getDevice, offload, pack, struct, unpack } from '../../lib';
import { failOnLeaks, guarded } from '../../lib/tools/testing';
import { expectRefusal } from '../support/errors';

const device = getDevice();
const Particle = struct({ x: 'f64', id: 'u32' });
const particles = [1, 2, 3, 4].map((id) => ({ x: id / 2, id }));
failOnLeaks();

describe('an array of halves', () => {
  it.each([
    ['f16', [0x3e00, 0x4000]],
    ['bf16', [0x3fc0, 0x4000]],
  ] as const)('holds %s as bits', (type, bits) => {
    using array = device.alloc(type, 2);
    array.write(pack(type, [1.5, 2]));
    expect([array.read(), array.byteLength]).toEqual([Uint16Array.from(bits), 4]);
  });

  it('is not copied to the other half type', () => {
    using half = device.alloc('f16', 2);
    using brain = device.alloc('bf16', 2);
    expectRefusal(() => half.write(brain as never), 'INVALID_ARGUMENT', /holds f16 .* holds bf16/);
  });
});

describe('an array of structs', () => {
  it('counts in structs, and is read and written as bytes', () => {
    using array = device.alloc(Particle, 4);
    using pinned = device.allocHost(Particle, 2);
    array.write(pack(Particle, particles));
    pinned.write(array.subarray(1, -1));
    expect([array.length, array.byteLength, array.subarray(1).address - array.address]).toEqual([4, 64, 16n]);
    expect(unpack(Particle, array.read())).toEqual(particles);
    expect(unpack(Particle, pinned.data)).toEqual(particles.slice(1, 3));
    expect(unpack(Particle, device.wrap(array.address + 48n, Particle, 1).read())).toEqual([particles[3]]);
  });

  it('refuses other layouts, other sizes, and an address that is not aligned', () => {
    using array = device.alloc(Particle, 2);
    using other = device.alloc(struct({ id: 'u32', x: 'f64' }), 2);
    expectRefusal(() => array.write(other as never), 'INVALID_ARGUMENT', /x: f64, id: u32.*id: u32, x: f64/);
    expectRefusal(() => array.write(new Uint8Array(2)), 'INVALID_SIZE', /2 structs \(32 bytes\).* 2 elements/);
    expectRefusal(() => device.wrap(array.address + 4n, Particle, 1), 'INVALID_ARGUMENT', /not aligned/);
  });

  it('has guards that count in structs', () => {
    using guard = guarded(device, Particle, 2);
    device.wrap(guard.array.address + 32n, 'u8', 1).write(Uint8Array.of(0));
    expect(() => guard.check()).toThrow(/1 bytes past its end, at index 2/);
  });

  it('is an argument of offload(), on the device or as bytes', async () => {
    using program = await compile(
      device,
      `#include <gpuintrin.h>
      typedef struct { double x; unsigned id; } Particle;
      __gpu_kernel void swap(Particle *a, Particle *b) { Particle first = *a; *a = *b; *b = first; }`,
    );
    using resident = device.alloc(Particle, 1);
    resident.write(pack(Particle, [particles[0]]));
    const bytes = pack(Particle, [particles[1]]);
    await offload(program.kernel('swap'), [resident, bytes]);
    expect([...unpack(Particle, resident.read()), ...unpack(Particle, bytes)]).toEqual([particles[1], particles[0]]);
  });
});

describe('a copy of a DeviceArray, as postMessage makes', () => {
  const HOW = /only a copy .* device\.wrap\(copy\.address/;

  it('is refused, and shared in the way that the refusal says', () => {
    using array = device.from(Int32Array.of(1, 2));
    const copy = structuredClone(array);
    expectRefusal(() => array.write(copy), 'INVALID_ARGUMENT', HOW);
    expect([...device.wrap(copy.address, copy.type, copy.length).read()]).toEqual([1, 2]);
  });
});

it('fills an array of structs or halves, and copies a rectangle of structs', async () => {
  using queue = device.createQueue();
  using grid = device.alloc(Particle, 4);
  using halves = device.alloc('f16', 2);
  const column = new Uint8Array(2 * Particle.size);
  queue.fill(grid, particles[0]).fill(grid.subarray(3), particles[1]).fill(halves, 1.5);
  const rect = { volume: [2, 1], srcDimensions: [2, 2], srcOffsets: [0, 1], dstDimensions: [2, 1] };
  await queue.copyRect(column, grid, rect).done();
  expect([unpack(Particle, column), [...halves.read()]]).toEqual([particles.slice(0, 2), [0x3e00, 0x3e00]]);
});
