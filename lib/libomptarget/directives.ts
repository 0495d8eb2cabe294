// OpenMP's `target enter data`, `target update` and `target exit data`. Each is checked against the mapping table at the
// moment when it runs. That moment is always in JavaScript, and only the copying is left to a helper thread.
import { MAP_TYPE, MapArguments } from '../../bindings/openmp-maps';
import { hex, type OffloadError, refuse } from '../core/errors';
import type { Span } from '../memory/spans';
import { checkDeviceWorks, openmp } from './devices';
import type { Dependence } from './graph';
import type { Mapping, MappingTable, MappingUser } from './mappings';
import type { Outcome } from './outcome';
import { startWork, taskGraph } from './tasks';
import { traced } from './trace';
import { LinearCopy } from './transfers';
import { checkAttached, isDetached, type Ordering, type Work } from './work';

/** One array of a directive. It is not empty. */
export interface MapItem {
  readonly span: Span;
  /** The list that it is in. */
  readonly type: 'to' | 'from' | 'alloc' | 'release' | 'delete';
  /** For messages, such as `to[2]`. */
  readonly name: string;
}

/** OpenMP's modifiers of a map clause. */
export interface Modifiers {
  readonly always?: boolean;
  readonly present?: boolean;
}

/** A directive whose arguments have been checked. It is run once. */
export abstract class Directive {
  /** For the timeline. `bytes` grows as it copies. */
  readonly details: { bytes: number; device: number };
  /** The mappings that its work uses. */
  protected readonly mappings: Mapping[] = [];

  constructor(
    readonly name: string,
    protected readonly table: MappingTable,
    protected readonly items: readonly MapItem[],
    protected readonly modifiers: Modifiers,
  ) {
    this.details = { bytes: 0, device: table.device };
  }

  /**
   * Checks it against the table as that is now, and returns the work that remains. A refusal changes nothing.
   * `sequence` is its place among the graph's operations, and `isDeferred` says that helper threads will do the work.
   */
  protected abstract begin(sequence: number, isDeferred: boolean): Work[];

  /** Called when that work is over. */
  protected finish(): void {}

  /** Runs it now, and waits for nothing that is pending. */
  run(): void {
    traced(this, () => {
      for (const work of this.begin(taskGraph().hostTasks.current?.sequence ?? Infinity, false)) work.run();
      this.finish();
    });
  }

  /** Puts it into the task graph, and returns its sequence number. */
  defer(dependences: readonly Dependence[], outcome: Outcome<void>): number {
    const work = {
      name: `${this.name} nowait`,
      details: this.details,
      spans: this.items.map(({ span }) => span),
      kind: 'internal',
      start: (sequence: number) => this.runDeferred(sequence),
    } as const;
    return taskGraph().hostTasks.submit(work, dependences, outcome);
  }

  protected async runDeferred(sequence: number): Promise<void> {
    const started = this.begin(sequence, true).map((work) => startWork(work, false));
    const user: MappingUser = {
      isExclusive: !(this instanceof Update),
      block: () => started.forEach(({ batch }) => batch.block()),
    };
    for (const mapping of this.mappings) mapping.users.add(user);
    const results = await Promise.allSettled(started.map(({ done }) => done));
    for (const mapping of this.mappings) mapping.users.delete(user);
    this.finish();
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  protected checkAttached(): void {
    for (const { span, name } of this.items) checkAttached(span, name, this.name);
  }

  /** The copy of an item to or from the device. libomptarget's own would abort if the driver failed. */
  protected copy({ span, type }: MapItem, mapping: Mapping): Work {
    const { device } = this.table;
    const { host } = openmp();
    const { byteLength } = span;
    const remote = { address: mapping.translate(span.address), byteLength, allocation: null, array: null };
    this.details.bytes += byteLength;
    this.mappings.push(mapping);
    return type === 'to' ? new LinearCopy(remote, device, span, host) : new LinearCopy(span, host, remote, device);
  }

  /** The mapping of an item, or null if it is absent and may be. */
  protected find({ span, name }: MapItem): Mapping | null {
    const mapping = this.table.find(span, name);
    if (mapping !== null || !this.modifiers.present) return mapping;
    throw refuse(
      'OFFLOAD_FAIL',
      `${name} is not mapped on device ${this.table.device}, and { present: true } requires that; map it with enterData`,
    );
  }
}

/** Takes a reference for each item. An item that was absent is allocated, and copied if it is in `to`. */
export class EnterData extends Directive {
  constructor(table: MappingTable, items: readonly MapItem[], modifiers: Modifiers) {
    super('target enter data', table, items, modifiers);
  }

  override defer(dependences: readonly Dependence[], outcome: Outcome<void>): number {
    const sequence = super.defer(dependences, outcome);
    if (!this.modifiers.present) for (const { span } of this.items) this.table.pendingEnters.add(span, sequence);
    return sequence;
  }

  protected override runDeferred(sequence: number): Promise<void> {
    for (const { span } of this.items) this.table.pendingEnters.delete(span);
    return super.runDeferred(sequence);
  }

