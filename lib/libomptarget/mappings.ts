// One device's mapping table. libomptarget owns the table and its reference counts, and native code shares them. It
// aborts at a mistake and cannot list its entries, so this keeps records of those that were seen from here, and checks
// each record against libomptarget before trusting it.
import { types } from 'node:util';
import { addon } from '../../bindings/addon';
import { once } from '../../bindings/native';
import { MAP_TYPE, MapArguments } from '../../bindings/openmp-maps';
import { atWorkerEnd } from '../../bindings/worker-cleanup';
import { fail, hex, type OffloadError, refuse } from '../core/errors';
import { type AddressRange, DisjointRanges, endOf } from '../memory/address-index';
import type { Allocation } from '../memory/allocations';
import type { Span } from '../memory/spans';
import { accessOf, reading, writing } from '../memory/uses';
import { Access } from '../schedule/history';
import { History, Use } from '../schedule/operation';
import { checkDeviceWorks, openmp } from './devices';
import { allocateAddress, borrow } from './memory';
import { hold, unhold } from './work';

/** Work of the helper threads that uses a mapping now. */
export interface MappingUser {
  /** True if it fills the mapping or may end it, so that nothing else may use the mapping meanwhile. */
  readonly isExclusive: boolean;
  /** Blocks until it is over. */
  block(): void;
}

/** A range of host memory that has a copy on the device. */
export class Mapping implements AddressRange {
  /** The references that were taken from here. Native code may hold more, or have given these back. */
  references = 0;
  /** The references that pending exits are still to give back. */
  promised = 0;
  /** The memory that is kept alive until the mapping has ended. */
  held: readonly Span[] = [];
  /** The device's copy, once a caller has asked for it. */
  deviceCopy: Allocation | null = null;
  /** Set where a Worker's end would otherwise leave it behind. */
  cancelUnmapping: (() => void) | null = null;

  constructor(
    readonly base: bigint,
    readonly byteLength: number,
    readonly deviceAddress: bigint,
    /** `part` is some range inside an entry that other code made, whose true bounds are unknown. */
    readonly origin: 'entered' | 'associated' | 'part',
    readonly users: Set<MappingUser>,
  ) {}

  /** Whether it may end when it loses this many references. */
  mayEndAfter(loss: number): boolean {
    return this.origin !== 'associated' && loss >= this.references;
  }

  /** The device's address of a host address in it. */
  translate(address: bigint): bigint {
    return this.deviceAddress + (address - this.base);
  }
}

/** The spans of the deferred enters whose turn has not come, with their sequence numbers, by the memory they lie in. */
class PendingEnters {
  private readonly byMemory = new Map<unknown, Map<Span, number>>();

  add(span: Span, sequence: number): void {
    const memory = memoryOf(span);
    this.byMemory.set(memory, (this.byMemory.get(memory) ?? new Map<Span, number>()).set(span, sequence));
  }

  delete(span: Span): void {
    const spans = this.byMemory.get(memoryOf(span));
    if (spans?.delete(span) && spans.size === 0) this.byMemory.delete(memoryOf(span));
  }

  /** The span of an enter from before `sequence` that would be refused if `span` were mapped now. */
  brokenBy(span: Span, sequence: number): Span | undefined {
    if (this.byMemory.size === 0) return undefined;
    const end = span.address + BigInt(span.byteLength);
    for (const [other, otherSequence] of this.byMemory.get(memoryOf(span)) ?? []) {
      if (otherSequence >= sequence) break;
      const otherEnd = other.address + BigInt(other.byteLength);
      const overlaps = other.address < end && span.address < otherEnd;
      if (overlaps && (other.address < span.address || end < otherEnd)) return other;
    }
    return undefined;
  }
}

function memoryOf({ allocation, array }: Span): unknown {
  return allocation ?? array?.buffer;
}

/** The records of one device's mappings. */
export class MappingTable {
  /** For a blocking call with one item. */
  private readonly singleArgument = new MapArguments(1);
  readonly pendingEnters = new PendingEnters();
  private readonly all = new Set<Mapping>();
  private readonly whole = new DisjointRanges<Mapping>();
  /** Parts may overlap, so they are found by their exact range, and share one set of users. */
  private readonly parts = new Map<string, Mapping>();
  private readonly usersOfParts = new Set<MappingUser>();
  private sweepAt = 4;
  // Both go by the host's addresses, so that a directive can take its place before its mapping exists.
  /** The work on the device's copies, and the directives that change the table. */
  private readonly copiesHistory = new History();
  private readonly changesHistory = new History();

