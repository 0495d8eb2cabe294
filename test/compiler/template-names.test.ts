// Finding a template kernel by the arguments as its source spells them.
import { compile, getDevice } from '../../lib';

const SOURCE = `
  typedef float real;
  namespace types { using Index = unsigned short; enum Plain { NEAR = -1, FAR = 2 }; }
  typedef const types::Index *Indices;
  enum class Mode { FAST, EXACT };
  template <unsigned N, bool B> __global__ void tile() {}
  template <class T> __global__ void width() {}
  template <Mode M, types::Plain P> __global__ void blend() {}
  namespace text { template <char C, long N> __global__ void pad() {} }
  void host() {
    tile<16, true><<<1, 1>>>(), tile<16, false><<<1, 1>>>();
    width<unsigned><<<1, 1>>>(), width<size_t><<<1, 1>>>(), width<real><<<1, 1>>>(), width<long long><<<1, 1>>>();
    width<types::Index><<<1, 1>>>(), width<Indices><<<1, 1>>>(), width<char><<<1, 1>>>(), width<int8_t><<<1, 1>>>();
    blend<Mode::FAST, types::NEAR><<<1, 1>>>(), blend<Mode::EXACT, types::FAR><<<1, 1>>>();
    text::pad<' ', -3><<<1, 1>>>(), text::pad<'x', 3><<<1, 1>>>();
  }`;

let program;
beforeAll(async () => void (program = await compile(getDevice(), SOURCE, { language: 'cuda' })));
afterAll(() => program?.dispose());

it.each([
  ['tile<16, true>', 'tile<16U, true>'],
  ['tile<0x10u, 0>', 'tile<16U, false>'],
  ['width<unsigned>', 'width<unsigned int>'],
  ['width<uint32_t>', 'width<unsigned int>'],
  ['width<size_t>', 'width<unsigned long>'],
  ['width<std::size_t>', 'width<unsigned long>'],
  ['width<long unsigned int>', 'width<unsigned long>'],
  ['width<signed long long int>', 'width<long long>'],
  ['width<int8_t>', 'width<signed char>'],
  ['width<real>', 'width<float>'],
  ['width<types::Index>', 'width<unsigned short>'],
  ['width<Indices>', 'width<const unsigned short *>'],
  ['blend<Mode::FAST, types::NEAR>', 'blend<(Mode)0, (types::Plain)-1>'],
  ['blend<EXACT, types::Plain::FAR>', 'blend<(Mode)1, (types::Plain)2>'],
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
