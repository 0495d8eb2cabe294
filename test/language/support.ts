import { isDeepStrictEqual } from 'node:util';
import { kernel, offload, type ParameterType } from '../../lib';

type Loose = (...args: never[]) => unknown;

/** A function from its text, which no compiler and no coverage tool has touched. */
export function functionOf(text: string): Loose {
  return new Function(`'use strict'; return ${text}`)();
}

export function kernelOf(params: ParameterType[], text: string) {
  return kernel(params, functionOf(text) as never);
}

/** Runs a kernel's function as plain JavaScript, one thread after another. */
export function runAsJavaScript(fn: Loose, args: unknown[], threads: number) {
  for (let x = 0; x < threads; x++) (fn as (...args: unknown[]) => void)({ globalId: { x, y: 0, z: 0 } }, ...args);
}

const plain = (args: unknown[]) =>
  args.map((value) => (ArrayBuffer.isView(value) ? [...(value as Uint8Array)] : value));

/** Expects a function to leave the same in its arrays on the device as in JavaScript. Returns those arrays. */
export async function expectSameAsJavaScript(
  params: ParameterType[],
  text: string,
  makeArgs: () => unknown[],
  threads = 1,
) {
  const [actual, expected] = [makeArgs(), makeArgs()];
  runAsJavaScript(functionOf(text), expected, threads);
  await offload(kernelOf(params, text), actual, { threads });
  // Jest takes seconds to compare a million elements, so it is only asked to show a difference.
  if (!isDeepStrictEqual(plain(actual), plain(expected))) expect(plain(actual)).toEqual(plain(expected));
  return actual;
}
