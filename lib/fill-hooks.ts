// Joins the binding to the parts that stand on it. Every entry point calls this.
import './core/not-bundled';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hooks } from './core/hooks';

/** Fills the binding's hooks, and loads nothing yet. A copy of the package that has only the binding leaves them empty. */
export function fillHooks(): void {
  if (!existsSync(join(__dirname, 'toolkit'))) return;
  /* eslint-disable @typescript-eslint/no-require-imports -- a program that does not use them never loads them */
  hooks.emulator ??= () => (require('./emulator/load') as typeof import('./emulator/load')).emulator;
  hooks.compiler ??= () => require('./toolkit/compiler/image') as typeof import('./toolkit/compiler/image');
  /* eslint-enable @typescript-eslint/no-require-imports */
}
