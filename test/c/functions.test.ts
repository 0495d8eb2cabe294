import { TABLES } from '../../bindings/abi';
import { getDevice } from '../../lib';
import * as c from '../../lib/c';
import { runScript } from '../support/child';
import { expectRefusal, thrownBy } from '../support/errors';
import { itIf, itOn22, itOn23, itWithTwoDevices, otherDevice, RELEASE } from '../support/kernels';

const device = getDevice().handle;
const devices: bigint[] = [];
c.olIterateDevices((each) => void devices.push(each));
const platformOf = (each) => c.olGetDeviceInfo(each, c.OL_DEVICE_INFO_PLATFORM);
const host = devices.find(
  (each) => c.olGetPlatformInfo(platformOf(each), c.OL_PLATFORM_INFO_BACKEND) === c.OL_PLATFORM_BACKEND_HOST,
);

function download(pointer, length, on = device) {
  const bytes = new Uint8Array(length);
  c.olMemcpy(null, bytes, host, pointer, on, length);
  return [...bytes];
}

it('exports all 41 functions', () => {
  const names = Object.keys(TABLES[1].functions).filter((name) => !name.endsWith('CodeLoc'));
  expect(names.filter((name) => typeof c[name] === 'function')).toHaveLength(41);
});

it('stops iterating devices only on false, and passes on what the callback throws', () => {
  const seen = (result) => {
    let count = 0;
    c.olIterateDevices((_, step) => ((count += step), result), 1);
    return count;
  };
  expect([false, 0, undefined, true].map(seen)).toEqual([1, devices.length, devices.length, devices.length]);
  expect(() => c.olIterateDevices(() => JSON.parse('{'))).toThrow(/JSON/);
});

describe('queries', () => {
  it('decode strings, numbers, handles and dimensions', () => {
    const name = c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_NAME);
    expect(c.olGetDeviceInfoSize(device, c.OL_DEVICE_INFO_NAME)).toBe(Buffer.byteLength(name) + 1);
    expect(c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_TYPE)).toBe(c.OL_DEVICE_TYPE_GPU);
    expect(c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_GLOBAL_MEM_SIZE)).toBeGreaterThan(2 ** 28);
    expect(c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION)).toMatchObject({
      x: 1024,
      y: 1024,
    });
    expect(c.olGetPlatformInfo(platformOf(host), c.OL_PLATFORM_INFO_NAME)).toMatch(/host|x86|aarch/i);
  });

  it("fill C's buffer too", () => {
    const value = new Uint32Array(2).fill(7);
    expect(c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE, 8, value)).toBe(1024);
    expect([...value]).toEqual([1024, 7]);
    expectRefusal(() => c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_TYPE, 16, value), 'INVALID_SIZE');
  });

  it('answer or throw for every property of every device', () => {
    const outcomes = new Set();
    for (const each of devices) {
      for (let property = 0; property < c.OL_DEVICE_INFO_LAST; property++) {
        try {
          outcomes.add(typeof c.olGetDeviceInfo(each, property));
        } catch (error) {
          expect(error).toBeInstanceOf(c.OffloadError);
        }
      }
    }
    expect([...outcomes]).toEqual(expect.arrayContaining(['number', 'bigint', 'string', 'object']));
  });

  it('describe an allocation from any address in it', () => {
    const base = c.olMemAlloc(device, c.OL_ALLOC_TYPE_MANAGED, 100n);
    const properties = [c.OL_MEM_INFO_DEVICE, c.OL_MEM_INFO_BASE, c.OL_MEM_INFO_SIZE, c.OL_MEM_INFO_TYPE];
    expect(properties.map((each) => c.olGetMemInfo(base + 99n, each))).toEqual([
      device,
      base,
      100,
      c.OL_ALLOC_TYPE_MANAGED,
    ]);
    c.olMemFree(base);
    expectRefusal(() => c.olGetMemInfo(base, c.OL_MEM_INFO_SIZE), 'NOT_FOUND');
  });
});

