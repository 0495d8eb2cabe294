// liboffload's functions for programs and their symbols, under their C names.
import * as ol from '../../bindings/constants';
import { checkEnumerator, checkSize, type SizeT } from '../core/numbers';
import { canRunImage, ProgramRecord } from '../liboffload/programs';
import { releaseIntoQuarantine } from '../memory/quarantine';
import type { Memory } from '../memory/spans';
import { type Handle, recordOf } from './handles';

/** Loads the first `ProgDataSize` bytes of an image onto a device. */
export function olCreateProgram(Device: Handle, ProgData: Memory | null, ProgDataSize: SizeT): bigint {
  const device = recordOf('device', Device, 'Device');
  return new ProgramRecord(device, ProgData, checkSize(ProgDataSize, 'ProgDataSize'), 'ProgData').handle;
}

/** Whether a device can run an image. */
export function olIsValidBinary(Device: Handle, ProgData: Memory | null, ProgDataSize: SizeT): boolean {
  const device = recordOf('device', Device, 'Device');
  return canRunImage(device, ProgData, checkSize(ProgDataSize, 'ProgDataSize'), 'ProgData');
}

/** Destroys a program and its symbols, once the queued work that uses them is over. */
export function olDestroyProgram(Program: Handle): void {
  releaseIntoQuarantine(recordOf('program', Program, 'Program'));
}

/** The handle of a program's kernel or global variable. */
export function olGetSymbol(Program: Handle, Name: string | null, Kind: number): bigint {
  const program = recordOf('program', Program, 'Program');
  const kind = checkEnumerator(Kind, 'Kind', 'ol_symbol_kind_t', ol.OL_SYMBOL_KIND_LAST);
  return program.symbol(Name, kind === ol.OL_SYMBOL_KIND_KERNEL).handle;
}
