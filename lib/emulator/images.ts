// Builds the emulator's images, from a source's IR or from PTX.
import { readFileSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { settings } from '../core/settings';
import { attachRecord, type ImageRecord } from '../image';
import { parseModule, symbolOf } from '../toolkit/ir';
import { linkImage, linkImageSync } from './image/build';
import { translateModule } from './image/ptx/module';
import { labelImage } from './label';

/** The image for clang's unoptimised IR, still without its signatures. */
export async function imageFromIr(ir: string, { check, folder }: { check: boolean; folder: string }): Promise<Buffer> {
  const [vendor, output] = [settings.emulate, join(folder, 'emulated.so')];
  const kernels = await linkImage(parseModule(ir), {
    check,
    output,
    isPtx: false,
    isLockstep: check && vendor === 'amd',
  });
  return labelImage(await readFile(output), kernels, vendor);
}

/** Writes the whole image for some PTX. A kernel that cannot run gets the reason in its signature. */
export function writeImageFromPtx(
  ptx: Uint8Array,
  record: ImageRecord,
  options: { check: boolean; output: string },
): void {
  const entries = linkImageSync(translateModule(ptx), { ...options, isPtx: true, isLockstep: false });
  const refusals = new Map(entries.map(({ name, refusal }) => [symbolOf(name), refusal]));
  const kernels = record.kernels.map((kernel) => ({ refusal: refusals.get(kernel.symbol), ...kernel }));
  const image = labelImage(readFileSync(options.output), entries, 'nvidia');
  writeFileSync(options.output, attachRecord(image, { ...record, kernels }));
}
