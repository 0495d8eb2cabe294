// Which bytes offload() moves, when the arrays of one call may be the same or overlap.
import type { Direction } from './parameters';

/** Bytes from `start` up to `end`. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** One typed array behind one pointer, by its addresses. */
export interface Use extends Range {
  readonly direction: Direction;
  readonly alignment: number;
}

/** Arrays that overlap, and so share one block of device memory. */
export interface Region<Member extends Use = Use> extends Range {
  readonly members: readonly Member[];
  /** The host address that corresponds to the block's first byte: at or a little before `start`, for alignment. */
  readonly origin: number;
  readonly uploads: readonly Range[];
  readonly downloads: readonly Range[];
  /** The ranges that are fetched without having been sent. They are set to zero before the launch. */
  readonly zeroed: readonly Range[];
}

/** Sorts ranges into groups that overlap. Ranges that only touch stay apart. */
function cluster<Member extends Range>(ranges: readonly Member[]): (Range & { members: Member[] })[] {
  const groups: { start: number; end: number; members: Member[] }[] = [];
  for (const range of ranges.toSorted((first, second) => first.start - second.start)) {
    const last = groups.at(-1);
    if (last === undefined || range.start >= last.end) {
      groups.push({ start: range.start, end: range.end, members: [range] });
    } else {
      last.end = Math.max(last.end, range.end);
      last.members.push(range);
    }
  }
  return groups;
}

/** The parts of a range that lie between these sorted ones. */
function gapsIn({ start, end }: Range, taken: readonly Range[]): Range[] {
  const starts = [start, ...taken.map((range) => range.end)];
  return starts
    .map((from, index) => ({ start: from, end: taken[index]?.start ?? end }))
    .filter((gap) => gap.start < gap.end);
}

/** Groups the arrays of one call into regions, and says what to send, zero and fetch of each. None may be empty. */
export function planRegions<Member extends Use>(uses: readonly Member[]): Region<Member>[] {
  return cluster(uses).map((region) => {
    const { start, end, members } = region;
    const strictest = members.reduce((most, member) => (member.alignment > most.alignment ? member : most));
    const padding = (strictest.alignment - ((strictest.start - start) % strictest.alignment)) % strictest.alignment;
    const uploads = cluster(members.filter((member) => member.direction !== 'output'));
    const downloads = cluster(members.filter((member) => member.direction !== 'input'));
    return { start, end, members, origin: start - padding, uploads, downloads, zeroed: gapsIn(region, uploads) };
  });
}
