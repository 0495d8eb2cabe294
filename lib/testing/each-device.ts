import { settings } from '../core/settings';
import { type Device, getDevice, getDevices } from '../runtime/device';
import { runnerGlobal } from './runner';

/**
 * A `describe` block for each device: all of them, or those that `LLVM_OFFLOAD_DEVICE` names. If there is none, as with
 * `LLVM_OFFLOAD_DEVICE=gpu` on a machine without a GPU, it throws, and the suite fails instead of passing empty.
 */
export function describeEachDevice(title: string, body: (device: Device) => void): void;
export function describeEachDevice(body: (device: Device) => void): void;
export function describeEachDevice(
  ...args: [title: string, body: (device: Device) => void] | [body: (device: Device) => void]
): void {
  const [prefix, body] = args.length === 1 ? ['', args[0]] : [`${args[0]} `, args[1]];
  const describe = runnerGlobal('describe');
  const chosen = getDevice();
  const choice = settings.device;
  getDevices().forEach((device, index) => {
    const wanted = typeof choice === 'number' ? device === chosen : !choice || device.emulated === chosen.emulated;
    if (wanted) describe(`${prefix}on device ${index} (${device.name})`, () => void body(device));
  });
}
