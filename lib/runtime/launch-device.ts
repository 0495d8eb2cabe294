// Chooses the device for a call that is given a kernel and its arguments, but no queue.
import { checkKernelOf } from '../liboffload/launch-shape';
import { checkDevice, type Device, deviceOfArray, getDevice } from './device';
import { DeviceArray } from './device-array';
import { Kernel } from './kernel';

/** The device of the first device array among the arguments, at any depth. */
function deviceIn(value: unknown, depth = 0): Device | undefined {
  if (value instanceof DeviceArray) return deviceOfArray(value as DeviceArray);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || depth > 4) return undefined;
  return Object.values(value).reduce<Device | undefined>(
    (found, each) => found ?? deviceIn(each, depth + 1),
    undefined,
  );
}

/** A compiled kernel's own device. For any other it is the one that is `named`, that of the arrays, or the default. */
export function deviceForLaunch(kernel: unknown, args: unknown, named: Device | undefined): Device {
  if (named !== undefined) checkDevice(named);
  if (!(kernel instanceof Kernel)) return named ?? deviceIn(args) ?? getDevice();
  if (named !== undefined) checkKernelOf(named.record, Kernel.launcherOf(kernel).kernel);
  return kernel.device;
}
