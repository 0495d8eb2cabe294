import { statSync, writeFileSync } from 'node:fs';
import { parse } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileImage, type CompileOptions } from '../../toolkit/compiler';
import { type ImageFormat, readImage } from '../../image';
import { getDevice } from '../../runtime/device';
import { type Command, UsageError, withFile } from './command';

const EXTENSIONS: Partial<Record<ImageFormat, string>> = { cubin: 'cubin', ptx: 'ptx', amdgpu: 'hsaco' };

function readDefine(text: string): [name: string, value: string] {
  const equals = text.indexOf('=');
  return equals < 0 ? [text, '1'] : [text.slice(0, equals), text.slice(equals + 1)];
}

function isSameFile(first: string, second: string): boolean {
  const [a, b] = [first, second].map((path) => statSync(path, { throwIfNoEntry: false }));
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev;
}

export const compileCommand: Command = {
  summary: 'compile C, CUDA or HIP to an image for device.loadProgram',
  operand: 'FILE',
  options: {
    target: { type: 'string', short: 't' },
    output: { type: 'string', short: 'o' },
    language: { type: 'string' },
    define: { type: 'string', short: 'D', multiple: true },
    kernel: { type: 'string', multiple: true },
    include: { type: 'string', short: 'I', multiple: true },
  },
  optionsHelp: `  -t, --target TARGET    sm_90, gfx90a, emulator, ...; by default the default device's
  -o, --output FILE      by default NAME.TARGET.FORMAT in the current folder
  --language c|cuda      by default cuda for a .cu, .cuh or .hip file, and else c
  -D, --define NAME[=VALUE]
  -I, --include FOLDER
  --kernel NAME          a template to instantiate, such as 'sgemm<128, 8>'; it may be repeated
`,
  async run(values, path) {
    const {
      target = getDevice().target,
      output,
      language,
      define = [],
      include = [],
      kernel,
    } = values as {
      target?: string;
      output?: string;
      language?: CompileOptions['language'];
      define?: string[];
      include?: string[];
      kernel?: string[];
    };
    if (language !== undefined && language !== 'c' && language !== 'cuda') {
      throw new UsageError(`--language is '${String(language)}'; give c or cuda`);
    }
    const defines = Object.fromEntries(define.map(readDefine));
    const image = await compileImage(pathToFileURL(path), {
      target,
      language,
      defines,
      includeDirs: include,
      kernels: kernel,
    });
    const info = readImage(image);
    const { format } = info;
    const file = output ?? `${parse(path).name}.${target}.${EXTENSIONS[format] ?? 'so'}`;
    if (withFile('write', file, () => isSameFile(file, path)))
      throw new UsageError(`the output ${file} is the source itself`);
    withFile('write', file, () => writeFileSync(file, image));
    const kernels = (info.kernels ?? []).flatMap(({ name, refusal }) => (refusal === undefined ? name : []));
    const refused = (info.kernels ?? []).flatMap(({ name, refusal }) =>
      refusal === undefined ? [] : { name, refusal },
    );
    return {
      text: [
        `wrote ${file} (${format}, ${image.length} bytes), with ${kernels.join(', ') || 'no kernel'}`,
        ...refused.map(({ name, refusal }) => `left out ${name}: ${refusal}`),
      ].join('\n'),
      data: { output: file, format, target, bytes: image.length, kernels, refused },
    };
  },
};
