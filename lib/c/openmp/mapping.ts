// OpenMP's questions about host memory on a device, and the associations that answer them.
import { hex, refuse } from '../../core/errors';
import { checkSize, isNull, type SizeT } from '../../core/numbers';
import { checkDeviceNumber, checkDeviceOf, openmp, requireRoutine } from '../../libomptarget/devices';
import { type MappingTable, mappingTable } from '../../libomptarget/mappings';
import { type Memory, OPENMP_CODES, sliceSpan, type Span, spanAt } from '../../memory/spans';

/** These routines only compare the address, so any pointer will do. */
function addressIn(pointer: unknown, name: string): bigint {
  if (isNull(pointer)) return 0n;
  if (typeof pointer !== 'bigint') return spanAt(pointer, name, OPENMP_CODES).address;
  if (BigInt.asUintN(64, pointer) === pointer) return pointer;
  throw refuse('OFFLOAD_FAIL', `${name} is ${hex(pointer)}, which is no 64-bit address`);
}

/** 1 if the host address has storage on the device, else 0. */
export function omp_target_is_present(ptr: Memory | null, deviceNum: number): number {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  return openmp().routines.omp_target_is_present(addressIn(ptr, 'ptr'), device);
}

/** 1 if the device is sure to reach `size` bytes at `ptr`, else 0. Needs LLVM 22. */
export function omp_target_is_accessible(ptr: Memory | null, size: SizeT, deviceNum: number): number {
  const routine = requireRoutine('omp_target_is_accessible');
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const byteLength = checkSize(size, 'size', 'OFFLOAD_FAIL');
  if (ArrayBuffer.isView(ptr)) sliceSpan(spanAt(ptr, 'ptr', OPENMP_CODES), 0, byteLength, 'ptr', OPENMP_CODES);
  return routine(addressIn(ptr, 'ptr'), byteLength, device);
}

/**
 * The device's address of a host address that is mapped or associated, or null. The other C names accept it for as long
 * as the mapping lasts. If other native code made the mapping, give a typed array here, or `wrap` the result.
 */
export function omp_get_mapped_ptr(ptr: Memory | null, deviceNum: number): bigint | null {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const address = addressIn(ptr, 'ptr');
  // The library gives the same answer, but prints an error.
  if (address === 0n) return null;
  const byteLength = ArrayBuffer.isView(ptr) ? ptr.byteLength : 0;
  mappingTable(device)?.declareDeviceMemory(address, byteLength);
  return openmp().routines.omp_get_mapped_ptr(address, device);
}

function tableOf(deviceNum: unknown): MappingTable {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const table = mappingTable(device);
  if (table !== undefined) return table;
  throw refuse('OFFLOAD_FAIL', `deviceNum names the host (device ${device}), where nothing can be associated`);
}

function hostRange(hostPtr: unknown, byteLength: number): Span {
  const span = spanAt(hostPtr, 'hostPtr', OPENMP_CODES);
  if (span.allocation?.kind === 'device') throw refuse('OFFLOAD_FAIL', 'hostPtr points to device memory');
  if (byteLength === 0) throw refuse('OFFLOAD_FAIL', 'size is 0; an association needs a byte or more');
  return sliceSpan(span, 0, byteLength, 'hostPtr', OPENMP_CODES);
}

/** Makes device memory the storage of `size` bytes of host memory. Both stay alive until they are disassociated. */
export function omp_target_associate_ptr(
  hostPtr: Memory | null,
  devicePtr: bigint | null,
  size: SizeT,
  deviceOffset: SizeT,
  deviceNum: number,
): number {
  const table = tableOf(deviceNum);
  const byteLength = checkSize(size, 'size', 'OFFLOAD_FAIL');
  const offset = checkSize(deviceOffset, 'deviceOffset', 'OFFLOAD_FAIL');
  const host = hostRange(hostPtr, byteLength);
  const storage = spanAt(devicePtr, 'devicePtr', OPENMP_CODES);
  checkDeviceOf(storage, 'devicePtr', deviceNum, 'deviceNum');
  table.associate(host, sliceSpan(storage, offset, byteLength, 'devicePtr', OPENMP_CODES));
  return 0;
}

/** Undoes `omp_target_associate_ptr`. */
export function omp_target_disassociate_ptr(ptr: Memory | null, deviceNum: number): number {
  tableOf(deviceNum).disassociate(addressIn(ptr, 'ptr'));
  return 0;
}
