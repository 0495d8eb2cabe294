import fc from 'fast-check';
import { demangle, spell } from '../../lib/image/demangle';
import { runTool } from '../../lib/toolkit/toolchain/tools';

// Each is spelled as the demangler must spell it, and clang mangles it.
const DECLARATIONS = [
  'saxpy(unsigned int, float, const float *, float *)',
  'none()',
  'every(bool, char, signed char, unsigned char, short, unsigned short, long, unsigned long long, double, _Float16)',
  'repeated(const int *, const int *, int **, int *const *, void *, const Point &, Point)',
  'outer::inner::nested(outer::Tag, outer::Box<outer::Tag> *, outer::Box<int>, outer::Tag *)',
  'typed<double>(double *, const double *, double)',
  'typed<outer::Box<outer::Box<Point>>>(outer::Box<outer::Box<Point>> *, const outer::Box<outer::Box<Point>> *, ' +
    'outer::Box<outer::Box<Point>>)',
  'outer::valued<-3, true, float>(float *, outer::Box<float>, float *)',
  'outer::valued<16, false, const char *>(const char **, outer::Box<const char *>, const char **)',
];

const PRELUDE = `
  struct Point {};
  template <class T> void typed(T *, const T *, T) {}
  namespace outer {
    struct Tag {};
    template <class T> struct Box {};
    template <int N, bool B, class T> void valued(T *, Box<T>, T *) {}
    namespace inner { void nested(Tag, Box<Tag> *, Box<int>, Tag *); }
  }`;

let symbols;
beforeAll(async () => {
  const define = (each) => (/^[^(]*</.test(each) ? `template void ${each};` : `void ${each} {}`);
  const input = [PRELUDE, ...DECLARATIONS.map(define)].join('\n');
  const { stdout } = await runTool('clang', ['--target=nvptx64', '-S', '-emit-llvm', '-xc++', '-', '-o-'], { input });
  symbols = [...stdout.matchAll(/^define .*@(\w+)/gm)].map((match) => match[1]);
});

it("gives back the declarations behind clang's symbols", () => {
  const declarations = symbols.map(demangle).map(({ name, parameters }) => `${name}(${spell(parameters)})`);
  expect(declarations.sort()).toEqual([...DECLARATIONS].sort());
});

it.each([
  ['_ZN4blas7counterE', 'blas::counter'],
  ['_ZL6hiddenPi', 'hidden'],
  ['_ZN12_GLOBAL__N_16hiddenEPi', 'hidden'],
  ['_Z4packIJifEEvDpT_', 'pack<int, float>'],
  ['_Z5applyIZ4mainEUliE_EvT_', undefined],
  ['saxpy', undefined],
])('reads the name in %s as %s', (symbol, name) => expect(demangle(symbol)?.name).toBe(name));

it('never throws or gives an endless name, whatever the symbol', () => {
  const pieces = fc.constantFrom(...'N I E J L P K R S_ S0_ S1_ St T_ T0_ i v f 1a 2ab 9 n 0'.split(' '));
  const property = fc.property(fc.nat(), fc.nat(60), fc.array(pieces, { maxLength: 30 }), (choice, cut, added) => {
    const symbol = symbols[choice % symbols.length].slice(0, 2 + cut) + added.join('');
    expect(demangle(symbol)?.name.length ?? 0).toBeLessThan(100_000);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(demangle(`_Z1k${'P'.repeat(2000)}i`).name).toBe('k');
});
