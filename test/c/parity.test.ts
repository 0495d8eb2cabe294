// Makes each bad call that the library survives twice, checked and unchecked, and compares the codes.
import { loadLiboffload } from '../../bindings/liboffload';
import { compileImage, getDevice } from '../../lib';
import * as c from '../../lib/c';
import { ERROR_NAMES } from '../../lib/core/errors';
import { thrownBy } from '../support/errors';
import { otherDevice, RELEASE, SOURCE } from '../support/kernels';

const device = getDevice().handle;
const host = getDevice().record.host.handle;
const platform = getDevice().info.platform.handle;
const raw = loadLiboffload().functions;
const [out, bytes] = [new BigUint64Array(8), new Uint8Array(8)];
const queue = c.olCreateQueue(device);
const event = c.olCreateEvent(queue, 0);
const memory = c.olMemAlloc(device, c.OL_ALLOC_TYPE_DEVICE, 8);
let program, kernel, variable;

beforeAll(async () => {
  const image = await compileImage(SOURCE, { target: getDevice().target });
  program = c.olCreateProgram(device, image, image.length);
  kernel = c.olGetSymbol(program, 'nothing', c.OL_SYMBOL_KIND_KERNEL);
  variable = c.olGetSymbol(program, 'counter', c.OL_SYMBOL_KIND_GLOBAL_VARIABLE);
});

/** A function, its arguments, and the out-parameters that only C takes. */
type Case = [name: string, args: unknown[], ...outs: unknown[]];

function infoCases(subject, handle): Case[] {
  const [name, sized] = [`olGet${subject}Info`, subject === 'Mem' ? c.OL_MEM_INFO_SIZE : 0];
  return [
    [name, [null, 0, 8, out]],
    [name, [handle, sized, 0, out]],
    [name, [handle, sized, 1, out]],
    [name, [handle, sized, 64, null]],
    [name, [handle, 1000, 8, out]],
    [`${name}Size`, [null, 0], out],
    [`${name}Size`, [handle, 1000], out],
  ];
}

const cases = (): Case[] => [
  ...Object.entries({
    Platform: platform,
    Device: device,
    Queue: queue,
    Event: event,
    Mem: memory,
    Symbol: kernel,
  }).flatMap(([subject, handle]) => infoCases(subject, handle)),
  ['olGetSymbolInfo', [kernel, c.OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, 8, out]],
  ['olGetSymbolInfoSize', [kernel, c.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS], out],
  ['olIterateDevices', [null, null]],
  ['olMemAlloc', [null, 1, 8], out],
  ['olMemAlloc', [device, 1, 0], out],
  ['olMemFree', [null]],
  ['olMemFill', [queue, null, 1, bytes, 8]],
  ['olMemFill', [queue, memory, 1, null, 8]],
  ['olMemFill', [queue, memory, 3, bytes, 8]],
  ['olMemcpy', [null, null, device, bytes, host, 8]],
  ['olMemcpy', [null, memory, device, null, host, 8]],
  ['olMemRegister', [null, bytes, 8, 0], out],
  ['olMemRegister', [device, null, 8, 0], out],
  ['olMemRegister', [device, bytes, 0, 0], out],
  ['olMemUnregister', [null, bytes, 0]],
  ['olMemUnregister', [device, null, 0]],
  ['olCreateQueue', [null], out],
  ['olDestroyQueue', [null]],
  ['olSyncQueue', [null]],
  ['olCreateEvent', [null, 0], out],
  ['olDestroyEvent', [null]],
  ['olSyncEvent', [null]],
  ['olWaitEvents', [null, BigUint64Array.of(event), 1]],
  ['olWaitEvents', [queue, null, 1]],
  ['olWaitEvents', [queue, BigUint64Array.of(0n), 1]],
  ['olLaunchHostFunction', [queue, null, null]],
  ['olLaunchHostFunction', [null, 1n, null]],
  ['olCreateProgram', [null, bytes, 8], out],
  ['olCreateProgram', [device, null, 8], out],
  ['olIsValidBinary', [null, bytes, 8], out],
  ['olIsValidBinary', [device, null, 8], out],
  ['olDestroyProgram', [null]],
  ['olGetSymbol', [null, 'nothing', 0], out],
  ['olGetSymbol', [program, null, 0], out],
  ['olGetSymbol', [program, 'absent', 0], out],
  ['olGetSymbol', [program, 'counter', 0], out],
  ['olGetSymbol', [program, 'nothing', 7], out],
  ['olCalculateOptimalOccupancy', [null, kernel, 0], out],
  ['olCalculateOptimalOccupancy', [device, null, 0], out],
  ['olCalculateOptimalOccupancy', [device, variable, 0], out],
];

