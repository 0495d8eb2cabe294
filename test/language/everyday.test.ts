// Kernels as people write them, each against the same function run as JavaScript.
import { array, inout, input, offload, output, struct } from '../../lib';
import { expectSameAsJavaScript, functionOf, kernelOf, runAsJavaScript } from './support';

it('draws the Mandelbrot set in packed colours', async () => {
  const text = `(thread, width, height, pixels) => {
    const i = thread.globalId.x;
    if (i >= pixels.length) return;
    const real = ((i % width) / width) * 3.5 - 2.5, imaginary = (Math.floor(i / width) / height) * 2 - 1;
    let x = 0, y = 0, steps = 0;
    for (; x * x + y * y <= 4 && steps < 200; steps++) {
      const next = x * x - y * y + real;
      y = 2 * x * y + imaginary;
      x = next;
    }
    pixels[i] = steps === 200 ? 0xff000000 : ((255 << 24) | (((steps * 3) & 255) << 8) | steps) >>> 0;
  }`;
  await expectSameAsJavaScript(['u32', 'u32', output('u32')], text, () => [32, 16, new Uint32Array(512)], 512);
});

it('hashes, and draws numbers from a helper that keeps its state outside', async () => {
  const text = `(thread, keys, draws) => {
    const i = thread.globalId.x;
    if (i >= keys.length) return;
    let state = 0x811c9dc5;
    for (let byte = 0; byte < 4; byte++) state = Math.imul(state ^ ((keys[i] >>> (8 * byte)) & 255), 16777619) >>> 0;
    function next() {
      state = (state + 0x6d2b79f5) | 0;
      const mixed = Math.imul(state ^ (state >>> 15), state | 1);
      return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
    }
    draws[i] = next() - 2 * next();
  }`;
  const makeArgs = () => [Uint32Array.from({ length: 100 }, (_, index) => index * 0x9e3779b1), new Float64Array(100)];
  await expectSameAsJavaScript([input('u32'), output('f64')], text, makeArgs, 100);
});

it('sums the pulls between bodies that are structs', async () => {
  const text = `(thread, bodies, pulls) => {
    const i = thread.globalId.x;
    if (i >= bodies.length) return;
    const gap = (other, axis) => other.position[axis] - bodies[i].position[axis];
    for (let j = 0; j < bodies.length; j++) {
      if (j === i) continue;
      const other = bodies[j];
      const squared = gap(other, 0) ** 2 + gap(other, 1) ** 2 + 1e-3;
      pulls[i] += (other.mass * gap(other, 0)) / (squared * Math.sqrt(squared));
    }
  }`;
  const bodies = Array.from({ length: 9 }, (_, index) => ({ position: [index / 7, index % 4], mass: index + 0.5 }));
  const [expected, actual] = [new Float64Array(9), new Float64Array(9)];
  runAsJavaScript(functionOf(text), [bodies, expected], 9);
  const params = [input(struct({ position: array('f64', 2), mass: 'f64' })), inout('f64')];
  const packed = Float64Array.from(bodies.flatMap(({ position, mass }) => [...position, mass]));
  await offload(kernelOf(params, text), [packed, actual], { threads: 9 });
  expect([...actual]).toEqual([...expected]);
});
