// Particles in an array of structs are sorted into the cells of a grid. Each then finds its neighbours by looking only
// at the cells around its own. It prints the particles, in their new order, as JSON.
import { getDevice, helper, inout, input, kernel, offload, output, struct, unpack } from 'llvm-offload';
import { scan, sort } from 'llvm-offload/algorithms';
import { itemOf, uniform, warpForEach, warpSum } from './helpers.mjs';

const COUNT = 1000;
/** The world is a square of SIDE by SIDE cells of size 1. Neighbours are closer than 1. */
const SIDE = 16;
const Particle = struct({ id: 'u32', position: struct({ x: 'f32', y: 'f32' }), neighbours: 'u32' });

const cellAt = helper(
  (x: number, y: number) => {
    const clamp = (value: number) => Math.min(Math.max(Math.floor(value), 0), SIDE - 1) | 0;
    return clamp(y) * SIDE + clamp(x);
  },
  { uses: () => [SIDE] },
);

const scatter = kernel(
  [output(Particle), output('u32'), output('u32'), inout('u32')],
  (thread, particles, cells, indices, counts) => {
    const id = thread.globalId.x;
    if (id >= particles.length) return;
    particles[id] = { id, position: { x: uniform(1, id, 0, SIDE), y: uniform(2, id, 0, SIDE) }, neighbours: 0 };
    const { x, y } = particles[id].position;
    [cells[id], indices[id]] = [cellAt(x, y), id];
    thread.atomicAdd(counts, cells[id], 1);
  },
  { uses: () => [uniform, cellAt, SIDE] },
);

const gather = kernel([input(Particle), input('u32'), output(Particle)], (thread, from, indices, to) => {
  const i = thread.globalId.x;
  if (i < to.length) to[i] = from[indices[i]];
});

const countNeighbours = kernel(
  [inout(Particle), input('u32')],
  (thread, particles, starts) => {
    const self = particles[itemOf(thread)];
    const { x, y } = self.position;
    const isNear = (i: number) => Number((particles[i].position.x - x) ** 2 + (particles[i].position.y - y) ** 2 < 1);
    let count = 0;
    // The three cells of one row follow each other in the sorted array.
    for (let row = Math.max(Math.floor(y) - 1, 0); row <= Math.min(y + 1, SIDE - 1); row++) {
      count += warpSum(thread, starts[cellAt(x - 1, row)], starts[cellAt(x + 1, row) + 1], isNear);
    }
    if (thread.laneId === 0) self.neighbours = count - 1;
  },
  { uses: () => [itemOf, warpSum, cellAt, SIDE] },
);

const device = getDevice();
const [particles, sorted] = [device.alloc(Particle, COUNT), device.alloc(Particle, COUNT)];
const [cells, indices] = [device.alloc('u32', COUNT), device.alloc('u32', COUNT)];
// It holds each cell's count at first, and after the scan the index of each cell's first particle.
const starts = device.from(new Uint32Array(SIDE * SIDE + 1));

await offload(scatter, [particles, cells, indices, starts], { threads: COUNT });
await sort(cells, { values: indices });
await scan(starts, starts, 'sum', { exclusive: true });
await offload(gather, [particles, indices, sorted], { threads: COUNT });
await offload(countNeighbours, [sorted, starts], warpForEach(COUNT));
console.log(JSON.stringify(unpack(Particle, sorted.read())));
