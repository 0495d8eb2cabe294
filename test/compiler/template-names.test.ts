// Asking for a template kernel, and finding it by the arguments as its source spells them.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compile, compileImage, getDevice, offload } from '../../lib';
import { readImage } from '../../lib/image';
import { scratchFolder } from '../support/child';
import { rejectionOf } from '../support/errors';
import { writeFile } from '../toolchain/support';

const folder = scratchFolder();

const SOURCE = `
  #define SIDE 8
  typedef float real;
  namespace types { using Index = unsigned short; enum Plain { NEAR = -1, FAR = 2 }; }
  typedef const types::Index *Indices;
  enum class Mode { FAST, EXACT };
  template <unsigned N, bool B> __global__ void tile() {}
  template <class T> static __global__ void width() {}
  template <Mode M, types::Plain P> __global__ void blend() {}
  namespace text { template <char C, long N> __global__ void pad() {} }
  template <int N> __device__ void helper() {}
  void host() {
    tile<16, true><<<1, 1>>>(), tile<16, false><<<1, 1>>>();
    width<unsigned><<<1, 1>>>(), width<size_t><<<1, 1>>>(), width<long long><<<1, 1>>>();
    width<char><<<1, 1>>>(), width<int8_t><<<1, 1>>>();
    text::pad<' ', -3><<<1, 1>>>(), text::pad<'x', 3><<<1, 1>>>();
  } // It ends with no line break.`;

const REQUESTED = [
  ['width<real>', 'width<float>'],
  ['width<types::Index>', 'width<unsigned short>'],
  ['width<Indices>', 'width<const unsigned short *>'],
  ['tile<SIDE * 8 / 2, (SIDE > 2)>', 'tile<32U, true>'],
  ['blend<Mode::FAST, types::NEAR>', 'blend<(Mode)0, (types::Plain)-1>'],
  ['blend<Mode::EXACT, types::Plain::FAR>', 'blend<(Mode)1, (types::Plain)2>'],
  ["text::pad<';', 0>", "text::pad<';', 0L>"],
];
const OPTIONS = { language: 'cuda', kernels: REQUESTED.map(([asked]) => asked) } as const;

let program;
beforeAll(async () => void (program = await compile(getDevice(), SOURCE, OPTIONS)));
afterAll(() => program?.dispose());

it.each([
  ...REQUESTED,
  ['tile<16, true>', 'tile<16U, true>'],
  ['tile<0x10u, 0>', 'tile<16U, false>'],
  ['width<unsigned>', 'width<unsigned int>'],
  ['width<uint32_t>', 'width<unsigned int>'],
  ['width<size_t>', 'width<unsigned long>'],
  ['width<std::size_t>', 'width<unsigned long>'],
  ['width<long unsigned int>', 'width<unsigned long>'],
  ['width<signed long long int>', 'width<long long>'],
  ['width<int8_t>', 'width<signed char>'],
  ["pad<' ', -3>", "text::pad<' ', -3L>"],
  ['text::pad<120, 3>', "text::pad<'x', 3L>"],
])('%s is %s', (asked, name) => {
  expect(program.kernel(asked).name).toBe(name);
});

it.each([
  'tile',
  'tile<8, true>',
  'width<int>',
  'width<long>',
  'width<double>',
  'blend<Mode::FAST, types::FAR>',
  'width<constructor>',
])('%s is not found', (asked) =>
  expect(() => program.kernel(asked)).toThrow(expect.objectContaining({ code: 'OL_ERRC_NOT_FOUND' })),
);

it.each(['sm_90', 'gfx90a'])('a file gets the kernels that are asked for on %s', async (target) => {
  writeFile(join(folder, 'beside.cuh'), SOURCE);
  const path = writeFile(join(folder, 'a "quoted" name.cu'), '\ufeff#include "beside.cuh"\r\n// \\');
  const { kernels, globals } = readImage(await compileImage(pathToFileURL(path), { ...OPTIONS, target }));
  const requested = kernels.flatMap(({ name, requestedAs = [] }) => requestedAs.map((asked) => [asked, name]));
  expect([requested.sort(), globals]).toEqual([REQUESTED.toSorted(), []]);
});

it.each([
  ['absent<1>', /kernels:2:.*'absent'.*names in the option kernels/s],
  ['helper<1>', /kernels\[1\] is helper<1>, which is not a kernel/],
])('asking for %s is an error that names it', async (name, expected) => {
  const options = { language: 'cuda', target: 'sm_90', kernels: ['width<int>', name] } as const;
  expect((await rejectionOf(compileImage(SOURCE, options))).message).toMatch(expected);
});

it.each([
  'k<1>; int x',
  'k<1>, *other = &k<2>',
  'k<1> + k<2>',
  'k<1>\n#include <new>',
  'k<1 /* >',
  'k<1> // >',
  'k<[] { return 1; }()>',
  'k<(<%1%>)>',
  'k<a<:0:>>',
  'k<_Pragma("once") 1>',
  'k<1)>',
  "k<'>",
  'k<1\\>',
  'k<1',
  '',
  7,
])('the name %j is refused before anything is compiled', async (name) => {
  const error = await rejectionOf(compileImage('', { language: 'cuda', target: 'sm_90', kernels: [name] }));
  expect([error.code, error.message]).toEqual(['OL_ERRC_INVALID_ARGUMENT', expect.stringContaining('kernels[0] is')]);
});

it("runs functions whose names are as long as Thrust's templates make them", async () => {
  const name = 'f'.repeat(600);
  const source = `__device__ void ${name}(int *o) { if (*o) { __syncthreads(); *o *= 2; } }
    __global__ void k(int *o) { ${name}(o); ${name}(o + 1); ${name}(o); }`;
  using program = await compile(getDevice(), source, { language: 'cuda' });
  const values = Int32Array.of(3, 5);
  await offload(program.kernel('k'), [values]);
  expect([...values]).toEqual([12, 10]);
});
