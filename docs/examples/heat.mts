// Heat diffusion on a plate that is split down the middle, one half on each of two devices. After every step the halves
// exchange their border columns by rectangular copies. Depobjs order all of it, and nothing waits until the end.
import { compile, type Device, getDevices } from 'llvm-offload';
import * as openmp from 'llvm-offload/openmp';

const SOURCE = `#include <gpuintrin.h>
__gpu_kernel void diffuse(int rows, int columns, const float *now, float *next) {
  int x = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  int y = __gpu_block_id_y() * __gpu_num_threads_y() + __gpu_thread_id_y();
  if (x < 1 || y < 1 || x >= columns - 1 || y >= rows - 1) return;
  int i = y * columns + x;
  next[i] = 0.25f * (now[i - 1] + now[i + 1] + now[i - columns] + now[i + columns]);
}`;

/** Advances a square plate of an even `side` by `steps`, in place. Its edges keep their temperature. */
async function diffuse(plate: Float32Array, side: number, steps: number): Promise<void> {
  // Each half has one more column, its halo: a copy of the other half's border.
  const width = side / 2 + 1;
  const [whole, part] = [
    [side, side],
    [side, width],
  ];

  async function createHalf(device: Device, firstColumn: number) {
    const program = await compile(device, SOURCE);
    const grids = [0, 1].map(() => {
      const array = device.alloc('f32', side * width);
      const [reads, writes] = [openmp.depobj('in', array), openmp.depobj('inout', array)];
      const rect = { volume: part, dstDimensions: part, srcDimensions: whole, srcOffsets: [0, firstColumn] };
      openmp.memcpyRectAsync(array, plate, rect, { depend: [writes] });
      return { array, reads, writes };
    });
    return { program, queue: device.createQueue(), grids };
  }

  const [first, second = first] = getDevices();
  const [left, right] = [await createHalf(first, 0), await createHalf(second, side - width)];

  for (let step = 0; step < steps; step++) {
    const [now, next] = [step % 2, 1 - (step % 2)];
    for (const { program, queue, grids } of [left, right]) {
      const args = [side, width, grids[now].array, grids[next].array];
      openmp.task(() => queue.launch(program.kernel('diffuse'), args, { threads: [width, side] }).done(), {
        depend: [grids[now].reads, grids[next].writes],
      });
    }
    for (const [to, halo, from, border] of [
      [left.grids[next], width - 1, right.grids[next], 1],
      [right.grids[next], 0, left.grids[next], width - 2],
    ] as const) {
      const column = { volume: [side, 1], dstDimensions: part, srcDimensions: part };
      const rect = { ...column, dstOffsets: [0, halo], srcOffsets: [0, border] };
      openmp.memcpyRectAsync(to.array, from.array, rect, { depend: [to.writes, from.reads] });
    }
  }

  // The results overwrite the plate, so both halves must first have read it.
  await openmp.taskwait();
  for (const [index, { program, queue, grids }] of [left, right].entries()) {
    const own = { volume: [side, side / 2], dstDimensions: whole, srcDimensions: part };
    openmp.memcpyRect(plate, grids[steps % 2].array, {
      ...own,
      dstOffsets: [0, (index * side) / 2],
      srcOffsets: [0, index],
    });
    [program, queue, ...grids.flatMap(Object.values)].forEach((each) => each.dispose());
  }
}

// The left edge is hot.
const SIDE = 32;
const plate = Float32Array.from({ length: SIDE * SIDE }, (_, index) => (index % SIDE === 0 ? 100 : 0));
await diffuse(plate, SIDE, 300);
const middleRow = plate.subarray((SIDE * SIDE) / 2, (SIDE * SIDE) / 2 + SIDE);
console.log(`The middle row: ${Array.from(middleRow, (degrees) => degrees.toFixed(3)).join(' ')}`);
