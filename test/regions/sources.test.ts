// What people's OpenMP sources have in them: several files, two languages, OpenMP 5.2, complex numbers and strides.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileOpenMP } from '../../lib';
import { rewriteUpdates } from '../../lib/toolkit/compiler/openmp/updates';
import { evaluate } from '../support/child';
import { rejectionOf, thrownBy } from '../support/errors';
import { describeOnEmulator } from './support';

const fixture = (name) => pathToFileURL(join(__dirname, 'fixtures', name));

describeOnEmulator('a library of a C++ and a C source', () => {
  let library: Awaited<ReturnType<typeof compileOpenMP>>;
  const call = (name, ...args) => library.function(name)(...args);
  beforeAll(async () => {
    library = await compileOpenMP([fixture('regions.cpp'), fixture('shared.c')], { defines: { BIAS: 0.5 } });
  });

  it('has templates, overloads and exceptions', () => {
    expect(call('stats::norm<float>', 2, Float32Array.of(3, -4))).toBe(5);
    expect(() => call('stats::norm<float>', -1, null)).toThrow('it threw an exception: n is negative');
    expect([call('larger(int, int)', 1, 2), call('larger(double, double)', 1, 2)]).toEqual([2, 2.5]);
    expect(thrownBy(() => library.function('length')).code).toBe('OL_ERRC_UNSUPPORTED');
    expect(thrownBy(() => library.function('for_each')).code).toBe('OL_ERRC_NOT_FOUND');
  });

  it('runs each iteration once in regions whose names LLVM quotes', () => {
    const values = Int32Array.of(1, 2);
    call('add_ten', 2, values);
    expect([...values]).toEqual([11, 12]);
    call('erhöhe', 2, values);
    expect([...values]).toEqual([12, 13]);
  });

  it("lets a region use the other source's functions and variables", () => {
    expect([call('take_ticket'), call('take_ticket'), call('tickets_on_device')]).toEqual([41, 42, 42]);
  });

  it('reduces a complex number, and takes the magnitude of one', () => {
    const parts = new Float64Array(2);
    call('sum_complex', 1000, parts);
    expect([...parts, call('magnitude', 5, 12)]).toEqual([499_500, 2000, 13]);
  });

  it("agrees with the host's C library on complex functions, on both sides of their branch cuts", () => {
    const coordinates = [0, 2 ** -30, 0.5, 0.9990234375, 1.25, 3, 30].flatMap((value) => [value, -value]);
    const wrong = [];
    for (const [x, y] of coordinates.flatMap((x) => coordinates.map((y) => [x, y]))) {
      const [device, host] = [new Float64Array(76), new Float64Array(76)];
      call('complex_functions', x, y, device, true);
      call('complex_functions', x, y, host, false);
      for (let index = 0; index < 76; index += 2) {
        const [real, imaginary] = host.subarray(index);
        const distance = Math.hypot(device[index] - real, device[index + 1] - imaginary);
        const tolerance = (index % 4 === 0 ? 4e-15 : 1e-6) * (index >= 72 ? 30 : 1) * Math.hypot(real, imaginary);
        const isSame = Object.is(device[index], real) && Object.is(device[index + 1], imaginary);
        if (!isSame && !(distance <= tolerance)) wrong.push({ x, y, index, real, imaginary, distance });
      }
    }
    expect(wrong).toEqual([]);
  });

  it.each([
    ['fetch_strided', [0, 3, 3], [0, 3, 6]],
    ['fetch_strided', [5, 4, 2], [5, 7, 9, 11]],
    ['fetch_strided', [2, 3, 1], [2, 3, 4]],
    ['fetch_strided', [2, 0, 2], []],
    ['fetch_constant', [], [1, 5, 9, 20, 21]],
    ['fetch_rows', [], [3, 4, 10, 11]],
    ['fetch_block', [2, 1, 2], [7, 8, 13, 14]],
    ['fetch_block', [3, 0, 1], [0, 6, 12]],
    ['fetch_block', [1, 0, 6], [6, 7, 8, 9, 10, 11]],
  ])('updates just the elements of the section in %s%j', (name, args, indices) => {
    const values = new Int32Array(24);
    call(name, values, ...args);
    expect([...values]).toEqual([...values.keys()].map((index) => (indices.includes(index) ? index + 1 : 0)));
  });

  it('names the line of a strided update that leaves its array', () => {
    expect(() => call('fetch_strided', new Int32Array(24), 20, 3, 2)).toThrow(
      '`target update` at shared.c:42: it maps 4 bytes from byte 96',
    );
  });
});

