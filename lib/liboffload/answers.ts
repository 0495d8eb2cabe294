// What all the olGet*Info functions share: which queries exist, and how their answers are encoded.
import { ANSWER_TYPES } from '../../bindings/abi';
import * as constants from '../../bindings/constants';
import { refuse } from '../core/errors';
import { checkEnumerator } from '../core/numbers';
import type { Library } from './library';

/** An `ol_dimensions_t`. */
export interface Dimensions {
  x: number;
  y: number;
  z: number;
}

/** The decoded answer to a query: handles and pointers are bigints, and sizes and enumerators are numbers. */
export type Answer = string | number | bigint | boolean | Dimensions;

const SUBJECTS = ['Platform', 'Device', 'Queue', 'Event', 'Mem', 'Symbol'] as const;

/** What a query can be about. */
export type Subject = (typeof SUBJECTS)[number];

type Answers = Pick<typeof ANSWER_TYPES, keyof typeof ANSWER_TYPES & keyof typeof constants>;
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

function listQueries(subject: Subject): Query[] {
  const names = Object.keys(ANSWER_TYPES).filter((name): name is keyof Answers => name in constants);
  const own = names.filter((name) => name.startsWith(`OL_${subject.toUpperCase()}_INFO_`));
  return own.map((name) => ({ subject, property: constants[name], name })).sort((a, b) => a.property - b.property);
}

/** All queries about each subject. */
export const QUERIES = Object.fromEntries(SUBJECTS.map((subject) => [subject, listQueries(subject)])) as Record<
  Subject,
  Query[]
>;

/** The query with this number, or a refusal if there is none or the installed release lacks it. */
export function checkQuery(library: Library, subject: Subject, property: unknown): Query {
  const all = QUERIES[subject];
  const last = constants[`OL_${subject.toUpperCase() as Uppercase<Subject>}_INFO_LAST`];
  const query =
    all.find((each) => each.property === property) ??
    all[checkEnumerator(property, 'PropName', `ol_${subject.toLowerCase()}_info_t`, last)];
  library.require(query.name);
  return query;
}

const FIXED_SIZES = { bool: 1, uint32_t: 4, uint64_t: 8, size_t: 8, 'void *': 8, ol_dimensions_t: 12 };

/** The size in bytes that an answer has in C. */
export function answerSize(library: Library, handle: bigint, { subject, property, name }: Query): number {
  const type = ANSWER_TYPES[name];
  // Only a platform or a device may decline a query, and the other handles are not always safe to ask.
  if (type !== 'char[]' && subject !== 'Device' && subject !== 'Platform') return FIXED_SIZES[type];
  return Number(library.callForWord(`olGet${subject}InfoSize`, handle, property));
}

/** Asks the library. */
export function askFor(library: Library, handle: bigint, query: Query): Answer {
  const bytes = Buffer.alloc(Math.max(answerSize(library, handle, query), 8));
  library.call(`olGet${query.subject}Info`, handle, query.property, bytes.length, bytes);
  switch (ANSWER_TYPES[query.name]) {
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

/** Asks the library a query that is known to exist, and gives the answer its type. */
export function askAbout<Name extends Subject, Property extends number>(
  library: Library,
  subject: Name,
  handle: bigint,
  property: Property,
): AnswerTo<Name, Property> {
  return askFor(library, handle, checkQuery(library, subject, property)) as AnswerTo<Name, Property>;
}

/** Writes an answer as C would receive it. */
export function encodeAnswer(answer: Answer, byteLength: number): Uint8Array {
  const bytes = Buffer.alloc(Math.max(byteLength, 8));
  if (typeof answer === 'string') bytes.write(answer);
  else if (typeof answer !== 'object') bytes.writeBigUInt64LE(BigInt(answer));
  else bytes.set(new Uint8Array(Uint32Array.of(answer.x, answer.y, answer.z).buffer));
  return bytes.subarray(0, byteLength);
}

/** Refuses a `PropSize` that is too small for the answer. */
export function checkPropertySize(given: number, needed: number, query: Pick<Query, 'name'>): void {
  if (given < needed) throw refuse('OL_ERRC_INVALID_SIZE', `PropSize is ${given}, and ${query.name} needs ${needed}`);
}
