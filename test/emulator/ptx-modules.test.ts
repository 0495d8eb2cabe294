import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_PTX_BYTES, translateModule } from '../../lib/emulator/image/ptx/module';
import { retarget } from '../../lib/emulator/image/retarget';
import { printModule } from '../../lib/toolkit/ir';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { runScript, succeeded } from '../support/child';

const FILE = join(__dirname, 'fixtures', 'module.ptx');
const TEXT = readFileSync(FILE, 'utf8');
const lineOf = (text) => TEXT.split(text)[0].split('\n').length;
const translate = (text) => translateModule(Buffer.from(text));

describe.each(['0', '1'])('a module of PTX, with LLVM_OFFLOAD_CHECK=%s', (check) => {
  let results, printed;
  beforeAll(() => {
    const script = `const { getDevice, offload } = require('llvm-offload');
      const text = require('node:fs').readFileSync(${JSON.stringify(FILE)}, 'utf8');
      // As an editor on Windows saves it.
      const image = Buffer.from(${check} ? '\\ufeff' + text.replaceAll('\\n', '\\r\\n') : text);
      const program = getDevice().loadProgram(image);
      const attempt = async (name, groupSize, ...args) => {
        await offload(program.kernel(name), args, { groups: 1, groupSize, sharedBytes: 256 });
        return args[0]?.read ? [...args[0].read()] : null;
      };
      const zeros = (length) => getDevice().from(new Int32Array(length));
      const run = (...args) => attempt(...args).catch((error) => error.message);
      const results = {
        variables: await run('variables', 1, zeros(6)),
        grid: [...program.global('grid', 'i32').read()],
        calls: await run('calls', 4, zeros(4), Int32Array.of(1, 2, 3)),
        rotate: await run('rotate', 64, zeros(64)),
        printed: await run('services', 1, Int32Array.of(42)),
        asserted: await run('services', 1, Int32Array.of(0)),
        overruns: ${check} && (await run('overruns', 1, zeros(64).subarray(0, 2))),
        races: await run('races', 2),
      };
      for (const name of ['textured', 'grouped', 'clustered', 'ranked', 'parent']) results[name] = await run(name, 1);
      // A second load that ran any tool would fail.
      require('node:child_process').spawnSync = null;
      results.again = getDevice().loadProgram(image).kernelNames.length;
      console.log(JSON.stringify(results));`;
    const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia', LLVM_OFFLOAD_CHECK: check };
    printed = succeeded(runScript(script, { env })).stdout.trimEnd().split('\n');
    results = JSON.parse(printed.pop());
  });

  it('has variables in every space, with their initial values', () => {
    expect(results.variables).toEqual([1, -2, 3, 0, -10, 1]);
    expect(results.grid).toEqual([1, -2, 3, 0, 0, 9]);
  });

  it('calls through pointers and recursively, and exits from the depth of a call', () =>
    expect(results.calls).toEqual([120, 10, 103, 0]));

  it('waits at barriers, whatever the order of its blocks', () =>
    expect(results.rotate).toEqual(Array.from({ length: 64 }, (_, t) => (t + 3) % 64)));

  it('allocates, prints and asserts', () => {
    expect([results.printed, printed]).toEqual([null, ['got 42']]);
    expect(results.asserted).toMatch(/:12: assertion failed: got %d/);
  });

  it.each([
    [
      'textured',
      `kernel.ptx:${lineOf('a texture')}, called from kernel.ptx:${lineOf('call sample')}: the emulator cannot run the PTX "tex.1d.v4.f32.f32`,
    ],
    ['grouped', 'cannot run the PTX "wgmma.fence.sync.aligned"'],
    ['clustered', 'cannot run the PTX ".reqnctapercluster 2, 1, 1"'],
    ['ranked', 'cannot run the special register %cluster_ctarank'],
    ['parent', 'call cudaDeviceSynchronize, which the module does not define'],
  ])('refuses the kernel %s alone', (name, reason) => expect(results[name]).toContain(reason));

  it('loads a second time from the cache', () => expect(results.again).toBe(11));

  if (check === '0') return;

  it("names the PTX's line in a finding", () =>
    expect(results.overruns).toMatch(
      new RegExp(`kernel.ptx:${lineOf('past the end')}: out of bounds: .* argument 0, a view`),
    ));

  it("names the source's line where a .loc gives it", () =>
    expect(results.races).toMatch(/at src\/a;"ö.cu:7, called from src\/a;"ö.cu:40: race .* the shared variable cell/));
});

