// The record of whole signatures that our own images carry: one line of ASCII, after an ELF file or before PTX text.
//
//   // llvm-offload <version> <SHA-256> <JSON>
import { createHash } from 'node:crypto';
import { refuse } from '../core/errors';
import { isCount } from '../core/numbers';
import { isValueType, sizeOf } from '../core/parameters';
import type { GlobalSignature, KernelSignature, Parameter } from '../core/signature';
import { damaged } from './info';

export interface ImageRecord {
  readonly kernels: readonly KernelSignature[];
  readonly globals: readonly GlobalSignature[];
  readonly emulator?: string;
  /** Why some of the source's headers and host code were skipped. */
  readonly skipped?: readonly string[];
}

const VERSION = 1;
export const RECORD_MARK = '// llvm-offload ';

function checksum(covered: Uint8Array, json: string): string {
  return createHash('sha256').update(covered).update(json, 'latin1').digest('hex');
}

/** The line for this record. Its checksum covers the record and the bytes given. */
export function writeRecord(record: ImageRecord, covered: Uint8Array): Buffer {
  // PTX must be ASCII, even in comments.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const json = JSON.stringify(record).replace(/[^ -~]/g, escape);
  return Buffer.from(`${RECORD_MARK}${VERSION} ${checksum(covered, json)} ${json}\n`);
}

function isOptionalCount(value: unknown): boolean {
  return value === undefined || isCount(value);
}

function isOptionalTexts(value: unknown): boolean {
  return value === undefined || (Array.isArray(value) && value.every((each) => typeof each === 'string'));
}

function isNamed(value: { name: unknown; symbol: unknown } | null): boolean {
  return typeof value?.name === 'string' && typeof value.symbol === 'string';
}

function isKernel(kernel: KernelSignature): boolean {
  let end = 0;
  const follows = (parameter: Parameter | null): boolean => {
    if (typeof parameter?.name !== 'string' || !isValueType(parameter.type)) return false;
    if (!Number.isSafeInteger(parameter.offset) || parameter.offset < end) return false;
    end = parameter.offset + parameter.size;
    return parameter.size === sizeOf(parameter.type);
  };
  return (
    isNamed(kernel) &&
    Array.isArray(kernel.parameters) &&
    kernel.parameters.every(follows) &&
    isOptionalCount(kernel.staticSharedBytes) &&
    isOptionalCount(kernel.maxGroupSize) &&
    ['undefined', 'boolean'].includes(typeof kernel.readsPosition) &&
    ['undefined', 'string'].includes(typeof kernel.refusal) &&
    isOptionalTexts(kernel.requestedAs)
  );
}

function isGlobal(global: GlobalSignature): boolean {
  return isNamed(global) && (global.type === undefined || isValueType(global.type));
}

function parse(json: string): ImageRecord | null {
  let record: ImageRecord | null;
  try {
    record = JSON.parse(json) as ImageRecord | null;
  } catch {
    return null;
  }
  const isWhole =
    Array.isArray(record?.kernels) &&
    record.kernels.every(isKernel) &&
    Array.isArray(record.globals) &&
    record.globals.every(isGlobal) &&
    isOptionalTexts(record.skipped);
  return isWhole ? record : null;
}

/** The record at the start of `bytes`, or null if they hold something else. */
export function readRecord(bytes: Buffer, covered: Uint8Array, kind: string): ImageRecord | null {
  if (bytes.length === 0 || !RECORD_MARK.startsWith(bytes.toString('latin1', 0, RECORD_MARK.length))) return null;
  const line = bytes.toString('latin1', 0, bytes.indexOf('\n') + 1);
  const match = /^(\d+) (.*)$/.exec(line.slice(RECORD_MARK.length).trimEnd());
  if (!match) throw damaged(kind, 'its record of signatures is incomplete');
  if (Number(match[1]) !== VERSION) {
    throw refuse(
      'OL_ERRC_INVALID_BINARY',
      `the image is ${kind} with signatures of format ${match[1]}, and this release of llvm-offload reads format ` +
        `${VERSION}; compile it again, or update the package`,
    );
  }
  const [expected, json] = [match[2].slice(0, 64), match[2].slice(65)];
  if (match[2][64] !== ' ' || checksum(covered, json) !== expected) throw damaged(kind, 'its checksum is wrong');
  const record = parse(json);
  if (record === null) throw damaged(kind, 'its record of signatures is not valid');
  return record;
}
