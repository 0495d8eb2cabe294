import type { Registration } from '../liboffload/registrations';
import { Owner } from './owner';

/** A typed array's registration with a device, from `device.register`. Disposing it ends the registration. */
export class RegisteredMemory extends Owner {
  /** The address that `olMemRegister` returned. */
  readonly handle: bigint;

  /** @internal */
  constructor(registration: Registration) {
    super(registration);
    this.handle = registration.pinnedAddress;
  }
}
