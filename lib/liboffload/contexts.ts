// A context that a user of the C names has made. Queues, programs and memory live in the package's own contexts.
import * as ol from '../../bindings/constants';
import { refuse } from '../core/errors';
import { Resource } from '../memory/resource';
import { type DeviceRecord, tryAsk } from './devices';

/** A group of devices of one platform and driver. */
export class ContextRecord extends Resource {
  readonly kind = 'context';
  readonly handle: bigint;

  /** `devices` is not empty. */
  constructor(readonly devices: readonly DeviceRecord[]) {
    super();
    const [first] = devices;
    const driverOf = ({ library, handle }: DeviceRecord): unknown =>
      tryAsk(library, handle, ol.OL_DEVICE_INFO_DRIVER_ID);
    const other = devices.find((each) => each.platform !== first.platform || driverOf(each) !== driverOf(first));
    if (other !== undefined) {
      throw refuse('OL_ERRC_INVALID_DEVICE', `${first.name} and ${other.name} do not have one platform and driver`);
    }
    const handles = BigUint64Array.from(devices, (device) => device.handle);
    this.handle = first.library.callForWord('olCreateContext', handles.length, handles);
    first.library.addHandle(this);
  }

  /** Refuses a device that is not one of the context's. */
  checkMember(device: DeviceRecord): void {
    if (!this.devices.includes(device)) throw refuse('OL_ERRC_INVALID_DEVICE', `${device.name} is not in the context`);
  }

  protected forget(): void {
    this.devices[0].library.removeHandle(this);
  }

  protected destroy(): void {
    this.devices[0].library.call('olDestroyContext', this.handle);
  }
}