  constructor(readonly device: number) {}

  /** The use that a directive makes of the entry for a span. */
  changing({ address, byteLength }: Span, access: Access): Use {
    return new Use(null, this.changesHistory, Number(address), Number(address) + byteLength, access);
  }

  /** The use of the device's copy of a span, which need not be mapped yet. */
  useOfCopy(span: Span, writes: boolean): Use {
    const { address, byteLength } = span;
    const mapping = this.whole.firstOverlapping({ base: address, byteLength });
    if (mapping?.origin === 'associated') {
      return (writes ? writing : reading)({
        ...mapping.held[1],
        address: mapping.translate(address),
        byteLength,
        order: span.order,
      });
    }
    return new Use(null, this.copiesHistory, Number(address), Number(address) + byteLength, accessOf(span, writes));
  }

  /** The use that frees a mapping's device memory. */
  ending({ base, byteLength }: Mapping): Use {
    return new Use(null, this.copiesHistory, Number(base), Number(base) + byteLength, Access.End);
  }

  /** The record that a span lies in. Unlike `lookUp` it never waits, and may be out of date. */
  recordOf({ address, byteLength }: Span): Mapping | null {
    const range = { base: address, byteLength };
    return this.whole.firstOverlapping(range) ?? this.parts.get(keyOf(range)) ?? null;
  }

  /** The mapping that contains a span. `overlap` means that only some of its bytes are mapped, or by several mappings. */
  lookUp(span: Span): Mapping | 'absent' | 'overlap' {
    const range = { base: span.address, byteLength: span.byteLength };
    for (let known; (known = this.whole.firstOverlapping(range));) {
      awaitExclusiveUsers(known.users);
      if (!this.refresh(known)) continue;
      const offset = Number(range.base - known.base);
      return offset >= 0 && offset + range.byteLength <= known.byteLength ? known : 'overlap';
    }
    awaitExclusiveUsers(this.usersOfParts);
    const first = this.deviceAddressOf(range.base);
    // Another's entry may still lie further on. `enter` finds that out, and for the other directives it changes nothing.
    if (first === null) return 'absent';
    if (this.deviceAddressOf(endOf(range) - 1n) !== first + BigInt(range.byteLength - 1)) return 'overlap';
    const part = this.parts.get(keyOf(range));
    if (part?.deviceAddress === first) return part;
    if (part !== undefined) this.forget(part);
    return this.add(new Mapping(range.base, range.byteLength, first, 'part', this.usersOfParts));
  }

  /** The mapping that contains a span, or null if it is absent, or a refusal. */
  find(span: Span, name: string): Mapping | null {
    const found = this.lookUp(span);
    if (found === 'overlap') throw this.overlapError(span, name);
    return found === 'absent' ? null : found;
  }

  /** Takes one more reference to the mapping that contains a span. */
  reference(mapping: Mapping, span: Span): void {
    this.singleArgument.set(0, span, MAP_TYPE.implicit).enter(this.device);
    mapping.references++;
    if (mapping.held.length === 0) hold((mapping.held = [span]));
  }

  /** Gives back the reference that `reference` or `create` has just taken. */
  undoReference(mapping: Mapping, span: Span): void {
    this.singleArgument.set(0, span, MAP_TYPE.implicit).exit(this.device);
    mapping.references--;
    this.refresh(mapping);
  }

  /** Maps a span that is absent, without copying it. Gives null where the device uses the host's memory in place. */
  create(span: Span, name: string): Mapping | null {
    const { device, singleArgument } = this;
    // libomptarget aborts if the device has no memory left, so that is tried first.
    const trial = allocateAddress(span.byteLength, device, 'omp_target_alloc', 'target enter data');
    openmp().routines.omp_target_free(trial, device);
    // It aborts on a lost device too, where the trial may have succeeded from the plugin's pool.
    checkDeviceWorks('target enter data', device);
    // If the span contains another's entry, an implicit map takes a reference to that entry where any other would abort.
    singleArgument.set(0, span, MAP_TYPE.implicit | MAP_TYPE.returnPointer).enter(device);
    const deviceAddress = singleArgument.returnedPointer;
    if (deviceAddress === span.address) return null;
    if (this.deviceAddressOf(span.address) === null) {
      singleArgument.set(0, span, MAP_TYPE.implicit).exit(device);
      throw this.overlapError(span, name);
    }
    const mapping = this.add(new Mapping(span.address, span.byteLength, deviceAddress, 'entered', new Set()));
    mapping.references = 1;
    this.own(mapping, [span]);
    return mapping;
  }

