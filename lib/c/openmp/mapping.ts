// OpenMP's questions about host memory on a device, and the associations that answer them.
import { oncePerThread } from '../../../bindings/openmp-shared';
import { fail, hex, refuse } from '../../core/errors';
import { checkSize, isNull, type SizeT } from '../../core/numbers';
import { type Memory, OPENMP_CODES, sliceSpan, type Span, spanAt } from '../../memory/spans';
import { checkDeviceNumber, checkDeviceOf, openmp, requireRoutine } from '../../libomptarget/devices';

interface Association {
  readonly device: number;
  readonly start: bigint;
  readonly end: bigint;
  readonly devicePointer: bigint;
  /** Kept alive, or another array could come to lie at an address that libomptarget still maps. */
  readonly array: ArrayBufferView | null;
}

// libomptarget's table outlives a jest suite, so this one does too.
const associations = oncePerThread('associations', () => new Map<string, Association>());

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

/** The device pointer that is associated with a host address, or null. */
export function omp_get_mapped_ptr(ptr: Memory | null, deviceNum: number): bigint | null {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const address = addressIn(ptr, 'ptr');
  // The library gives the same answer, but prints an error.
  return address === 0n ? null : openmp().routines.omp_get_mapped_ptr(address, device);
}

function checkIsDevice(deviceNum: unknown): number {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  if (device !== openmp().host) return device;
  throw refuse('OFFLOAD_FAIL', `deviceNum names the host (device ${device}), where nothing can be associated`);
}

function hostRange(hostPtr: unknown, byteLength: number): Span {
  const span = spanAt(hostPtr, 'hostPtr', OPENMP_CODES);
  if (span.allocation?.kind === 'device') throw refuse('OFFLOAD_FAIL', 'hostPtr points to device memory');
  if (byteLength === 0) throw refuse('OFFLOAD_FAIL', 'size is 0; an association needs a byte or more');
  return sliceSpan(span, 0, byteLength, 'hostPtr', OPENMP_CODES);
}

/** Makes device memory the storage of `size` bytes of host memory. A typed array stays alive until disassociated. */
export function omp_target_associate_ptr(
  hostPtr: Memory | null,
  devicePtr: bigint | null,
  size: SizeT,
  deviceOffset: SizeT,
  deviceNum: number,
): number {
  const device = checkIsDevice(deviceNum);
  const byteLength = checkSize(size, 'size', 'OFFLOAD_FAIL');
  const offset = checkSize(deviceOffset, 'deviceOffset', 'OFFLOAD_FAIL');
  const { address: start, array } = hostRange(hostPtr, byteLength);
  const whole = spanAt(devicePtr, 'devicePtr', OPENMP_CODES);
  checkDeviceOf(whole, 'devicePtr', deviceNum, 'deviceNum');
  const devicePointer = sliceSpan(whole, offset, byteLength, 'devicePtr', OPENMP_CODES).address;
  const end = start + BigInt(byteLength);

  for (const other of associations().values()) {
    if (other.device !== device || other.end <= start || end <= other.start) continue;
    if (other.start === start && other.end === end && other.devicePointer === devicePointer) return 0;
    throw refuse(
      'OFFLOAD_FAIL',
      `the ${other.end - other.start} bytes at ${hex(other.start)} are already associated with ` +
        `${hex(other.devicePointer)} on device ${device}; call omp_target_disassociate_ptr first`,
    );
  }
  if (openmp().routines.omp_target_associate_ptr(start, whole.address, byteLength, offset, device) !== 0) {
    throw fail(
      'OFFLOAD_FAIL',
      `omp_target_associate_ptr failed: other code has mapped ${hex(start)} on device ${device}`,
    );
  }
  associations().set(`${device} ${start}`, { device, start, end, devicePointer, array });
  return 0;
}

/** Undoes `omp_target_associate_ptr`. */
export function omp_target_disassociate_ptr(ptr: Memory | null, deviceNum: number): number {
  const device = checkIsDevice(deviceNum);
  const address = addressIn(ptr, 'ptr');
  const key = `${device} ${address}`;
  if (!associations().has(key)) {
    throw refuse('OFFLOAD_FAIL', `no association on device ${device} starts at ptr, ${hex(address)}`);
  }
  if (openmp().routines.omp_target_disassociate_ptr(address, device) !== 0) {
    throw fail('OFFLOAD_FAIL', `omp_target_disassociate_ptr failed for ${hex(address)} on device ${device}`);
  }
  associations().delete(key);
  return 0;
}