// LLVM 24 takes these copies, and answers otherwise about unknown pointers. The package keeps the rules of the releases on every one.
const casesBefore24 = (): Case[] => [
  ['olMemcpy', [null, memory, null, bytes, host, 8]],
  ['olMemcpy', [null, memory, device, bytes, null, 8]],
  ['olMemcpy', [queue, out, host, bytes, host, 8]],
  ['olMemFree', [0x1000n]],
  ['olGetMemInfo', [0x1000n, 0, 8, out]],
];

const cases23 = (): Case[] => [
  ['olMemAllocAligned', [null, 1, 8, 8], out],
  ['olMemAllocAligned', [device, 1, 0, 8], out],
  ['olMemAllocAligned', [device, 1, 8, 0], out],
  ['olMemAllocAligned', [device, 1, 8, 24], out],
  ['olMemPrefetch', [null, 0, null, null, 1]],
  ['olMemPrefetch', [queue, 1, null, out, 1]],
  ['olMemPrefetch', [queue, 1, out, null, 1]],
  ['olMemPrefetch', [queue, 0, null, null, 4]],
  ['olQueryQueue', [null], out],
  ['olGetEventElapsedTime', [null, event], out],
  ['olGetEventElapsedTime', [event, null], out],
  ['olGetEventElapsedTime', [event, event], out],
  ['olPlatformRegisterRPCCallback', [null, 1n]],
  ['olPlatformRegisterRPCCallback', [platform, null]],
  ['olGetKernelMaxCooperativeGroupCount', [null, kernel, out], out],
  ['olGetKernelMaxCooperativeGroupCount', [device, null, out], out],
  ['olGetKernelMaxCooperativeGroupCount', [device, kernel, null], out],
  ['olGetKernelMaxCooperativeGroupCount', [device, variable, out], out],
];

const codeOf = (result) => ERROR_NAMES[result === null ? 0 : loadLiboffload().readError(result).code];

it('gives the code that the library gives', () => {
  const all = [...cases(), ...(RELEASE >= 23 ? cases23() : []), ...(RELEASE < 24 ? casesBefore24() : [])];
  const label = ([name, args]: Case) =>
    `${name}(${args.map((each) => (ArrayBuffer.isView(each) ? 'array' : String(each)))})`;
  const ours = all.map((each) => [label(each), thrownBy(() => c[each[0]](...each[1])).code]);
  const theirs = all.map((each) => [label(each), codeOf(raw[each[0]](...each[1], ...each.slice(2)))]);
  expect(ours).toEqual(theirs);
});

it('gives the code that the library gives for a bad launch', () => {
  const one = { x: 1, y: 1, z: 1 };
  const [size, rawSize] = [
    { Dimensions: 1, NumGroups: one, GroupSize: one },
    Uint32Array.of(1, 0, 1, 1, 1, 1, 1, 1, 0, 0),
  ];
  const foreignQueue = otherDevice() && c.olCreateQueue(otherDevice().handle);
  const launches = [
    [queue, null, kernel, true, 0],
    [queue, device, null, true, 0],
    [queue, device, kernel, false, 0],
    [queue, device, variable, true, 0],
    [queue, device, kernel, true, 1],
    ...(foreignQueue ? [[foreignQueue, device, kernel, true, 0]] : []),
  ];
  for (const [on, of, symbol, sized, count] of launches) {
    const where = sized ? rawSize : null;
    const rest = RELEASE >= 23 ? [where, null, count, null, null] : [null, count, where];
    const ours = thrownBy(() => c.olLaunchKernel(on, of, symbol, sized ? size : null, null, count, null, null));
    expect(ours.code).toBe(codeOf(raw.olLaunchKernel(on, of, symbol, ...rest)));
  }
});

// docs/errors.md lists these.
it("differs only where the library's code says nothing", () => {
  const pairs = [
    [thrownBy(() => c.olMemAlloc(device, 1, 2 ** 50)).code, codeOf(raw.olMemAlloc(device, 1, 2 ** 50, out))],
    [thrownBy(() => c.olMemAlloc(device, 9, 8)).code, codeOf(raw.olMemAlloc(device, 9, 8, out))],
  ];
  expect(pairs).toEqual([
    ['OL_ERRC_OUT_OF_RESOURCES', RELEASE < 24 ? 'OL_ERRC_UNKNOWN' : 'OL_ERRC_OUT_OF_RESOURCES'],
    ['OL_ERRC_INVALID_ENUMERATION', 'OL_ERRC_SUCCESS'],
  ]);
});