describe('malformed PTX', () => {
  it.each([
    ['frob.u32 %r, %r;', 'PTX has no such instruction'],
    ['add.fast.u32 %r, %r, 1;', 'add has no modifier .fast'],
    ['add %r, %r, 1;', 'a type is missing'],
    ['shl.f32 %r, %r, 1;', 'shl cannot take that type'],
    ['add.u32 %r, %r;', 'an operand is missing'],
    ['add.u32 %r, %r, 1, 2;', 'it has too many operands'],
    ['add.u32 %r, %q, 1;', '"%q" is not declared'],
    ['add.u64 %r, %r, 1;', '%r is narrower than .u64'],
    ['mov.u32 %r, 1\n ret;', 'is not declared'],
    ['bra AWAY;', '"AWAY" is not declared'],
    ['ld.shared.v2.u32 {%r}, [%r];', 'has 1 elements, and needs 2'],
    ['.reg .b32 %r;', '%r is declared twice'],
    ['.local .b8 huge[1 << 40];', 'huge has more than'],
    ['ld.shared.u32 %r, [%r;', 'brackets do not match'],
  ])('is refused with its line: %s', (statement, problem) => {
    const attempt = () => translate(`.version 8.0\n/* two\nlines */ .entry k() {\n.reg .b32 %r;\n${statement}\n}`);
    expect(attempt).toThrow(expect.objectContaining({ code: 'OL_ERRC_INVALID_BINARY' }));
    expect(attempt).toThrow(/line 5 of the PTX/);
    expect(attempt).toThrow(problem);
  });

  it('is refused beyond the limit on its size', () =>
    expect(() => translateModule(new Uint8Array(MAX_PTX_BYTES + 1))).toThrow(`the emulator takes ${MAX_PTX_BYTES}`));

  // A parser whose time grew with the square of these would not end within the test's time.
  it.each([
    ' ',
    '\n',
    'a',
    '1',
    '.',
    '.a ',
    '"',
    '/*',
    '(',
    '[',
    '{',
    ',',
    '!',
    '-',
    'a:',
    '.section}',
    '.pragma "',
    '.loc 1 ',
  ])('is read in linear time, with a million of %j anywhere', (piece) => {
    const run = piece.repeat(2 ** 20 / piece.length);
    const texts = [
      `${run}#`,
      `.entry k(${run}#) {}`,
      `.global .b8 a${run}# = {${run}#};`,
      `.entry k() { mov.u32 _, ${run}#; }`,
    ];
    for (const text of texts) expect(() => translate(text)).toThrow(/line \d+ of the PTX/);
  });

  it('gives valid IR or a line, however its words are changed', () => {
    let state = 24;
    const random = (count) => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0), (state >>> 8) % count);
    const words = TEXT.replace(/\/\/.*/g, '').match(/\s+|[.%$]?\w+|[^]/g);
    const others = [
      ...new Set(words),
      ...'.pred .f16x2 .f64 .b128 .s8 .e4m3x2 .v4 .sat .rz .wide _ -1 0 cvt set atom'.split(' '),
    ];
    const outcomes = { translated: 0, refused: 0 };
    for (let round = 0; round < Number(process.env.PTX_FUZZ_ROUNDS ?? 200); round++) {
      const at = random(words.length);
      const alike = others.filter(
        (word) => round % 4 === 0 || word[0] === words[at][0] || /^[a-z]{2}$/.test(word[0] + words[at][0]),
      );
      const text = words.with(at, round % 16 === 0 ? '' : alike[random(alike.length)]).join('');
      let input;
      try {
        const module = translate(text);
        retarget(module);
        input = printModule(module);
      } catch (error) {
        expect(error.stack).toMatch(/line \d+ of the PTX is not valid/);
        outcomes.refused++;
        continue;
      }
      if (words[at].trim() === '') continue;
      const { stderr } = spawnSync(findTool('opt'), ['-disable-output'], { input, encoding: 'utf8' });
      expect(stderr && `round ${round}: ${stderr}`).toBe('');
      outcomes.translated++;
    }
    expect(Math.min(outcomes.translated, outcomes.refused)).toBeGreaterThan(10);
  });
});