describe('handles', () => {
  it.each([
    ['olSyncQueue', 'INVALID_QUEUE'],
    ['olDestroyQueue', 'INVALID_QUEUE'],
    ['olSyncEvent', 'INVALID_EVENT'],
    ['olDestroyEvent', 'INVALID_EVENT'],
    ['olDestroyProgram', 'INVALID_VALUE'],
    ['olGetPlatformInfo', 'INVALID_PLATFORM'],
    ['olGetSymbolInfo', 'INVALID_VALUE'],
  ])('that are made up or of another kind are refused by %s', (name, code) => {
    for (const handle of [0x1234n, -1n, 5, 'queue', {}, device]) expectRefusal(() => c[name](handle, 0), code);
    for (const handle of [null, undefined, 0n]) expectRefusal(() => c[name](handle, 0), 'INVALID_NULL_HANDLE');
  });

  it('cannot be destroyed twice, and an event outlives its queue', () => {
    const queue = c.olCreateQueue(device);
    const event = c.olCreateEvent(queue, c.OL_EVENT_FLAGS_NONE);
    expect(c.olGetQueueInfo(queue, c.OL_QUEUE_INFO_DEVICE)).toBe(device);
    c.olDestroyQueue(queue);
    expectRefusal(() => c.olDestroyQueue(queue), 'INVALID_QUEUE');
    c.olSyncEvent(event);
    expect([c.OL_EVENT_INFO_QUEUE, c.OL_EVENT_INFO_IS_COMPLETE].map((each) => c.olGetEventInfo(event, each))).toEqual([
      queue,
      true,
    ]);
    c.olDestroyEvent(event);
    expectRefusal(() => c.olDestroyEvent(event), 'INVALID_EVENT');
  });

  it('that are stale do not name what is made next', () => {
    const [queue, pointer] = [c.olCreateQueue(device), c.olMemAlloc(device, c.OL_ALLOC_TYPE_DEVICE, 64)];
    c.olDestroyQueue(queue);
    c.olMemFree(pointer);
    using _queue = getDevice().createQueue();
    using _array = getDevice().alloc('u8', 64);
    expectRefusal(() => c.olDestroyQueue(queue), 'INVALID_QUEUE');
    expectRefusal(() => c.olMemFree(pointer), 'INVALID_ARGUMENT');
  });

  it('dispose their objects when they are destroyed', () => {
    const [queue, array] = [getDevice().createQueue(), getDevice().allocHost('u8', 4)];
    const { data } = array;
    c.olDestroyQueue(queue.handle);
    c.olMemFree(array.handle);
    expect([queue.disposed, array.disposed, data.length]).toEqual([true, true, 0]);
    expectRefusal(() => queue.sync(), 'INVALID_QUEUE');
    expect([queue.dispose(), array.dispose()]).toEqual([undefined, undefined]);
  });
});

