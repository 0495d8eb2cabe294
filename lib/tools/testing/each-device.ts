import { settings } from '../../core/settings';
import { type Device, getDevice, getDevices } from '../../runtime/device';
import { type Runner, runnerFunction } from './runner';

/**
 * A `describe` block for each device: all of them, or those that `LLVM_OFFLOAD_DEVICE` names. If there is none, as with
 * `LLVM_OFFLOAD_DEVICE=gpu` on a machine without a GPU, it throws, and the suite fails instead of passing empty.
 * Where the runner has no globals, as vitest and `node:test` have none, give its `{ describe }` last.
 */
export function describeEachDevice(
  title: string,
  body: (device: Device) => void,
  runner?: Pick<Runner, 'describe'>,
): void;
export function describeEachDevice(body: (device: Device) => void, runner?: Pick<Runner, 'describe'>): void;
export function describeEachDevice(...args: unknown[]): void {
  const prefix = typeof args[0] === 'function' ? '' : `${args.shift() as string} `;
  const [body, runner] = args as [(device: Device) => void, Partial<Runner>?];
  const describe = runnerFunction('describe', runner);
  for (const device of chosenDevices()) {
    describe(`${prefix}on device ${getDevices().indexOf(device)} (${device.name})`, () => void body(device));
  }
}

/** @internal All devices, or those that `LLVM_OFFLOAD_DEVICE` names. It throws if there is none. */
export function chosenDevices(): Device[] {
  const [first, choice] = [getDevice(), settings.device];
  return typeof choice === 'number'
    ? [first]
    : getDevices().filter((each) => !choice || each.emulated === first.emulated);
}
