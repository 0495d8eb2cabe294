import { compile, getDevice, offload } from 'llvm-offload';

const program = await compile(getDevice(), new URL('kernels.c', import.meta.url));
const y = Float32Array.of(10, 10, 10);
await offload(program.kernel('saxpy'), [3, 2, Float32Array.of(1, 2, 3), y], { threads: 3 });
if (y.join() !== '12,14,16') throw new Error(`the result is ${y}`);