it('keeps `lastprivate` beside a `reduction`, or refuses the clang that would drop it', async () => {
  const source = `int last_of(int n) {
    int sum = 0, last = -1;
    #pragma omp target teams distribute parallel for reduction(+: sum) lastprivate(last) map(last)
    for (int i = 0; i < n; i++) sum += last = i;
    return last;
  }`;
  const outcome = await compileOpenMP(source).then((library) => library.function('last_of')(100), String);
  expect(String(outcome)).toMatch(/^99$|would drop `lastprivate` .* at line 3; add dist_schedule/);
});

describe('rewriteUpdates', () => {
  it.each([
    '#pragma omp target update to(x[0:n], s.a[i][2:n], y[c ? 1 : 2 : n]) device(d[1])',
    '#pragma omp target update to(x[limits::first:limits::count])',
    '/*\n#pragma omp target update to(x[0:n:2])\n*/',
    '#pragma omp target map(x[0:n][0:m])',
  ])('leaves %j alone', (source) => expect(rewriteUpdates(source, true)).toBe(source));

  it('keeps the lines of a file with CRLF', () => {
    const lines = rewriteUpdates('a;\r\n # pragma omp target update \\\r\n to(x[0:n:2])\r\nb;', false).split('\n');
    expect(lines).toEqual(['a;\r', expect.stringContaining('_Pragma'), '\r', 'b;']);
  });
});

describe('compileOpenMP refuses', () => {
  const failureOf = (source) => rejectionOf(compileOpenMP(source));
  const withDirective = (directive) => `void f(int n, int *x) {\n${directive}\nfor (int i = 0; i < n; i++) x[i]++;\n}`;

  it.each([
    [[], 'the list of sources is empty'],
    [['', 5], 'the source is 5'],
    [['', '\nint x = ;'], 'library-2.c:2:9: error'],
    [withDirective('#pragma omp target mpa(x[:n])'), "library.c:2:20: error: extra tokens at the end of '#pragma omp"],
    [`#define GET(a) _Pragma(#a)\n${withDirective('GET(omp target update from(x[0:2:n]))')}`, 'a macro makes a'],
  ])('%j', async (source, message) => expect((await failureOf(source)).message).toContain(message));

  it('a source of OpenMP 5.2 with its own error, and not for being of 5.2', async () => {
    const { message } = await failureOf('int z;\n#pragma omp declare target enter(z)\nint x = y;');
    expect(message).toMatch(/undeclared identifier 'y'[^]*\b1 error generated/);
  });

  it('two sources that define one function', async () => {
    expect(await failureOf(['void f(void) {}', 'void f(void) {}'])).toMatchObject({ code: 'OL_ERRC_LINK_FAILURE' });
  });

  it('a reduction of an array of unknown length, with the way round', async () => {
    const { message } = await failureOf(withDirective('#pragma omp target teams distribute reduction(+: x[:n])'));
    expect(message).toMatch(/clang reduces only arrays whose length it knows.*omp atomic/);
  });
});

describeOnEmulator('an array that a function leaves mapped', () => {
  it('stays alive while any section of it is mapped on any device, and no longer', () => {
    const source = `
      void keep(int *x, int first, int device) {
        #pragma omp target enter data map(to: x[first:2]) device(device)
        for (int round = 0; round < 100; round++) {
          #pragma omp target data map(to: x[6:2])
          ;
        }
      }
      typedef struct { int *data; } View;
      #pragma omp declare mapper(View view) map(view, view.data[0:2])
      static View view;
      void keepByMapper(int *x, int first, int device) {
        view.data = x;
        #pragma omp target enter data map(to: view)
      }
      void drop(int *x, int first, int device) {
        #pragma omp target exit data map(release: x[first:2]) device(device)
      }`;
    const script = `const library = await require('llvm-offload').compileOpenMP(${JSON.stringify(source)});
      const [keep, keepByMapper, drop] = ['keep', 'keepByMapper', 'drop'].map((name) => library.function(name)), alive = [];
      const weak = new WeakRef(new ArrayBuffer(32));
      for (const [call, first, device] of [[keep, 1, 0], [keep, 4, 1], [drop, 1, 0], [keepByMapper, 0, 0], [drop, 4, 1], [drop, 0, 0]]) {
        (() => call(new Int32Array(weak.deref()), first, device))();
        await new Promise(setImmediate);
        gc();
        alive.push(weak.deref() !== undefined);
      }
      return alive;`;
    expect(evaluate(script, { flags: ['--expose-gc'] })).toEqual([true, true, true, true, true, false]);
  });
});
