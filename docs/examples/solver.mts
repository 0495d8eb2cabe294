// A C solver, asynchronous halo copies and a TypeScript task in one graph. A rod is split between two devices. Each step
// runs the solver on both halves, exchanges their border cells, and logs a probe. Nothing waits until the end.
import { compileOpenMP, type Device, getDevices } from 'llvm-offload';
import { depobj, memcpy, memcpyAsync, task, taskwait } from 'llvm-offload/openmp';

const SOLVER = `
  // Moves the inner cells one step on. The first and the last cell are a halo, or an end of the rod.
  void relax(int n, double *cells, double *flow) {
    #pragma omp target teams distribute parallel for is_device_ptr(cells, flow) nowait depend(out: flow)
    for (int i = 1; i < n - 1; i++) flow[i] = 0.25 * (cells[i - 1] - 2 * cells[i] + cells[i + 1]);

    #pragma omp target teams distribute parallel for is_device_ptr(cells, flow) nowait depend(in: flow)
    for (int i = 1; i < n - 1; i++) cells[i] += flow[i];
  }`;

const [LENGTH, STEPS] = [16, 50];
const WIDTH = LENGTH / 2 + 1;
// The left end is hot.
const rod = Float64Array.from({ length: LENGTH }, (_, index) => (index === 0 ? 100 : 0));

async function createHalf(device: Device, start: number) {
  const relax = (await compileOpenMP(SOLVER, { device })).function('relax');
  const [cells, flow] = [device.from(rod.subarray(start, start + WIDTH)), device.alloc('f64', WIDTH)];
  return { relax, cells, flow, reads: depobj('in', cells), writes: depobj('inout', cells) };
}

const [first, second = first] = getDevices();
const [left, right] = [await createHalf(first, 0), await createHalf(second, LENGTH - WIDTH)];

const probe = new Float64Array(1);
const [fillsProbe, readsProbe] = [depobj('out', probe), depobj('in', probe)];
const log: number[] = [];

for (let step = 0; step < STEPS; step++) {
  for (const { relax, cells, flow, writes } of [left, right]) relax.async([WIDTH, cells, flow], { depend: [writes] });
  memcpyAsync(left.cells.subarray(-1), right.cells.subarray(1, 2), { depend: [left.writes, right.reads] });
  memcpyAsync(right.cells.subarray(0, 1), left.cells.subarray(-2, -1), { depend: [right.writes, left.reads] });
  memcpyAsync(probe, right.cells.subarray(1, 2), { depend: [fillsProbe, right.reads] });
  task(() => log.push(probe[0]), { depend: [readsProbe] });
}
await taskwait();

memcpy(rod.subarray(0, WIDTH), left.cells);
memcpy(rod.subarray(-WIDTH), right.cells);
const print = (values: ArrayLike<number>) => Array.from(values, (degrees) => degrees.toFixed(3)).join(' ');
console.log(`The rod: ${print(rod)}`);
console.log(`Its middle, at every step: ${print(log)}`);