describe('memory', () => {
  let pointer;
  beforeEach(() => void (pointer = c.olMemAlloc(device, c.OL_ALLOC_TYPE_DEVICE, 12)));
  afterEach(() => c.olMemFree(pointer));

  it.each([[[9]], [[1, 2]], [[1, 2, 3]], [[1, 2, 3, 4]], [[1, 2, 3, 4, 5, 6]]])(
    'is filled with %j through a null queue',
    (pattern) => {
      c.olMemFill(null, pointer, pattern.length, Uint8Array.from(pattern), 12);
      expect(download(pointer, 12)).toEqual(Array.from({ length: 12 }, (_, i) => pattern[i % pattern.length]));
    },
  );

  it.each([[[7]], [[1, 2]], [[1, 2, 3, 4]], [[1, 2, 3, 4, 5, 6, 7, 8]]])(
    'is filled with %j at any offset',
    (pattern) => {
      for (const offset of [1, 2, 3]) {
        c.olMemFill(null, pointer, 1, Uint8Array.of(0), 12);
        c.olMemFill(null, pointer + BigInt(offset), pattern.length, Uint8Array.from(pattern), 8);
        const expected = (_, i) => (i >= offset && i < offset + 8 ? pattern[(i - offset) % pattern.length] : 0);
        expect(download(pointer, 12)).toEqual(Array.from({ length: 12 }, expected));
      }
    },
  );

  it.each([-1, 1.5, NaN, 2 ** 64, 2n ** 64n + 4n, '4', undefined])('takes no size of %p', (size) => {
    expectRefusal(() => c.olMemAlloc(device, c.OL_ALLOC_TYPE_DEVICE, size as never), 'INVALID_SIZE');
    expectRefusal(() => c.olMemcpy(null, pointer, device, new Uint8Array(12), host, size as never), 'INVALID_SIZE');
  });

  it('is checked against the real sizes', () => {
    const bytes = new Uint8Array(12);
    expectRefusal(
      () => c.olMemcpy(null, pointer + 1n, device, bytes, host, 12),
      'INVALID_SIZE',
      /12 bytes.*DstPtr.*11 bytes/,
    );
    expectRefusal(() => c.olMemcpy(null, bytes.subarray(8), host, pointer, device, 5), 'INVALID_SIZE');
    expectRefusal(() => c.olMemFill(null, pointer, 0, bytes, 12), 'INVALID_SIZE');
    expectRefusal(() => c.olMemFill(null, pointer, 4, bytes, 16), 'INVALID_SIZE');
    expectRefusal(() => c.olMemFill(null, pointer, 4, bytes.subarray(10), 12), 'INVALID_SIZE');
    expectRefusal(() => c.olMemFree(pointer + 4n), 'INVALID_ARGUMENT', /not the start/);
    expectRefusal(() => c.view(pointer, 'u8', 1), 'INVALID_ARGUMENT', /device memory/);
  });

  it('must be named with the device that it belongs to', () => {
    expectRefusal(() => c.olMemcpy(null, pointer, host, new Uint8Array(12), host, 12), 'INVALID_DEVICE');
    expectRefusal(() => c.olMemcpy(null, pointer, device, new Uint8Array(12), device, 12), 'INVALID_DEVICE');
  });

  itWithTwoDevices()('is copied between devices', () => {
    using there = otherDevice().from(Uint8Array.of(5, 6));
    c.olMemcpy(null, pointer, device, there.handle, otherDevice().handle, 2);
    expect(download(pointer, 2)).toEqual([5, 6]);
  });

  it('runs out with OUT_OF_RESOURCES', () => {
    const error = thrownBy(() => c.olMemAlloc(device, c.OL_ALLOC_TYPE_DEVICE, 2 ** 50));
    expect(error).toMatchObject({ code: 'OL_ERRC_OUT_OF_RESOURCES', errno: 7, origin: 'runtime' });
  });

  it('is viewed where it is pinned, until it is freed', () => {
    const pinned = c.olMemAlloc(device, c.OL_ALLOC_TYPE_HOST, 8);
    const view = c.view(pinned + 4n, 'u16', 2);
    view.set([0x0201, 0x0403]);
    c.olMemcpy(null, pointer, device, pinned + 4n, host, 4);
    expect(download(pointer, 4)).toEqual([1, 2, 3, 4]);
    expectRefusal(() => c.view(pinned + 4n, 'u16', 3), 'INVALID_SIZE');
    c.olMemFree(pinned);
    expect(view).toHaveLength(0);
  });

  it('is registered in nested ranges, and copied through the address that comes back', () => {
    const bytes = Uint8Array.of(1, 2, 3, 4, 5, 6);
    const registered = c.olMemRegister(device, bytes.subarray(0, 4), 4, 0);
    c.olMemRegister(device, bytes.subarray(1), 2, 0);
    expectRefusal(() => c.olMemRegister(device, bytes.subarray(2), 4, 0), 'INVALID_ARGUMENT', /partly overlap/);
    c.olMemUnregister(device, bytes.subarray(1), 0);
    c.olMemcpy(null, pointer, device, registered + 1n, host, 3);
    expect(download(pointer, 3)).toEqual([2, 3, 4]);
    c.olMemUnregister(device, bytes, 0);
    expectRefusal(() => c.olMemUnregister(device, bytes, 0), 'INVALID_ARGUMENT', /not registered/);
  });
});

it('runs a host function in queue order, and refuses to block on it', async () => {
  using queue = getDevice().createQueue();
  const seen = [];
  c.olLaunchHostFunction(queue.handle, (data) => seen.push(data), 'mine');
  const event = c.olCreateEvent(queue.handle, 0);
  expect(c.olGetQueueInfo(queue.handle, c.OL_QUEUE_INFO_EMPTY)).toBe(false);
  expectRefusal(() => c.olSyncQueue(queue.handle), 'INVALID_QUEUE', /host function/);
  expectRefusal(() => c.olSyncEvent(event), 'INVALID_QUEUE', /host function/);
  await queue.done();
  expect([seen, c.olGetEventInfo(event, c.OL_EVENT_INFO_IS_COMPLETE)]).toEqual([['mine'], true]);
});

itOn22('names the release that has what LLVM 22 lacks', () => {
  const lacking = Object.keys(TABLES[1].functions).filter((name) => name in c && !(name in TABLES[0].functions));
  expect(lacking).toHaveLength(6);
  for (const name of lacking) expectRefusal(() => c[name](), 'UNSUPPORTED', /needs LLVM 23, and this is LLVM 22/);
  expectRefusal(() => c.olGetDeviceInfo(device, c.OL_DEVICE_INFO_HALF_FP_SUPPORT), 'UNSUPPORTED', /LLVM 23/);
});

