// OpenMP's `target exit data`.
import { MAP_TYPE, MapArguments } from '../../bindings/openmp-maps';
import { loosely } from '../memory/uses';
import { Access } from '../schedule/history';
import type { Use } from '../schedule/operation';
import { checkDeviceWorks } from './devices';
import { Directive, type MapItem, type Modifiers } from './directives';
import { finished, type Job } from './jobs';
import type { Mapping, MappingTable } from './mappings';
import { checkAttached, isDetached, type Ordering, type Work } from './work';

type PolledJob = Extract<Job<void>, { kind: 'polled' }>;

/** What `delete` takes. Unlike Infinity, it can be subtracted again. */
const ALL_REFERENCES = 2 ** 32;

/** libomptarget's routine for an exit. Only it knows whether native code holds a reference too, so it does the copying. */
class ExitCall implements Work {
  readonly name = 'target exit data';
  readonly details = {};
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

  submit({ thread, dependences }: Ordering): void {
    thread.submitExit(this.from, this.items, dependences);
  }

  checkAttached(): void {}
}

/** Gives back a reference for each item, or all for one in `delete`. An item in `from` is copied if its mapping ends. */
export class ExitData extends Directive {
  /** The items that are present. `mappings` has the mapping of each. */
  private readonly present: MapItem[] = [];
  private ending: Set<Mapping> | undefined;

  constructor(table: MappingTable, items: readonly MapItem[], modifiers: Modifiers) {
    super('target exit data', table, items, modifiers);
  }

  override job(): Job<void> {
    const { table } = this;
    const job = super.job() as PolledJob;
    const ending = this.items.map(({ span }) => {
      const { base: address = span.address, byteLength = span.byteLength } = table.recordOf(span) ?? {};
      return table.useOfCopy(loosely({ ...span, address, byteLength }), true);
    });
    return this.promising({ ...job, uses: [...job.uses, ...ending] });
  }

  /** The job that ends a `targetData`. It waits for all work on what it frees, that of OpenMP too. */
  closingJob(): Job<void> {
    const { table, items } = this;
    this.ending = this.mappingsThatMayEnd({ afterPendingExits: true });
    const copied = items.filter((item) => this.wouldCopy(item));
    return this.promising({
      kind: 'polled',
      name: this.name,
      spans: items.map(({ span }) => span),
      uses: [
        ...items.map(({ span }) => table.changing(span, Access.Write)),
        ...copied.flatMap(({ type, span }) => this.usesOfCopy(type, span)),
        ...this.endingUses(),
      ],
      start: (sequence) => finished(this.runNow(sequence)),
    });
  }

  /** Counts the references that a job will give back as promised, until its turn. After a failure it copies nothing. */
  private promising(job: PolledJob): PolledJob {
    const losses = this.losses(({ span }) => this.table.recordOf(span));
    const count = (sign: number): void => losses.forEach((loss, mapping) => (mapping.promised += sign * loss));
    count(1);
    return {
      ...job,
      start: (sequence) => (count(-1), job.start(sequence)),
      abandon: () => (count(-1), this.withoutCopies().runNow(Infinity)),
    };
  }

  /** The same exit, which leaves the host's arrays as they are. */
  withoutCopies(): ExitData {
    const items = this.items.map((item): MapItem => (item.type === 'from' ? { ...item, type: 'release' } : item));
    return new ExitData(this.table, items, {});
  }

  protected wouldCopy({ span }: MapItem): boolean {
    const mapping = this.table.lookUp(span);
    return typeof mapping !== 'string' && (this.modifiers.always === true || this.endingMappings().has(mapping));
  }

  protected override endingUses(): Use[] {
    return [...this.endingMappings()].map((mapping) => this.table.ending(mapping));
  }

  private endingMappings(): Set<Mapping> {
    return (this.ending ??= this.mappingsThatMayEnd({ afterPendingExits: false }));
  }

  private mappingsThatMayEnd({ afterPendingExits }: { afterPendingExits: boolean }): Set<Mapping> {
    const losses = this.losses(({ span }) => {
      const found = this.table.lookUp(span);
      return typeof found === 'string' ? null : found;
    });
    const ending = [...losses].filter(([mapping, loss]) =>
      mapping.mayEndAfter(loss + (afterPendingExits ? mapping.promised : 0)),
    );
    return new Set(ending.map(([mapping]) => mapping));
  }

  /** How many references each mapping loses. */
  private losses(find: (item: MapItem) => Mapping | null): Map<Mapping, number> {
    const losses = new Map<Mapping, number>();
    for (const item of this.items) {
      const mapping = find(item);
      if (mapping !== null)
        losses.set(mapping, item.type === 'delete' ? ALL_REFERENCES : 1 + (losses.get(mapping) ?? 0));
    }
    return losses;
  }

  protected begin(_: number, isDeferred: boolean): Work[] {
    const { table, mappings, present } = this;
    const losses = this.losses((item) => {
      const mapping = this.find(item);
      if (mapping === null) return null;
      present.push(item);
      mappings.push(mapping);
      return mapping;
    });
    if (present.length === 0) return [];

    const items = new MapArguments(present.length);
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
