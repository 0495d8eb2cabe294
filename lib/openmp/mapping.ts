// OpenMP's mapping table, on typed arrays: what `target data`, `target enter data`, `target update` and `target exit
// data` do in C.
import { hex, refuse, show } from '../core/errors';
import { type ScalarOf, scalarOf, type TypedArray } from '../core/scalars';
import { checkKeys, type DependOptions } from '../libomptarget/depobj';
import { type Directive, EnterData, type MapItem, type Modifiers, Update } from '../libomptarget/directives';
import { ExitData } from '../libomptarget/exit-data';
import { taskGraph } from '../libomptarget/graph';
import { emptyJob, type Job } from '../libomptarget/jobs';
import { hostSpanOf, readLists, readModifiers } from '../libomptarget/map-lists';
import { type MappingTable, mappingTable } from '../libomptarget/mappings';
import { allocate } from '../libomptarget/memory';
import { PromisedOutcome } from '../libomptarget/outcome';
import { promised, submitJob } from '../libomptarget/tasks';
import type { Device } from '../runtime/device';
import { clampingLike, DeviceArray } from '../runtime/device-array';
import { numberOrDefault } from './devices';

/** The arrays of `enterData`. */
export interface EnterLists {
  /** Mapped, and copied to the device if they were absent. */
  readonly to?: readonly TypedArray[];
  /** Mapped without a copy. */
  readonly alloc?: readonly TypedArray[];
}

/** The arrays of `update`. */
export interface UpdateLists {
  /** Copied to the device. */
  readonly to?: readonly TypedArray[];
  /** Copied from the device. */
  readonly from?: readonly TypedArray[];
}

/** The arrays of `exitData`. */
export interface ExitLists {
  /** Each loses a reference, and is copied from the device if that was the last. */
  readonly from?: readonly TypedArray[];
  /** Each loses a reference, without a copy. */
  readonly release?: readonly TypedArray[];
  /** Each loses all its references, without a copy. */
  readonly delete?: readonly TypedArray[];
}

/** The arrays of `targetData`. */
export interface DataLists extends EnterLists {
  /** Mapped without a copy, and copied from the device at the end. */
  readonly from?: readonly TypedArray[];
  /** Copied to the device at the start, and from it at the end. */
  readonly tofrom?: readonly TypedArray[];
}

/** The options of the mapping calls. Each call takes only some. */
export interface MapOptions {
  /** A device's number, or a `Device`. By default `defaultDevice()`. */
  readonly device?: number | Device;
  /** Copies the arrays whatever their reference counts are. */
  readonly always?: boolean;
  /** Refuses an array that is not mapped already. */
  readonly present?: boolean;
}

/** How one of the three directives is called. */
interface Form {
  readonly Directive: new (table: MappingTable, items: readonly MapItem[], modifiers: Modifiers) => Directive;
  readonly lists: readonly MapItem['type'][];
  readonly options: readonly string[];
}

const ENTER: Form = { Directive: EnterData, lists: ['to', 'alloc'], options: ['device', 'always', 'present'] };
const UPDATE: Form = { Directive: Update, lists: ['to', 'from'], options: ['device', 'present'] };
const EXIT: Form = { Directive: ExitData, lists: ['from', 'release', 'delete'], options: ['device', 'always'] };

/** Null on the host, where every array is present and nothing is to do. */
function directiveOf(form: Form, lists: unknown, options: MapOptions | undefined): Directive | null {
  const table = mappingTable(numberOrDefault(options?.device, 'device'));
  const [items, modifiers] = [readLists(lists, form.lists, table), readModifiers(options)];
  return table === undefined ? null : new form.Directive(table, items, modifiers);
}

function runNow(form: Form, lists: unknown, options: MapOptions | undefined): void {
  if (options !== undefined) checkKeys(options, form.options, 'option');
  directiveOf(form, lists, options)?.run();
}

function runLater(form: Form, lists: unknown, options: MapOptions | undefined): Promise<void> {
  const prepare = (): Job<void> => directiveOf(form, lists, options)?.job() ?? emptyJob('a directive for the host');
  return promised(options, prepare, [...form.options, 'depend']);
}

/**
 * Adds a reference to each array's mapping on a device, as `target enter data` does. An array that was absent gets
 * device memory, and stays alive until it is unmapped. It blocks, first for the pending work that it follows.
 *
 * @example
 * enterData({ to: [x], alloc: [y] });
 */
export function enterData(lists: EnterLists, options?: MapOptions): void {
  runNow(ENTER, lists, options);
}

/** Copies mapped arrays to or from their device, as `target update` does. It skips those that are absent, and blocks. */
export function update(lists: UpdateLists, options?: Omit<MapOptions, 'always'>): void {
  runNow(UPDATE, lists, options);
}

/**
 * Takes a reference from each array's mapping, as `target exit data` does. The last one frees the device's memory,
 * after the pending work that uses it. It skips the arrays that are absent, and blocks.
 */
