// The functions that came with LLVM 24, under their C names: contexts, what takes one, and iteration over images.
import * as ol from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import type { FunctionName } from '../../bindings/liboffload';
import { refuse } from '../core/errors';
import { checkEnumerator, checkList, checkSize, isNull, type SizeT } from '../core/numbers';
import { askAbout, checkPropertySize } from '../liboffload/answers';
import { ContextRecord } from '../liboffload/contexts';
import { iterate } from '../liboffload/devices';
import { listDevices, startedLibrary } from '../liboffload/lifecycle';
import { releaseIntoQuarantine } from '../memory/quarantine';
import { type Memory, sliceSpan, spanAt, spanOfHost } from '../memory/spans';
import { type IterateCallback, visit } from './devices';
import { type Handle, recordOf } from './handles';
import { olMemAlloc, olMemAllocAligned } from './memory';
import { olIsValidBinary } from './programs';

function contextFor(name: FunctionName, handle: Handle): ContextRecord {
  startedLibrary().require(name);
  return recordOf('context', handle, 'Context');
}

/** Groups devices of one platform and driver in a context. Needs LLVM 24. */
export function olCreateContext(DevicesCount: SizeT, Devices: ArrayLike<Handle> | null): bigint {
  startedLibrary().require('olCreateContext');
  const count = checkSize(DevicesCount, 'DevicesCount');
  if (count === 0) throw refuse('OL_ERRC_INVALID_SIZE', 'DevicesCount is 0; it must be at least 1');
  const devices = checkList(Devices, 'Devices', count).map((each, index) =>
    recordOf('device', each, `Devices[${index}]`),
  );
  return new ContextRecord(devices).handle;
}

/** Destroys a context. Memory that was allocated through it stays valid until `olMemFree`. Needs LLVM 24. */
export function olDestroyContext(Context: Handle): void {
  releaseIntoQuarantine(contextFor('olDestroyContext', Context));
}

const CONTEXT_QUERIES = ['OL_CONTEXT_INFO_NUM_DEVICES', 'OL_CONTEXT_INFO_DEVICES', 'OL_CONTEXT_INFO_PLATFORM'] as const;

/** The size in bytes that a context's property has in C. Needs LLVM 24. */
export function olGetContextInfoSize(Context: Handle, PropName: number): number {
  const { handle } = contextFor('olGetContextInfoSize', Context);
  const property = checkEnumerator(PropName, 'PropName', 'ol_context_info_t', CONTEXT_QUERIES.length);
  return Number(startedLibrary().callForWord('olGetContextInfoSize', handle, property));
}

/** A property of a context. If C's last two parameters are given, `PropValue` gets the raw answer too. Needs LLVM 24. */
export function olGetContextInfo(
  Context: Handle,
  PropName: number,
  PropSize?: SizeT,
  PropValue?: ArrayBufferView | null,
): number | bigint | bigint[] {
  const { handle } = contextFor('olGetContextInfo', Context);
  const words = new BigUint64Array(olGetContextInfoSize(Context, PropName) / 8);
  const given = PropSize === undefined ? words.byteLength : checkSize(PropSize, 'PropSize');
  checkPropertySize(given, words.byteLength, { name: CONTEXT_QUERIES[PropName] });
  startedLibrary().call('olGetContextInfo', handle, PropName, words.byteLength, words);
  if (PropValue !== undefined) {
    libc().memmove(
      sliceSpan(spanOfHost(PropValue, 'PropValue'), 0, given, 'PropValue').address,
      words,
      words.byteLength,
    );
  }
  if (PropName === ol.OL_CONTEXT_INFO_DEVICES) return [...words];
  return PropName === ol.OL_CONTEXT_INFO_NUM_DEVICES ? Number(words[0]) : words[0];
}

/** Allocates pinned memory for a device of the context. Every queue can use it, and `olMemFree` frees it. Needs LLVM 24. */
export function olMemAllocHost(Context: Handle, Device: Handle, Size: SizeT): bigint {
  contextFor('olMemAllocHost', Context).checkMember(recordOf('device', Device, 'Device'));
  return olMemAlloc(Device, ol.OL_ALLOC_TYPE_HOST, Size);
}

/** The same at an address that is a multiple of `Alignment`, a power of two. Needs LLVM 24. */
export function olMemAllocAlignedHost(Context: Handle, Device: Handle, Size: SizeT, Alignment: SizeT): bigint {
  contextFor('olMemAllocAlignedHost', Context).checkMember(recordOf('device', Device, 'Device'));
  return olMemAllocAligned(Device, ol.OL_ALLOC_TYPE_HOST, Size, Alignment);
}

/** True if a device can use this range directly. `Ptr` may be any address, and `Context` may be null. Needs LLVM 24. */
export function olMemIsAccessible(Context: Handle, Device: Handle, Ptr: Memory | null, Size: SizeT): boolean {
  startedLibrary().require('olMemIsAccessible');
  const device = recordOf('device', Device, 'Device');
  if (!isNull(Context)) recordOf('context', Context, 'Context').checkMember(device);
  const address = typeof Ptr === 'bigint' && Ptr > 0n && Ptr < 2n ** 64n ? Ptr : spanAt(Ptr, 'Ptr').address;
  return device.library.callForWord('olMemIsAccessible', device.handle, address, checkSize(Size, 'Size')) !== 0n;
}

/** Calls `Callback` with each device that can run an image, until it returns `false`. Needs LLVM 24. */
export function olIterateCompatibleDevices<Data = undefined>(
  ProgData: Memory | null,
  ProgDataSize: SizeT,
  Callback: IterateCallback<Data>,
  UserData?: Data,
): void {
  startedLibrary().require('olIterateCompatibleDevices');
  // The library's own function would parse an image that nothing has checked, and says no to all PTX.
  const devices = listDevices().filter(({ handle }) => olIsValidBinary(handle, ProgData, ProgDataSize));
  visit(devices, Callback, UserData);
}

/** Calls `Callback` with each kernel, or each global variable, of a program until it returns `false`. Needs LLVM 24. */
export function olIterateSymbols<Data = undefined>(
  Program: Handle,
  Kind: number,
  Callback: IterateCallback<Data>,
  UserData?: Data,
): void {
  const library = startedLibrary();
  library.require('olIterateSymbols');
  const program = recordOf('program', Program, 'Program');
  const kind = checkEnumerator(Kind, 'Kind', 'ol_symbol_kind_t', ol.OL_SYMBOL_KIND_LAST);
  const isKernel = kind === ol.OL_SYMBOL_KIND_KERNEL;
  // The library lists the symbols of ELF files only, so it is asked only where the package cannot read the image.
  const names =
    (isKernel ? program.info.kernels : program.info.globals)?.map(({ symbol }) => symbol) ??
    iterate(library, 'olIterateSymbols', program.handle, kind).map((symbol) =>
      askAbout(library, 'Symbol', symbol, ol.OL_SYMBOL_INFO_NAME),
    );
  visit(
    names.map((name) => program.symbol(name, isKernel)),
    Callback,
    UserData,
  );
}
