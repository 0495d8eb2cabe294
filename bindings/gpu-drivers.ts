// Asks each vendor's driver whether it has a GPU. This must be known before a runtime starts: it starts only once.
import { accessSync, constants, existsSync, readdirSync, readFileSync } from 'node:fs';
import { aliasLibrary } from './alias';
import { emulatedVendor } from './emulator';
import { loadedLibrary, type NativeLibrary, once, type Pointer, tryOpenLibrary } from './native';

/** What one vendor's driver answered. */
export interface DriverProbe {
  readonly vendor: 'NVIDIA' | 'AMD' | 'Intel';
  /** The name that the driver was loaded by, or null if it is not installed. */
  readonly library: string | null;
  /** The name that LLVM's plugin opens. */
  readonly pluginName: string;
  /** Why it has no usable GPU, with the fix; null if it has one. */
  readonly problem: string | null;
}

const CUDA_ERROR_NO_DEVICE = 100;
const COMPUTE_CAPABILITY_ATTRIBUTES = [75, 76];

function nvidiaProblem(library: NativeLibrary): string | null {
  const count = new Int32Array(1);
  const status =
    library.bind<(flags: number) => number>('int cuInit(unsigned int)')(0) ||
    library.bind<(count: Pointer) => number>('int cuDeviceGetCount(void *)')(count);
  if (status === 0 && count[0] > 0) return null;
  if (status !== 0 && status !== CUDA_ERROR_NO_DEVICE) {
    return `cuInit failed with error ${status}; check that nvidia-smi works, and restart after a driver update`;
  }
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  return visible === undefined
    ? 'the driver sees no GPU; in a container, pass one in (docker run --gpus all)'
    : `the driver sees no GPU, and CUDA_VISIBLE_DEVICES is '${visible}'; unset it`;
}

function amdProblem(): string | null {
  const nodes = '/sys/class/kfd/kfd/topology/nodes';
  try {
    accessSync('/dev/kfd', constants.R_OK | constants.W_OK);
    const isGpu = (node: string): boolean =>
      /^simd_count [1-9]/m.test(readFileSync(`${nodes}/${node}/properties`, 'utf8'));
    return readdirSync(nodes).some(isGpu) ? null : 'the driver sees no GPU';
  } catch {
    return existsSync('/dev/kfd')
      ? '/dev/kfd cannot be used; add this user to the render group'
      : 'there is no /dev/kfd; load the amdgpu kernel module, or pass the device into the container';
  }
}

function intelProblem(library: NativeLibrary): string | null {
  const gpusOnly = 1;
  const status = library.bind<(flags: number) => number>('unsigned int zeInit(unsigned int)')(gpusOnly);
  return status === 0 ? null : `zeInit failed with error 0x${status.toString(16)}; install Intel's compute runtime`;
}

function probe(
  vendor: DriverProbe['vendor'],
  pluginName: string,
  install: string,
  findProblem: (library: NativeLibrary) => string | null,
): DriverProbe {
  // Only the versioned name is tried. The other may be the toolkit's stub, and once loaded it would shadow the emulator.
  const name = `${pluginName}.1`;
  const library = tryOpenLibrary(name);
  if (library === null) return { vendor, library, pluginName, problem: `${name} is not installed; install ${install}` };
  return { vendor, library: name, pluginName, problem: findProblem(library) };
}

export const probeDrivers = once((): readonly DriverProbe[] => [
  probe('NVIDIA', 'libcuda.so', "NVIDIA's driver", nvidiaProblem),
  probe('AMD', 'libhsa-runtime64.so', "ROCm's HSA runtime", amdProblem),
  probe('Intel', 'libze_loader.so', 'the Level Zero loader', intelProblem),
]);

/** Lets LLVM's plugin find a working driver, whichever of its names is installed. */
export function exposeDriver({ library, pluginName }: DriverProbe): void {
  if (library !== null && loadedLibrary(pluginName) === null) aliasLibrary(pluginName, library);
}

/** Whether one of the process's drivers is the emulator. */
export function emulatorIsLoaded(): boolean {
  return emulatedVendor() !== null;
}

const cuda = once(() => {
  const library = loadedLibrary('libcuda.so') as NativeLibrary;
  const bind = (prototype: string): ((...args: (Pointer | number)[]) => number) => library.bind(prototype);
  return {
    deviceGet: bind('int cuDeviceGet(void *, int)'),
    getAttribute: bind('int cuDeviceGetAttribute(void *, int, int)'),
    retainContext: bind('int cuDevicePrimaryCtxRetain(void *, int)'),
    releaseContext: bind('int cuDevicePrimaryCtxRelease_v2(int)'),
    setContext: bind('int cuCtxSetCurrent(void *)'),
  };
});

function cudaDevice(ordinal: number): number {
  const device = new Int32Array(1);
  cuda().deviceGet(device, ordinal);
  return device[0];
}

/** A function that makes a device's primary context the thread's. It is valid while the library uses that device. */
export function cudaContextSetter(ordinal: number): () => void {
  const context = once(() => {
    const handle = new BigUint64Array(1);
    if (cuda().retainContext(handle, cudaDevice(ordinal)) === 0) cuda().releaseContext(cudaDevice(ordinal));
    return handle[0];
  });
  return () => void cuda().setContext(context());
}

/** The architecture of an NVIDIA GPU, such as `sm_90`, which liboffload does not tell. */
export function cudaArchitecture(ordinal: number): string {
  const [device, value] = [cudaDevice(ordinal), new Int32Array(1)];
  const digits = COMPUTE_CAPABILITY_ATTRIBUTES.map((which) => (cuda().getAttribute(value, which, device), value[0]));
  return `sm_${digits.join('')}`;
}
