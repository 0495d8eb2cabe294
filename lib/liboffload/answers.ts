// What all the olGet*Info functions share: which queries exist, and how their answers are encoded.
import * as constants from '../../bindings/constants';
import { table } from '../../bindings/generated/llvm-23/table';
import { refuse } from '../core/errors';
import { checkEnumerator } from '../core/numbers';
import { call, callForWord, liboffload, requireRelease23 } from './library';

/** An `ol_dimensions_t`. */
export interface Dimensions {
  x: number;
  y: number;
  z: number;
}

/** The decoded answer to a query: handles and pointers are bigints, and sizes and enumerators are numbers. */
export type Answer = string | number | bigint | boolean | Dimensions;

export type Subject = 'Platform' | 'Device' | 'Queue' | 'Event' | 'Mem' | 'Symbol';

type Answers = typeof table.answers;
type Decoded<Type> = Type extends 'char[]'
  ? string
  : Type extends 'void *'
    ? bigint
    : Type extends 'bool'
      ? boolean
      : Type extends 'ol_dimensions_t'
        ? Dimensions
        : number;

/** The type of the answer to the query `Property` about a `Name`. */
export type AnswerTo<Name extends Subject, Property extends number> = number extends Property
  ? Answer
  : {
      [Query in keyof Answers]: Query extends `OL_${Uppercase<Name>}_INFO_${string}`
        ? (typeof constants)[Query] extends Property
          ? Decoded<Answers[Query]>
          : never
        : never;
    }[keyof Answers];

/** One query. */
export interface Query {
  readonly subject: Subject;
  readonly property: number;
  readonly name: keyof Answers;
}

const queries = new Map<Subject, Query[]>();

/** All queries about a subject, each at the index of its value. */
export function queriesOf(subject: Subject): Query[] {
  if (!queries.has(subject)) {
    const names = Object.keys(table.answers) as (keyof Answers)[];
    const own = names.filter((name) => name.startsWith(`OL_${subject.toUpperCase()}_INFO_`));
    queries.set(
      subject,
      own.map((name) => ({ subject, property: constants[name], name })),
    );
  }
  return queries.get(subject) as Query[];
}

export function checkQuery(subject: Subject, property: unknown): Query {
  const all = queriesOf(subject);
  const query = all[checkEnumerator(property, 'PropName', `ol_${subject.toLowerCase()}_info_t`, all.length)];
  if (!(query.name in liboffload().table.answers)) requireRelease23(query.name);
  return query;
}

const FIXED_SIZES = { bool: 1, uint32_t: 4, uint64_t: 8, size_t: 8, 'void *': 8, ol_dimensions_t: 12 };

export function answerSize(handle: bigint, { subject, property, name }: Query): number {
  const type = table.answers[name];
  // Only a platform or a device may decline a query, and the other handles are not always safe to ask.
  if (type !== 'char[]' && subject !== 'Device' && subject !== 'Platform') return FIXED_SIZES[type];
  return Number(callForWord(`olGet${subject}InfoSize`, handle, property));
}

/** Asks the library. */
export function askFor(handle: bigint, query: Query): Answer {
  const bytes = Buffer.alloc(Math.max(answerSize(handle, query), 8));
  call(`olGet${query.subject}Info`, handle, query.property, bytes.length, bytes);
  switch (table.answers[query.name]) {
    case 'char[]':
      return bytes.toString('utf8').split('\0')[0];
    case 'bool':
      return bytes[0] !== 0;
    case 'void *':
      return bytes.readBigUInt64LE();
    case 'ol_dimensions_t':
      return { x: bytes.readUInt32LE(0), y: bytes.readUInt32LE(4), z: bytes.readUInt32LE(8) };
    default:
      return Number(bytes.readBigUInt64LE());
  }
}

export function ask<Name extends Subject, Property extends number>(
  subject: Name,
  handle: bigint,
  property: Property,
): AnswerTo<Name, Property> {
  return askFor(handle, queriesOf(subject)[property]) as AnswerTo<Name, Property>;
}

/** Writes an answer as C would receive it. */
export function encodeAnswer(answer: Answer, byteLength: number): Uint8Array {
  const bytes = Buffer.alloc(Math.max(byteLength, 8));
  if (typeof answer === 'string') bytes.write(answer);
  else if (typeof answer !== 'object') bytes.writeBigUInt64LE(BigInt(answer));
  else bytes.set(new Uint8Array(Uint32Array.of(answer.x, answer.y, answer.z).buffer));
  return bytes.subarray(0, byteLength);
}

export function checkPropertySize(given: number, needed: number, query: Query): void {
  if (given < needed) throw refuse('OL_ERRC_INVALID_SIZE', `PropSize is ${given}, and ${query.name} needs ${needed}`);
}
