import { type Device, getDevice, getDevices } from '../../runtime/device';
import type { Command } from './command';

export function describeDevice({ name, target, info }: Device, index: number): string {
  const memory = `${(info.globalMemSize / 2 ** 30).toFixed(1)} GiB`;
  return `${index}: ${name} (${target}, ${memory}, ${info.numComputeUnits} compute units)`;
}

export const devicesCommand: Command = {
  summary: 'list the devices that can run kernels',
  run() {
    const chosen = getDevice();
    const devices = getDevices();
    return {
      text: devices
        .map((device, index) => describeDevice(device, index) + (device === chosen ? ', the default' : ''))
        .join('\n'),
      data: devices.map((device, index) => {
        const { name, target, emulated, info } = device;
        return { index, name, target, emulated, default: device === chosen, info };
      }),
    };
  },
};
