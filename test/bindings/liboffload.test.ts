import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as constants23 from '../../bindings/generated/llvm-23/constants';
import * as constants24 from '../../bindings/generated/llvm-24/constants';
import { requireInstallation } from '../../bindings/installation';
import { checkSnapshot, structLayout, tableFor, TABLES } from '../../bindings/abi';
import { ERROR_NAMES } from '../../lib/core/errors';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { ROOT, scratchFolder } from '../support/child';
import { expectRefusal } from '../support/errors';

const { prefix, release } = requireInstallation('liboffload');
const header = join(prefix, 'include', 'offload', 'OffloadAPI.h');
const table = TABLES.find((each) => each.release === release);
const folder = scratchFolder();

/** What a C compiler says that each expression is. */
function askCompiler(expressions: string[]) {
  const lines = expressions.map((each) => `printf("%llu\\n", (unsigned long long)(${each}));`);
  writeFileSync(
    join(folder, 'ask.c'),
    `#include <stdio.h>\n#include <OffloadAPI.h>\nint main() {\n${lines.join('\n')}\n}`,
  );
  execFileSync(findTool('clang'), ['-std=c23', '-I', join(header, '..'), 'ask.c', '-o', 'ask'], { cwd: folder });
  const values = execFileSync(join(folder, 'ask'), { encoding: 'utf8' }).trim().split('\n');
  return Object.fromEntries(expressions.map((each, index) => [each, Number(values[index])]));
}

it("has the table that the generator makes of the installed release's header", () => {
  const { generate } = require('../../scripts/generate-bindings');
  for (const [name, text] of Object.entries(generate(release, header, findTool('clang')))) {
    expect(readFileSync(join(ROOT, 'bindings', 'generated', `llvm-${release}`, name), 'utf8')).toBe(text);
  }
});

it('has every size, offset and constant that a C compiler sees', () => {
  const names = [...readFileSync(header, 'utf8').matchAll(/^(?:#define (OL_\w+) \d|\s+(OL_\w+) =)/gm)];
  const constants = release === 24 ? constants24 : constants23;
  const ours = Object.fromEntries(names.map(([, macro, name = macro]) => [name, constants[name]]));
  // LLVM 23 added queries at the end of this list.
  if (release === 22) delete ours.OL_DEVICE_INFO_LAST;
  for (const name of Object.keys(table.structs)) {
    const { size, alignment, fields } = structLayout(name, table);
    Object.assign(ours, { [`sizeof(${name})`]: size, [`alignof(${name})`]: alignment });
    for (const field of fields) ours[`offsetof(${name}, ${field.name})`] = field.offset;
  }
  expect(Object.keys(ours).length).toBeGreaterThan(100);
  expect(ours).toEqual(askCompiler(Object.keys(ours)));
});

it('has 35 functions for LLVM 22, 41 for 23 and 51 for 24', () => {
  expect(TABLES.map(({ functions }) => Object.keys(functions).length)).toEqual([35, 41, 51]);
});

it("can use LLVM 23's structs and error codes on every release", () => {
  for (const name of ['ol_error_struct_t', 'ol_kernel_launch_size_args_t']) {
    expect(structLayout(name, TABLES[0])).toEqual(structLayout(name, TABLES[1]));
    expect(structLayout(name, TABLES[2])).toEqual(structLayout(name, TABLES[1]));
  }
  expect(ERROR_NAMES.map((name) => constants23[name])).toEqual([...Array(constants23.OL_ERRC_LAST).keys()]);
});

it('tells releases apart by their symbols, and refuses any other set', () => {
  const exporting = (names: string[]) => ({ symbol: (name) => (names.includes(name) ? 1n : null) });
  const [names22, names23, names24] = TABLES.map(({ functions }) => Object.keys(functions));
  expect([names22, names23, names24].map((names) => tableFor(exporting(names), 'x.so').release)).toEqual([22, 23, 24]);
  for (const names of [[...names23, 'olCreateContext'], [...names22, 'olQueryQueue'], names22.slice(1)]) {
    expectRefusal(() => tableFor(exporting(names), 'x.so'), 'UNSUPPORTED', /x\.so has an unknown ABI/);
  }
});

it('refuses a snapshot whose header is missing or is not the known one, though its symbols may be', () => {
  const snapshot = { prefix: folder, release: 24, liboffload: 'x.so' };
  expectRefusal(() => checkSnapshot(snapshot), 'UNSUPPORTED', /cannot be told without .*OffloadAPI\.h/);
  mkdirSync(join(folder, 'include', 'offload'), { recursive: true });
  const text = readFileSync(header, 'utf8');
  const install = (contents) => writeFileSync(join(folder, 'include', 'offload', 'OffloadAPI.h'), contents);
  install(text.replace(/OL_QUEUE_INFO_EMPTY = \d/, 'OL_QUEUE_INFO_EMPTY = 7'));
  expectRefusal(() => checkSnapshot(snapshot), 'UNSUPPORTED', /unknown ABI.*snapshot of 2026-10-25/);
  install(`// A new comment.\n${text}`.replaceAll('\n', '\r\n'));
  if (release === 24) expect(() => checkSnapshot(snapshot)).not.toThrow();
});
