// What this package writes by hand, beside what clang builds.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addressOf, bufferAt } from '../../bindings/native';
import { depobj } from '../../lib/c/openmp';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';

const folder = scratchFolder();
const KINDS = ['in', 'out', 'inout', 'mutexinoutset', 'inoutset'] as const;

function findClang() {
  try {
    return findTool('clang');
  } catch {
    return null;
  }
}

const clang = findClang();

(clang === null ? describe.skip : describe)(`beside clang${clang === null ? ' (skipped: there is none)' : ''}`, () => {
  it('builds and updates depobjs byte for byte', () => {
    const values = new Int32Array(37);
    const directives = KINDS.flatMap((kind) => [
      `#pragma omp depobj(object) depend(${kind}: values[0:37])\nprint(object);`,
      ...KINDS.map((update) => `#pragma omp depobj(object) update(${update})\nprint(object);`),
      '#pragma omp depobj(object) destroy',
    ]);
    // The count's word, then the address, the length and the flags. clang leaves the other bytes uninitialized.
    const source = `
      #include <omp.h>
      #include <stdio.h>
      static void print(const unsigned char *record) {
        for (int at = -24; at < 17; at++) if (at < -16 || at >= 0) printf("%02x", record[at]);
        puts("");
      }
      int main(void) {
        int *values = (int *)${addressOf(new DataView(values.buffer))}ul;
        omp_depend_t object;\n${directives.join('\n')}
      }`;
    writeFileSync(join(folder, 'depobj.c'), source);
    execFileSync(clang, ['-fopenmp', '-fopenmp-version=51', 'depobj.c', '-o', 'depobj'], { cwd: folder });
    const expected = execFileSync(join(folder, 'depobj'), { encoding: 'utf8' }).trim().split('\n');

    const bytesOf = ({ handle }) =>
      Buffer.from(bufferAt(handle - 24n, 8)).toString('hex') + Buffer.from(bufferAt(handle, 17)).toString('hex');
    const actual = KINDS.flatMap((kind) => {
      using object = depobj(kind, values.subarray(5));
      return [bytesOf(object), ...KINDS.map((update) => (object.update(update), bytesOf(object)))];
    });
    expect(actual).toHaveLength(30);
    expect(actual).toEqual(expected);
  });
});
