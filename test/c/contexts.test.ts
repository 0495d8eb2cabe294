import { compileImage, getDevices } from '../../lib';
import * as c from '../../lib/c';
import { expectRefusal } from '../support/errors';
import { RELEASE } from '../support/kernels';

const NEW_IN_24 = `olCreateContext olDestroyContext olGetContextInfo olGetContextInfoSize olMemAllocHost
  olMemAllocAlignedHost olMemIsAccessible olIteratePlatforms olIterateCompatibleDevices olIterateSymbols`.split(/\s+/);

const gpus = getDevices().map((device) => device.handle);
const [gpu] = gpus;

function listed(iterate, ...args) {
  const handles = [];
  iterate(...args, (handle) => void handles.push(handle));
  return handles;
}

const host = listed(c.olIterateDevices).find((handle) => !gpus.includes(handle));

(RELEASE < 24 ? it : it.skip)("refuses LLVM 24's functions, naming that release (needs LLVM 22 or 23)", () => {
  for (const name of NEW_IN_24) expectRefusal(() => c[name](), 'UNSUPPORTED', /needs LLVM 24, and this is LLVM 2[23]/);
  expectRefusal(() => c.olGetDeviceInfo(gpu, c.OL_DEVICE_INFO_NUM_LANES), 'UNSUPPORTED', /needs LLVM 24/);
});

(RELEASE >= 24 ? describe : describe.skip)("LLVM 24's functions (needs LLVM 24)", () => {
  it('keeps the released numbers of queries', () => {
    expect([c.OL_QUEUE_INFO_EMPTY, c.OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR, c.OL_ERRC_SYMBOL_KIND]).toEqual([
      1, 22, 24,
    ]);
    expect(c.olGetDeviceInfoSize(gpu, c.OL_DEVICE_INFO_SINGLE_FP_SUPPORT)).toBe(1);
    expect([32, 64]).toContain(c.olGetDeviceInfo(gpu, c.OL_DEVICE_INFO_NUM_LANES));
  });

  it('makes, describes and destroys a context', () => {
    const context = c.olCreateContext(gpus.length, gpus);
    const raw = new BigUint64Array(gpus.length);
    expect(c.olGetContextInfo(context, c.OL_CONTEXT_INFO_NUM_DEVICES)).toBe(gpus.length);
    expect(c.olGetContextInfo(context, c.OL_CONTEXT_INFO_DEVICES, raw.byteLength, raw)).toEqual(gpus);
    expect([...raw]).toEqual(gpus);
    expect(c.olGetContextInfo(context, c.OL_CONTEXT_INFO_PLATFORM)).toBe(getDevices()[0].info.platform.handle);
    expectRefusal(() => c.olGetContextInfo(context, c.OL_CONTEXT_INFO_PLATFORM, 4, raw), 'INVALID_SIZE', /needs 8/);
    c.olDestroyContext(context);
    expectRefusal(() => c.olDestroyContext(context), 'INVALID_VALUE', /no live context/);
    expectRefusal(() => c.olCreateContext(2, [gpu, host]), 'INVALID_DEVICE', /one platform/);
    expectRefusal(() => c.olCreateContext(0, []), 'INVALID_SIZE', /DevicesCount/);
  });

  it("allocates pinned memory that the package's queues can use", () => {
    const context = c.olCreateContext(1, [gpu]);
    const [plain, aligned] = [c.olMemAllocHost(context, gpu, 16), c.olMemAllocAlignedHost(context, gpu, 16, 64)];
    expect(aligned % 64n).toBe(0n);
    expect(c.olGetMemInfo(plain + 3n, c.OL_MEM_INFO_TYPE)).toBe(c.OL_ALLOC_TYPE_HOST);
    expect(c.olMemIsAccessible(context, gpu, plain, 16)).toBe(true);
    expect(c.olMemIsAccessible(null, gpu, new Uint8Array(4096), 4096)).toBe(false);
    expectRefusal(() => c.olMemAllocHost(context, host, 16), 'INVALID_DEVICE', /not in the context/);
    c.olDestroyContext(context);
    c.view(plain, 'u32', 4).set([1, 2, 3, 4]);
    c.olMemcpy(null, aligned, host, plain, host, 16);
    expect([...c.view(aligned, 'u32', 4)]).toEqual([1, 2, 3, 4]);
    [plain, aligned].forEach(c.olMemFree);
  });

  it('lists platforms, the devices for an image, and its symbols', async () => {
    const backends = listed(c.olIteratePlatforms).map((each) => c.olGetPlatformInfo(each, c.OL_PLATFORM_INFO_BACKEND));
    expect(backends).toEqual(expect.arrayContaining([c.OL_PLATFORM_BACKEND_CUDA, c.OL_PLATFORM_BACKEND_HOST]));
    const source = '#include <gpuintrin.h>\nint total; __gpu_kernel void a() { total++; } __gpu_kernel void b() {}';
    const image = await compileImage(source, { target: getDevices()[0].target });
    expect(listed(c.olIterateCompatibleDevices, image, image.length)).toEqual(gpus);
    const program = c.olCreateProgram(gpu, image, image.length);
    const names = (kind) =>
      listed(c.olIterateSymbols, program, kind).map((symbol) => c.olGetSymbolInfo(symbol, c.OL_SYMBOL_INFO_NAME));
    expect(names(c.OL_SYMBOL_KIND_KERNEL)).toEqual(['a', 'b']);
    expect(names(c.OL_SYMBOL_KIND_GLOBAL_VARIABLE)).toEqual(['total']);
    c.olDestroyProgram(program);
  });
});
