// Blurs a picture with a kernel written in TypeScript, and writes it before and after as PNG files.
//
//   npx tsx convolution.mts [FOLDER]
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, deflateSync } from 'node:zlib';
import { input, kernel, offload, output } from 'llvm-offload';

const convolve = kernel(
  ['i32', 'i32', input('f32'), input('u8'), output('u8')],
  (thread, width, height, weights, picture, result) => {
    const { x, y } = thread.globalId;
    if (x >= width || y >= height) return;
    for (let channel = 0; channel < 3; channel++) {
      let sum = 0;
      for (let row = 0; row < 5; row++) {
        for (let column = 0; column < 5; column++) {
          const fromX = Math.min(Math.max(x + column - 2, 0), width - 1);
          const fromY = Math.min(Math.max(y + row - 2, 0), height - 1);
          sum += weights[row] * weights[column] * picture[(fromY * width + fromX) * 3 + channel];
        }
      }
      result[(y * width + x) * 3 + channel] = Math.round(sum);
    }
  },
);

function png(width: number, height: number, rgb: Uint8Array): Buffer {
  const word = (value: number) => Buffer.of(value >>> 24, value >>> 16, value >>> 8, value);
  const chunk = (name: string, ...parts: Buffer[]) => {
    const body = Buffer.concat([Buffer.from(name), ...parts]);
    return Buffer.concat([word(body.length - 4), body, word(crc32(body))]);
  };
  const rows = Array.from({ length: height }, (_, y) => [
    Buffer.of(0),
    rgb.subarray(y * width * 3, (y + 1) * width * 3),
  ]);
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', word(width), word(height), Buffer.of(8, 2, 0, 0, 0)),
    chunk('IDAT', deflateSync(Buffer.concat(rows.flat()))),
    chunk('IEND'),
  ]);
}

// Rings in red, a checkerboard in green and a ramp in blue.
const [width, height] = [320, 200];
const picture = Uint8Array.from({ length: width * height * 3 }, (_, index) => {
  const [x, y] = [Math.floor(index / 3) % width, Math.floor(index / 3 / width)];
  return 255 * [(Math.hypot(x - 160, y - 100) >> 3) & 1, ((x >> 4) ^ (y >> 4)) & 1, x / width][index % 3];
});

const blurred = new Uint8Array(picture.length);
const weights = Float32Array.of(1, 4, 6, 4, 1).map((weight) => weight / 16);
await offload(convolve, [width, height, weights, picture, blurred], { threads: [width, height] });

const folder = process.argv[2] ?? '.';
writeFileSync(join(folder, 'sharp.png'), png(width, height, picture));
writeFileSync(join(folder, 'blurred.png'), png(width, height, blurred));
console.log(`Wrote sharp.png and blurred.png in ${folder}`);
