import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Puts process.env back after each test. Call it outside any test. */
export function restoreEnvironment() {
  let saved;
  beforeEach(() => {
    saved = { ...process.env };
  });
  afterEach(() => {
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, saved);
  });
}

export function writeFile(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

export function writeScript(path, body) {
  chmodSync(writeFile(path, `#!/bin/sh\n${body}\n`), 0o755);
  return path;
}

/** A stand-in for the program, which runs it and counts how often. */
export function countingWrapper(path, program) {
  const log = writeFile(`${path}.log`, '');
  writeScript(path, `printf . >> '${log}'\nexec '${program}' "$@"`);
  return { path, runs: () => readFileSync(log).length };
}

export function pathsUnder(folder) {
  return readdirSync(folder, { recursive: true }).map((name) => join(folder, String(name)));
}

export function filesUnder(folder, name) {
  return pathsUnder(folder).filter((path) => statSync(path).isFile() && path.endsWith(`/${name}`));
}
