// What depobjs say, as an operation keeps it.
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { Access } from '../schedule/history';
import { type History, Use } from '../schedule/operation';

/** What a depobj said when it was used. Later changes to the depobj leave it alone. */
export interface Dependence {
  readonly address: bigint;
  /** libomp's flags for the kind; `out` and `inout` have the same. */
  readonly flags: number;
  /** Kept alive, so that no other array comes to lie at the address. */
  readonly target: unknown;
}

const ACCESS_OF_FLAGS: Record<number, Access> = {
  [FLAGS_OF_KIND.in]: Access.Read,
  [FLAGS_OF_KIND.inout]: Access.Write,
  [FLAGS_OF_KIND.inoutset]: Access.LooseWrite,
  [FLAGS_OF_KIND.mutexinoutset]: Access.Member,
};

/** Whether a dependence is of the kind `mutexinoutset`. */
export function isMutex({ flags }: Dependence): boolean {
  return flags === FLAGS_OF_KIND.mutexinoutset;
}

/** A dependence as a use of its one address, so that it is ordered as the uses of memory are. */
export function useOf(history: History, { address, flags }: Dependence, access = ACCESS_OF_FLAGS[flags]): Use {
  return new Use(null, history, address, address + 1n, access);
}

/**
 * A dependence as libomp gets it. The helper threads look only at the ends of their queues, so tasks that wait for a
 * lock could hide the very copy that the holder awaits. So libomp orders a `mutexinoutset` as an `inoutset`.
 */
export function withoutLock(dependence: Dependence): Dependence {
  return isMutex(dependence) ? { ...dependence, flags: FLAGS_OF_KIND.inoutset } : dependence;
}
