// The locks of `mutexinoutset`, whose members run one at a time, in any order.
import { Fifo } from '../core/fifo';

/** An operation that needs the locks of some addresses. */
export interface LockUser {
  readonly lockAddresses: readonly bigint[];
  /** Called when `release` has given it its locks. */
  onLocked(): void;
}

/** A lock, for as long as it is held or wanted. */
interface Lock<User> {
  holder: User | null;
  readonly wanting: Fifo<User>;
}

export class Locks<User extends LockUser> {
  private readonly locks = new Map<bigint, Lock<User>>();

  /** Those who hold one of a user's locks. */
  holders(user: User): User[] {
    return user.lockAddresses.flatMap((address) => this.locks.get(address)?.holder ?? []);
  }

  /** Takes all of a user's locks or none, so that one who cannot run never keeps another from it. */
  acquire(user: User): void {
    const { locks } = this;
    const taken = user.lockAddresses.map((address) => locks.get(address)).find((lock) => lock?.holder);
    if (taken !== undefined) return taken.wanting.push(user);
    for (const address of user.lockAddresses) {
      locks.set(address, { holder: user, wanting: locks.get(address)?.wanting ?? new Fifo() });
    }
    user.onLocked();
  }

  release({ lockAddresses }: User): void {
    const { locks } = this;
    for (const address of lockAddresses) (locks.get(address) as Lock<User>).holder = null;
    for (const address of lockAddresses) {
      const { wanting } = locks.get(address) as Lock<User>;
      while (!locks.get(address)?.holder && wanting.length > 0) {
        const next = wanting.at(0) as User;
        wanting.shift();
        this.acquire(next);
      }
      if (!locks.get(address)?.holder) locks.delete(address);
    }
  }
}
