// Joins the binding to the parts that stand on it. Every entry point calls this.
/* eslint-disable @typescript-eslint/no-require-imports -- a program that does not use a part never loads it */
import './core/not-bundled';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hooks } from './core/hooks';

function hasToolkit(): boolean {
  return existsSync(join(__dirname, 'toolkit'));
}

/** Fills the binding's hooks, and loads nothing yet. A copy of the package that has only the binding leaves them empty. */
export function fillHooks(): void {
  if (!hasToolkit()) return;
  hooks.emulator ??= () => (require('./emulator/load') as typeof import('./emulator/load')).emulator;
  hooks.compiler ??= () => require('./toolkit/compiler/image') as typeof import('./toolkit/compiler/image');
}

/** Prepares the process for OpenMP libraries that have no code for some of its devices. It needs the compiler. */
export function admitNativeLibraries(): void {
  if (!hasToolkit()) return;
  (require('./emulator/native-libraries') as typeof import('./emulator/native-libraries')).admitNativeLibraries();
}