  /** Makes device memory the storage of host memory, as `omp_target_associate_ptr` does. */
  associate(host: Span, storage: Span): void {
    const { device } = this;
    const found = this.lookUp(host);
    if (found !== 'absent') {
      const isSame = found !== 'overlap' && found.base === host.address && found.byteLength === host.byteLength;
      if (isSame && found.origin !== 'entered' && found.deviceAddress === storage.address) return;
      throw refuse(
        'OFFLOAD_FAIL',
        `some of the ${host.byteLength} bytes at ${hex(host.address)} are already associated or mapped on device ` +
          `${device}; call omp_target_disassociate_ptr or exitData first`,
      );
    }
    if (openmp().routines.omp_target_associate_ptr(host.address, storage.address, host.byteLength, 0, device) !== 0) {
      throw fail('OFFLOAD_FAIL', `omp_target_associate_ptr failed for ${hex(host.address)} on device ${device}`);
    }
    const mapping = this.add(new Mapping(host.address, host.byteLength, storage.address, 'associated', new Set()));
    this.own(mapping, [host, storage]);
  }

  /** Undoes `associate`. */
  disassociate(address: bigint): void {
    const mapping = this.whole.firstOverlapping({ base: address, byteLength: 1 });
    if (mapping?.base !== address || mapping.origin !== 'associated') {
      throw refuse('OFFLOAD_FAIL', `no association on device ${this.device} starts at ptr, ${hex(address)}`);
    }
    for (const user of mapping.users) user.block();
    if (openmp().routines.omp_target_disassociate_ptr(address, this.device) !== 0) {
      throw fail('OFFLOAD_FAIL', `omp_target_disassociate_ptr failed for ${hex(address)} on device ${this.device}`);
    }
    this.forget(mapping);
  }

  /** The record of a mapping's device memory, which makes its addresses valid until the mapping ends. */
  deviceCopyOf(mapping: Mapping): Allocation {
    if (mapping.origin === 'associated' && mapping.held[1].allocation !== null) return mapping.held[1].allocation;
    if (mapping.deviceCopy === null) {
      // The bounds of a part are not those of its memory, so `wrap` may reach beyond them.
      const freedBy = mapping.origin === 'part' ? null : 'exitData';
      mapping.deviceCopy = borrow(mapping.deviceAddress, mapping.byteLength, this.device, freedBy);
      mapping.deviceCopy.internal = true;
      mapping.deviceCopy.orderAs(this.copiesHistory, mapping.base);
    }
    return mapping.deviceCopy;
  }

  /** Makes the device memory behind a host address valid, as far as its bounds are known. `byteLength` may be 0. */
  declareDeviceMemory(address: bigint, byteLength: number): void {
    const isWhole = this.whole.firstOverlapping({ base: address, byteLength: 1 }) !== undefined;
    if (!isWhole && byteLength === 0) return;
    const found = this.lookUp({ address, byteLength: isWhole ? 1 : byteLength, allocation: null, array: null });
    if (typeof found !== 'string') this.deviceCopyOf(found);
  }

  /** Makes the arrays over a mapping's device memory unusable. */
  withdrawDeviceCopies(mapping: Mapping): void {
    for (const each of this.sameEntry(mapping)) {
      each.deviceCopy?.release();
      each.deviceCopy = null;
    }
  }

  /** The records that end if this one does. Parts of one entry lie at the same distance from their host memory. */
  private sameEntry(mapping: Mapping): Mapping[] {
    if (mapping.origin !== 'part') return [mapping];
    return [...this.parts.values()].filter((part) => part.deviceAddress === mapping.translate(part.base));
  }

  /** Blocks until other directives are done with a mapping's device memory, and refuses if any other work is not. */
  prepareToEnd(mapping: Mapping, name: string): void {
    for (const user of mapping.users) user.block();
    for (const { deviceCopy } of this.sameEntry(mapping)) {
      if (deviceCopy?.isHeld) {
        throw refuse(
          'OFFLOAD_FAIL',
          `${name} cannot be unmapped, because a pending copy or call uses its device memory; await that first, ` +
            'or order exitDataAsync after it with a depobj',
        );
      }
    }
  }