itOn22('refuses what the host device would crash on', () => {
  const bytes = new Uint8Array(8);
  expectRefusal(() => c.olMemAlloc(host, c.OL_ALLOC_TYPE_HOST, 8), 'UNSUPPORTED');
  expectRefusal(() => c.olCreateQueue(host), 'UNSUPPORTED');
  expectRefusal(() => c.olCreateProgram(host, bytes, 8), 'UNSUPPORTED');
  expectRefusal(() => c.olMemRegister(host, bytes, 8, 0), 'UNSUPPORTED');
});

itOn23('gives a host device memory, queues and events, but no program', () => {
  const [queue, pointer] = [c.olCreateQueue(host), c.olMemAlloc(host, c.OL_ALLOC_TYPE_DEVICE, 6)];
  c.olMemFill(queue, pointer, 2, Uint8Array.of(1, 2), 6);
  c.olSyncEvent(c.olCreateEvent(queue, 0));
  expect([download(pointer, 6, host), c.olQueryQueue(queue)]).toEqual([[1, 2, 1, 2, 1, 2], true]);
  expectRefusal(() => c.olCreateProgram(host, new Uint8Array(8), 8), 'UNSUPPORTED');
  expectRefusal(() => c.olMemAllocAligned(host, c.OL_ALLOC_TYPE_DEVICE, 8, 4096), 'UNSUPPORTED');
  expect(c.olMemRegister(host, new Uint8Array(8), 8, 1)).toEqual(expect.any(BigInt));
});

itOn23('aligns, prefetches, times and takes an RPC callback', () => {
  const queue = c.olCreateQueue(device);
  // AMD's plugin takes only alignments below that of the driver's pool, which on the emulator is 256.
  const alignment = getDevice().info.platform.backend === 'amdgpu' ? 128 : 256;
  const pointer = c.olMemAllocAligned(device, c.OL_ALLOC_TYPE_MANAGED, 1 << 22, alignment);
  expect(pointer % BigInt(alignment)).toBe(0n);
  const start = c.olCreateEvent(queue, c.OL_EVENT_FLAGS_ENABLE_PROFILING);
  c.olMemPrefetch(queue, 2, [pointer, null], [1 << 22, 0], c.OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE);
  c.olMemFill(queue, pointer, 1, Uint8Array.of(3), 1 << 22);
  const end = c.olCreateEvent(queue, c.OL_EVENT_FLAGS_ENABLE_PROFILING);
  c.olSyncQueue(queue);
  expect(c.olGetEventElapsedTime(start, end)).toBeGreaterThan(0);
  expectRefusal(() => c.olGetEventElapsedTime(start, c.olCreateEvent(queue, 0)), 'INVALID_ARGUMENT', /PROFILING/);
  for (const each of [device, host]) expect(c.olPlatformRegisterRPCCallback(platformOf(each), () => 0)).toBeUndefined();
});

itIf(RELEASE === 23, "its kernel speaks LLVM 23's private protocol")(
  "calls the RPC callback for a kernel's request, from the library's own server",
  () => {
    // The library fills in a variable of this name and size. A client writes a port's header, flips its outbox,
    // and waits: the server runs only while a kernel does.
    const source = `#include <gpuintrin.h>
    struct {
      unsigned ports;
      struct { unsigned long *pending; } *doorbell;
      volatile unsigned *inbox, *outbox;
      volatile struct { unsigned long lanes; unsigned opcode; } *header;
      char rest[2056];
    } __llvm_rpc_client;
    #define client __llvm_rpc_client
    __gpu_kernel void request(void) {
      client.header->lanes = 1;
      client.header->opcode = 0x7a000001;
      __atomic_store_n(client.outbox, 1, __ATOMIC_SEQ_CST);
      if (client.doorbell->pending) __atomic_fetch_add(client.doorbell->pending, 1, __ATOMIC_SEQ_CST);
      while (*client.inbox == 0) {}
    }
    __gpu_kernel void nothing(void) {}`;
    const script = `
    const { compile, getDevice } = require('llvm-offload'), c = require('llvm-offload/c');
    const device = getDevice(), program = await compile(device, ${JSON.stringify(source)});
    let called;
    c.olPlatformRegisterRPCCallback(device.info.platform.handle, (port, lanes) => ((called = [typeof port, lanes]), 0));
    device.createQueue().launch(program.kernel('request'), [], { threads: 1 });
    // A server that has only just started can miss its wake-up, and each launch gives it another.
    for (const other = device.createQueue(); !called; ) await other.launch(program.kernel('nothing'), [], { threads: 1 }).done();
    console.log(JSON.stringify(called));
    // The request is never finished, so the server would go on calling.
    process.kill(process.pid, 'SIGKILL');`;
    const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia' };
    expect(runScript(script, { env, timeout: 60_000 }).stdout).toBe('["bigint",32]\n');
  },
);
