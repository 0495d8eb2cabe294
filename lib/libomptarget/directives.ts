// What OpenMP's mapping directives share, with `target enter data` and `target update`. Each is checked against the table
// at the moment when it runs. That moment is always in JavaScript, and only the copying is left to a helper thread.
import { hex, type OffloadError, refuse } from '../core/errors';
import { ledger } from '../memory/allocations';
import type { Span } from '../memory/spans';
import { loosely, reading, writing } from '../memory/uses';
import { Access } from '../schedule/history';
import type { Use } from '../schedule/operation';
import { openmp } from './devices';
import { taskGraph } from './graph';
import type { Job, Running } from './jobs';
import type { Mapping, MappingTable, MappingUser } from './mappings';
import { startWork } from './operation';
import { traced } from './trace';
import { LinearCopy } from './transfers';
import { checkAttached, type Work } from './work';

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

  /** Whether it would copy an item, with the table as that is now. */
  protected abstract wouldCopy(item: MapItem): boolean;

  /** What it would free, with the table as that is now. */
  protected endingUses(): Use[] {
    return [];
  }

  /** Runs it after the pending work on its arrays and on their mappings, and blocks. */
  run(): void {
    const { table, items } = this;
    const { scheduler } = ledger;
    scheduler.finishUses(
      items.map(({ span }) => table.changing(span, Access.Write)),
      'OFFLOAD_FAIL',
    );
    scheduler.finishUses(this.endingUses(), 'OFFLOAD_FAIL');
    const copied = items.filter((item) => this.wouldCopy(item));
    scheduler.blockForUses(
      copied.flatMap((item) => this.usesOfCopy(item.type, item.span)),
      'OFFLOAD_FAIL',
    );
    this.runNow(scheduler.functions.current?.operation.sequence ?? Infinity);
  }

  /** Its job in the task graph. Nothing tells yet what it will copy, so it takes its place for all that it may. */
  job(): Job<void> {
    const { table, items } = this;
    void taskGraph.helpers;
    return {
      kind: 'polled',
      name: `${this.name} nowait`,
      details: this.details,
      spans: items.map(({ span }) => span),
      uses: items.flatMap(({ type, span }) => [
        table.changing(span, Access.LooseWrite),
        ...this.usesOfCopy(type, loosely(span)),
      ]),
      start: (sequence) => this.start(sequence),
    };
  }

  protected runNow(sequence: number): void {
    traced(this, () => {
      for (const work of this.begin(sequence, false)) work.run();
      this.finish();
    });
  }

  protected start(sequence: number): Running<void> {
    const started = this.begin(sequence, true).map((work) => startWork(taskGraph.helpers, work, [], null));
    const block = (): void => started.forEach((each) => each.block());
    const user: MappingUser = { isExclusive: !(this instanceof Update), block };
    for (const mapping of this.mappings) mapping.users.add(user);
    const finish = (): void => {
      for (const mapping of this.mappings) mapping.users.delete(user);
      const errors: unknown[] = [];
      for (const each of [...started, { finish: (): void => this.finish() }]) {
        try {
          each.finish();
        } catch (error) {
          errors.push(error);
        }
      }
      if (errors.length > 0) throw errors[0];
    };
    return { isOver: () => started.every((each) => each.isOver()), block, finish };
  }

  protected usesOfCopy(type: MapItem['type'], span: Span): Use[] {
    if (type === 'to') return [reading(span), this.table.useOfCopy(span, true)];
    return type === 'from' ? [writing(span), this.table.useOfCopy(span, false)] : [];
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

  override job(): Job<void> {
    const job = super.job();
    const sequence = ledger.scheduler.nextSequence();
    if (!this.modifiers.present) for (const { span } of this.items) this.table.pendingEnters.add(span, sequence);
    return job;
  }

  protected override start(sequence: number): Running<void> {
    for (const { span } of this.items) this.table.pendingEnters.delete(span);
    return super.start(sequence);
  }

  protected wouldCopy({ span }: MapItem): boolean {
    return this.modifiers.always === true || this.table.lookUp(span) === 'absent';
  }

  protected begin(sequence: number): Work[] {
    const { table, items } = this;
    this.checkAttached();
    const entered: { mapping: Mapping; span: Span }[] = [];
    const copies: Work[] = [];
    const created = new Set<Mapping>();
    try {
      for (const item of items) {
        const found = this.find(item);
        if (found !== null) table.reference(found, item.span);
        const mapping = found ?? this.create(item, sequence);
        if (mapping === null) continue;
        entered.push({ mapping, span: item.span });
        // A mapping that an earlier item has just made is new for this one too.
        if (found === null) created.add(mapping);
        if (item.type === 'to' && (created.has(mapping) || this.modifiers.always))
          copies.push(this.copy(item, mapping));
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

  protected wouldCopy({ span }: MapItem): boolean {
    return typeof this.table.lookUp(span) !== 'string';
  }

  protected begin(): Work[] {
    this.checkAttached();
    return this.items.flatMap((item) => {
      const mapping = this.find(item);
      return mapping === null ? [] : [this.copy(item, mapping)];
    });
  }
}