  /** Forgets what an exit has ended. While references from here remain, that matters only to arrays over its copy. */
  refreshAfterExit(mapping: Mapping): void {
    if (mapping.references > 0 && mapping.deviceCopy === null && mapping.origin !== 'part') return;
    if (this.has(mapping)) for (const each of this.sameEntry(mapping)) this.refresh(each);
  }

  /** Whether a record is still kept. */
  has(mapping: Mapping): boolean {
    return this.all.has(mapping);
  }

  /** The whole mappings that were made from here and share a byte with a span. */
  overlapping({ address, byteLength }: Span): Mapping[] {
    const found: Mapping[] = [];
    const end = address + BigInt(byteLength);
    for (let base = address, known; base < end; base = endOf(known)) {
      known = this.whole.firstOverlapping({ base, byteLength: Number(end - base) });
      if (known === undefined) break;
      if (this.refresh(known)) found.push(known);
    }
    return found;
  }

  /** Forgets a mapping that libomptarget no longer has. Returns whether it still has it. */
  refresh(mapping: Mapping): boolean {
    if (this.deviceAddressOf(mapping.base) === mapping.deviceAddress) return true;
    this.forget(mapping);
    return false;
  }

  /** The span with which an array was mapped, if its mapping lasts. It searches every record. */
  spanOfEntered(array: unknown): Span | undefined {
    return [...this.all].find(({ held }) => held[0]?.array === array)?.held[0];
  }

  private deviceAddressOf(address: bigint): bigint | null {
    return openmp().routines.omp_get_mapped_ptr(address, this.device);
  }

  private add(mapping: Mapping): Mapping {
    // Native code may end a mapping unseen. Looking for those each time the records have doubled costs little for each.
    if (this.all.size >= this.sweepAt) {
      for (const each of this.all) if (each.users.size === 0) this.refresh(each);
      this.sweepAt = 2 * this.all.size + 4;
    }
    this.all.add(mapping);
    if (mapping.origin === 'part') this.parts.set(keyOf(mapping), mapping);
    else this.whole.add(mapping);
    return mapping;
  }

  /** Keeps the memory of a mapping that was made here. The host's span comes first. */
  private own(mapping: Mapping, spans: readonly Span[]): void {
    hold((mapping.held = spans));
    // Shared memory outlives a Worker, and other threads may have references to its mapping.
    if (types.isSharedArrayBuffer(spans[0].array?.buffer)) return;
    // V8 frees the host's memory then, and an array that later got its address would seem to be mapped already.
    mapping.cancelUnmapping = atWorkerEnd(() => [[addon().unmap, mapping.base, BigInt(this.device)]]);
  }

  private forget(mapping: Mapping): void {
    if (!this.all.delete(mapping)) return;
    if (mapping.origin === 'part') this.parts.delete(keyOf(mapping));
    else this.whole.delete(mapping);
    this.sweepAt = Math.min(this.sweepAt, 2 * this.all.size + 4);
    mapping.cancelUnmapping?.();
    mapping.deviceCopy?.release();
    unhold(mapping.held);
  }

  private overlapError({ address, byteLength }: Span, name: string): OffloadError {
    const known = this.whole.firstOverlapping({ base: address, byteLength });
    const other = known
      ? `the ${known.byteLength} bytes at ${hex(known.base)}, which are`
      : 'memory that other code has';
    return refuse(
      'OFFLOAD_FAIL',
      `${name}, ${byteLength} bytes at ${hex(address)}, partly overlaps or contains ${other} mapped on device ` +
        `${this.device}; an array must lie wholly inside one mapping or outside all, so map the whole of it first`,
    );
  }
}

function awaitExclusiveUsers(users: ReadonlySet<MappingUser>): void {
  if (users.size > 0) for (const user of users) if (user.isExclusive) user.block();
}

function keyOf({ base, byteLength }: AddressRange): string {
  return `${base} ${byteLength}`;
}

const tables = once(() => Array.from({ length: openmp().host }, (_, device) => new MappingTable(device)));

/** The table of a checked device. The host has none, since everything is present there. */
export function mappingTable(device: number): MappingTable | undefined {
  return tables()[device];
}

/** The ranges that were mapped from here on a checked device, and that share a byte with a span. */
export function mappedRangesIn(span: Span, device: number): { address: bigint; byteLength: number }[] {
  return (mappingTable(device)?.overlapping(span) ?? []).map(({ base, byteLength }) => ({ address: base, byteLength }));
}