  protected begin(sequence: number): Work[] {
    const { table, items } = this;
    this.checkAttached();
    const entered: { mapping: Mapping; span: Span }[] = [];
    const copies: Work[] = [];
    let created: Set<Mapping> | undefined;
    try {
      for (const item of items) {
        const found = this.find(item);
        if (found !== null) table.reference(found, item.span);
        const mapping = found ?? this.create(item, sequence);
        if (mapping === null) continue;
        entered.push({ mapping, span: item.span });
        // A mapping that an earlier item has just made is new for this one too.
        const isNew = found === null || created?.has(found);
        if (found === null && items.length > 1) (created ??= new Set()).add(mapping);
        if (item.type === 'to' && (isNew || this.modifiers.always)) copies.push(this.copy(item, mapping));
      }
    } catch (error) {
      for (const { mapping, span } of entered) table.undoReference(mapping, span);
      throw error;
    }
    return copies;
  }

  private create({ span, name }: MapItem, sequence: number): Mapping | null {
    const earlier = this.table.pendingEnters.brokenBy(span, sequence);
    if (earlier !== undefined) throw pendingOverlapError(span, name, earlier);
    return this.table.create(span, name);
  }
}

function pendingOverlapError(span: Span, name: string, pending: Span): OffloadError {
  return refuse(
    'OFFLOAD_FAIL',
    `${name}, ${span.byteLength} bytes at ${hex(span.address)}, overlaps only a part of the ${pending.byteLength} bytes ` +
      `at ${hex(pending.address)} that an earlier enterDataAsync is still to map; await that, or depend on it`,
  );
}

/** Copies the items that are present, and changes no reference count. */
export class Update extends Directive {
  constructor(table: MappingTable, items: readonly MapItem[], modifiers: Modifiers) {
    super('target update', table, items, modifiers);
  }

  protected begin(): Work[] {
    this.checkAttached();
    return this.items.flatMap((item) => {
      const mapping = this.find(item);
      return mapping === null ? [] : [this.copy(item, mapping)];
    });
  }
}

/** libomptarget's routine for an exit. Only it knows whether native code holds a reference too, so it does the copying. */
class ExitCall implements Work {
  readonly name = 'target exit data';
  readonly details = {};
  readonly isSmall = false;
  /** The directive holds the items' memory. */
  readonly spans = [];
  readonly to: number;

  constructor(
    readonly from: number,
    private readonly items: MapArguments,
  ) {
    this.to = from;
  }

  run(): void {
    this.items.exit(this.from);
  }

  submit(ordering: Ordering): void {
    ordering.submitCalls([this.items.exitCall(this.from)]);
  }

  checkAttached(): void {}
}

/** Gives back a reference for each item, or all for one in `delete`. An item in `from` is copied if its mapping ends. */
export class ExitData extends Directive {
  /** The items that are present. `mappings` has the mapping of each. */
  private readonly present: MapItem[] = [];

  constructor(table: MappingTable, items: readonly MapItem[], modifiers: Modifiers) {
    super('target exit data', table, items, modifiers);
  }

  protected begin(_: number, isDeferred: boolean): Work[] {
    const { table, mappings, present } = this;
    /** How many references each mapping loses. */
    const losses = new Map<Mapping, number>();
    for (const item of this.items) {
      const mapping = this.find(item);
      if (mapping === null) continue;
      present.push(item);
      mappings.push(mapping);
      losses.set(mapping, item.type === 'delete' ? Infinity : 1 + (losses.get(mapping) ?? 0));
    }
    if (present.length === 0) return [];

    const items = isDeferred || present.length > 1 ? new MapArguments(present.length) : table.singleArgument;
    let needsDriver = false;
    for (let index = 0; index < present.length; index++) {
      const item = present[index];
      const loss = losses.get(mappings[index]) as number;
      const mayEnd = mappings[index].mayEndAfter(loss);
      if (mayEnd) table.prepareToEnd(mappings[index], item.name);
      // libomptarget copies only the item that takes the last reference, and would lose the others of that mapping.
      const always = this.modifiers.always === true || (mayEnd && loss > 1);
      items.set(index, item.span, exitMapType(item, always));
      needsDriver ||= mayEnd || always;
    }
    if (needsDriver) checkDeviceWorks(this.name, table.device);
    losses.forEach((loss, mapping) => {
      // Nothing new may use the device's copy while a helper thread may be freeing it.
      if (isDeferred && mapping.mayEndAfter(loss)) table.withdrawDeviceCopies(mapping);
      mapping.references = Math.max(0, mapping.references - loss);
    });
    return [new ExitCall(table.device, items)];
  }

  protected override finish(): void {
    const { table, present, mappings } = this;
    for (const mapping of mappings) table.refreshAfterExit(mapping);
    for (let index = 0; index < present.length; index++) {
      const { type, span, name } = present[index];
      if (type !== 'from') continue;
      checkAttached(span, name, this.name);
      if (this.modifiers.always || !table.has(mappings[index])) this.details.bytes += span.byteLength;
    }
  }
}

function exitMapType({ type, span }: MapItem, always: boolean): number {
  if (type === 'delete') return MAP_TYPE.delete;
  // A transferred buffer's memory is no longer the caller's, so it is unmapped without a copy.
  if (type !== 'from' || isDetached(span)) return 0;
  return MAP_TYPE.from | (always ? MAP_TYPE.always : 0);
}