export function exitData(lists: ExitLists, options?: Omit<MapOptions, 'present'>): void {
  runNow(EXIT, lists, options);
}

/** `enterData` after what `depend` waits for. It is checked against the mappings as they are then. */
export function enterDataAsync(lists: EnterLists, options?: MapOptions & DependOptions): Promise<void> {
  return runLater(ENTER, lists, options);
}

/** `update` after what `depend` waits for. It is checked against the mappings as they are then. */
export function updateAsync(lists: UpdateLists, options?: Omit<MapOptions, 'always'> & DependOptions): Promise<void> {
  return runLater(UPDATE, lists, options);
}

/** `exitData` after what `depend` waits for. It is checked against the mappings as they are then. */
export function exitDataAsync(lists: ExitLists, options?: Omit<MapOptions, 'present'> & DependOptions): Promise<void> {
  return runLater(EXIT, lists, options);
}

const AT_START = { to: 'to', tofrom: 'to', from: 'alloc', alloc: 'alloc' } as const;
const AT_END = { to: 'release', tofrom: 'from', from: 'from', alloc: 'release' } as const;

/**
 * Maps arrays while `fn` runs, as `target data` does, and gives its result. They are unmapped when `fn` has settled
 * and the work on them is over. If `fn` throws, or that work fails, nothing is copied back.
 *
 * @example
 * await targetData({ to: [x], tofrom: [y] }, () => queue.launch(saxpy, [n, 2, mapped(x), mapped(y)], { threads: n }).done());
 */
export async function targetData<Result>(
  lists: DataLists,
  fn: () => Result,
  options?: Pick<MapOptions, 'device'>,
): Promise<Awaited<Result>> {
  if (options !== undefined) checkKeys(options, ['device'], 'option');
  const table = mappingTable(numberOrDefault(options?.device, 'device'));
  const items = readLists(lists, ['to', 'from', 'tofrom', 'alloc'], table);
  if (typeof fn !== 'function') throw refuse('OFFLOAD_FAIL', `fn is ${show(fn)}; give a function`);
  if (table === undefined) return await fn();
  const typed = (types: typeof AT_START | typeof AT_END): MapItem[] =>
    items.map((item) => ({ ...item, type: types[item.type] }));
  new EnterData(table, typed(AT_START), {}).run();
  const [result] = await Promise.allSettled([(async () => fn())()]);
  const exit = new ExitData(table, typed(AT_END), {});
  const outcome = new PromisedOutcome<void>(taskGraph);
  const closing = submitJob((result.status === 'fulfilled' ? exit : exit.withoutCopies()).closingJob(), [], outcome);
  closing.advance(() => false);
  if (result.status === 'fulfilled') return await outcome.promise.then(() => result.value);
  // A task that the function has left behind may take long, or wait for the caller to see this failure.
  if (taskGraph.scheduler.canBlock(closing)) await outcome.promise.catch(() => {});
  throw result.reason;
}

/** Whether the whole of an array lies in one mapping on a device. On the host every array does. */
export function isPresent(array: TypedArray, device?: number | Device): boolean {
  const table = mappingTable(numberOrDefault(device, 'device'));
  const span = hostSpanOf(array, 'the array');
  return table === undefined || (span.byteLength > 0 && typeof table.lookUp(span) !== 'string');
}

/**
 * The device's copy of a mapped array, for launches and copies. It counts as disposed once the array is unmapped.
 *
 * @example
 * enterData({ to: [x] });
 * await queue.launch(twice, [mapped(x)], { threads: x.length }).done();
 * exitData({ from: [x] });
 */
export function mapped<Host extends TypedArray>(array: Host, device?: number | Device): DeviceArray<ScalarOf<Host>> {
  const number = numberOrDefault(device, 'device');
  const [table, span] = [mappingTable(number), hostSpanOf(array, 'the array')];
  const type = scalarOf(array) as ScalarOf<Host>;
  if (span.byteLength === 0) return new DeviceArray(type, 0, Object.assign(allocate(0, number), { internal: true }));
  if (table === undefined) throw refuse('OFFLOAD_FAIL', 'the host has no copy of an array; use the array itself');
  const mapping = table.find(span, 'the array');
  if (mapping === null) {
    throw refuse('OFFLOAD_FAIL', `the array is not mapped on device ${number}; map it with enterData or targetData`);
  }
  const address = mapping.translate(span.address);
  if (address % BigInt(array.BYTES_PER_ELEMENT) !== 0n) {
    throw refuse(
      'OFFLOAD_FAIL',
      `the array's copy, at ${hex(address)}, is not aligned for ${type}; map a range that starts at a multiple of ` +
        `${array.BYTES_PER_ELEMENT} bytes`,
    );
  }
  const allocation = table.deviceCopyOf(mapping);
  return clampingLike(array, new DeviceArray(type, array.length, allocation, address, allocation));
}
