// The twelve olGet*Info and olGet*InfoSize functions.
import { libc } from '../../bindings/libc';
import {
  OL_EVENT_INFO_QUEUE,
  OL_MEM_INFO_BASE,
  OL_MEM_INFO_SIZE,
  OL_QUEUE_INFO_EMPTY,
  OL_SYMBOL_INFO_KIND,
  OL_SYMBOL_INFO_NAME,
} from '../../bindings/constants';
import { hex, refuse } from '../core/errors';
import { checkSize, type SizeT } from '../core/numbers';
import { findAllocation } from '../memory/allocations';
import {
  type Answer,
  answerSize,
  type AnswerTo,
  askFor,
  checkPropertySize,
  checkQuery,
  encodeAnswer,
  type Query,
  type Subject,
} from '../liboffload/answers';
import { type Handle, recordOf } from './handles';
import { startedLibrary } from '../liboffload/lifecycle';
import { isFromLiboffload } from '../liboffload/memory';
import { type Memory, sliceSpan, spanAt, spanOfHost } from '../memory/spans';

/** A checked question. `answer` stands in where the library does not know all, or is not safe to ask. */
interface Question {
  readonly handle: bigint;
  readonly query: Query;
  readonly answer?: () => Answer;
}

function aboutMemory(pointer: unknown, property: unknown): Question {
  startedLibrary();
  const isUnknownAddress = typeof pointer === 'bigint' && pointer !== 0n && findAllocation(pointer) === null;
  const span = isUnknownAddress ? null : spanAt(pointer, 'Ptr');
  if (!span?.allocation || span.byteLength === 0 || !isFromLiboffload(span.allocation)) {
    const address = span?.address ?? (pointer as bigint);
    throw refuse('OL_ERRC_NOT_FOUND', `Ptr is ${hex(address)}, which lies in no live allocation of olMemAlloc`);
  }
  const { base, byteLength } = span.allocation;
  const question = { handle: base, query: checkQuery(startedLibrary(), 'Mem', property) };
  // A small allocation may be part of a larger one, which is all that the library knows.
  if (property === OL_MEM_INFO_BASE) return { ...question, answer: () => base };
  return property === OL_MEM_INFO_SIZE ? { ...question, answer: () => byteLength } : question;
}

const QUESTIONS: Record<Subject, (subject: unknown, property: unknown) => Question> = {
  Platform: (platform, property) => ({
    handle: recordOf('platform', platform, 'Platform').handle,
    query: checkQuery(startedLibrary(), 'Platform', property),
  }),
  Device: (device, property) => ({
    handle: recordOf('device', device, 'Device').handle,
    query: checkQuery(startedLibrary(), 'Device', property),
  }),
  Mem: aboutMemory,
  Queue(queue, property) {
    const { handle, work } = recordOf('queue', queue, 'Queue');
    const query = checkQuery(startedLibrary(), 'Queue', property);
    return query.property === OL_QUEUE_INFO_EMPTY ? { handle, query, answer: () => work.query() } : { handle, query };
  },
  Event(event, property) {
    const { handle, queue, operation } = recordOf('event', event, 'Event');
    const query = checkQuery(startedLibrary(), 'Event', property);
    // The library crashes on an event whose queue has been destroyed.
    const answer = (): Answer => (query.property === OL_EVENT_INFO_QUEUE ? queue.handle : queue.work.query(operation));
    return { handle, query, answer };
  },
  Symbol(symbol, property) {
    const { handle, isKernel, name } = recordOf('symbol', symbol, 'Symbol');
    const query = checkQuery(startedLibrary(), 'Symbol', property);
    if (isKernel && query.property !== OL_SYMBOL_INFO_KIND && query.property !== OL_SYMBOL_INFO_NAME) {
      throw refuse('OL_ERRC_SYMBOL_KIND', `${query.name} is for global variables, and ${name} is a kernel`);
    }
    return { handle, query };
  },
};

/** C's last two parameters may be left out. If given, they are checked, and `PropValue` also gets the raw answer. */
export type InfoFunction<Name extends Subject, First = Handle> = <Property extends number>(
  subject: First,
  PropName: Property,
  PropSize?: SizeT,
  PropValue?: ArrayBufferView | null,
) => AnswerTo<Name, Property>;

/** Gives the size in bytes that the answer has in C. */
export type InfoSizeFunction<First = Handle> = (subject: First, PropName: number) => number;

function infoFunction<Name extends Subject>(name: Name): InfoFunction<Name, unknown> {
  return (subject, property, propertySize, propertyValue) => {
    const {
      handle,
      query,
      answer = () => askFor(startedLibrary(), handle, query),
    } = QUESTIONS[name](subject, property);
    if (propertySize === undefined) return answer() as never;
    const [given, needed] = [checkSize(propertySize, 'PropSize'), answerSize(startedLibrary(), handle, query)];
    checkPropertySize(given, needed, query);
    if (propertyValue === undefined) return answer() as never;
    const into = sliceSpan(spanOfHost(propertyValue, 'PropValue'), 0, given, 'PropValue');
    const value = answer();
    libc().memmove(into.address, encodeAnswer(value, needed), needed);
    return value as never;
  };
}

function sizeFunction(name: Subject): InfoSizeFunction<unknown> {
  return (subject, property) => {
    const { handle, query } = QUESTIONS[name](subject, property);
    return answerSize(startedLibrary(), handle, query);
  };
}

/** A property of a platform. */
export const olGetPlatformInfo: InfoFunction<'Platform'> = infoFunction('Platform');
/** The size of a platform's property. */
export const olGetPlatformInfoSize: InfoSizeFunction = sizeFunction('Platform');
/** A property of a device. */
export const olGetDeviceInfo: InfoFunction<'Device'> = infoFunction('Device');
/** The size of a device's property. */
export const olGetDeviceInfoSize: InfoSizeFunction = sizeFunction('Device');
/** A property of the allocation that a pointer lies in. */
export const olGetMemInfo: InfoFunction<'Mem', Memory | null> = infoFunction('Mem');
/** The size of an allocation's property. */
export const olGetMemInfoSize: InfoSizeFunction<Memory | null> = sizeFunction('Mem');
/** A property of a queue. */
export const olGetQueueInfo: InfoFunction<'Queue'> = infoFunction('Queue');
/** The size of a queue's property. */
export const olGetQueueInfoSize: InfoSizeFunction = sizeFunction('Queue');
/** A property of an event. */
export const olGetEventInfo: InfoFunction<'Event'> = infoFunction('Event');
/** The size of an event's property. */
export const olGetEventInfoSize: InfoSizeFunction = sizeFunction('Event');
/** A property of a kernel or a global variable. */
export const olGetSymbolInfo: InfoFunction<'Symbol'> = infoFunction('Symbol');
/** The size of a symbol's property. */
export const olGetSymbolInfoSize: InfoSizeFunction = sizeFunction('Symbol');
