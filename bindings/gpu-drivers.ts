// Asks each vendor's driver whether it has a GPU that LLVM can use. This must be known before a runtime starts, because
// a runtime looks for devices only once.
import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { aliasLibrary } from './alias';
import { DRIVER_NAMES, isEmulator } from './emulator';
import { hasLibrary } from './installation';
import {
  loadedLibrary,
  type NativeLibrary,
  once,
  type Pointer,
  registerCallback,
  stringAt,
  tryOpenLibrary,
} from './native';
import { installationFor } from './runtimes';

/** What one vendor's driver answered. */
export interface DriverProbe {
  readonly vendor: 'NVIDIA' | 'AMD' | 'Intel';
  /** The name or path that the driver was loaded by, or null if it is not installed. */
  readonly library: string | null;
  /** The name that LLVM's plugin opens. */
  readonly pluginName: string;
  /** Whether the driver's answer shows that a GPU is there. The driver or LLVM may still be unable to use it. */
  readonly seesGpu: boolean;
  /** Why LLVM gets no GPU from it, with the fix; null if it gets one. */
  readonly problem: string | null;
}

type Answer = Pick<DriverProbe, 'seesGpu' | 'problem'>;

const WORKS: Answer = { seesGpu: true, problem: null };
const noGpu = (problem: string): Answer => ({ seesGpu: false, problem });
const unusableGpu = (problem: string): Answer => ({ seesGpu: true, problem });

interface Vendor extends Pick<DriverProbe, 'vendor' | 'pluginName'> {
  /** What to install to get the driver. */
  readonly product: string;
  /** Where the driver may be, off the loader's path. */
  readonly folders: readonly string[];
  /** The newest functions that a plugin may bind, each with the first release of the driver that has it. */
  readonly newFunctions: Readonly<Record<string, string>>;
  /** The fix for an LLVM that has no plugin for this vendor. */
  readonly pluginAdvice: string;
  /** Starts the driver, and asks it for a GPU. */
  ask(library: NativeLibrary): Answer;
}

/** A failed start, in the driver's own words. `describe` is its function that gives a status's text. */
function startFailure(library: NativeLibrary, start: string, describe: string, status: number): string {
  const text = new BigUint64Array(1);
  type Describe = (status: number, text: Pointer) => number;
  if (library.symbol(describe)) library.bind<Describe>(`int ${describe}(int, void *)`)(status, text);
  return `${start} failed with error ${status}${text[0] === 0n ? '' : ` (${stringAt(text[0])})`}`;
}

const [CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE] = [34, 100];

/** What to do about a status of `cuInit`. */
const NVIDIA_FIXES: Record<number, string | undefined> = {
  802: 'start nvidia-fabricmanager, of the same version as the driver',
  803: "libcuda and the kernel module are of different versions, so restart after a driver update, or use the host's libcuda in a container",
  804: "take CUDA's compat folder off the library path, or update the driver",
};

function askNvidia(library: NativeLibrary): Answer {
  const count = new Int32Array(1);
  const status =
    library.bind<(flags: number) => number>('int cuInit(unsigned int)')(0) ||
    library.bind<(count: Pointer) => number>('int cuDeviceGetCount(void *)')(count);
  if (status === 0 && count[0] > 0) return WORKS;
  if (status === CUDA_ERROR_STUB_LIBRARY) return noGpu("this is the CUDA toolkit's stub; install NVIDIA's driver");
  if (status !== 0 && status !== CUDA_ERROR_NO_DEVICE) {
    const fix = NVIDIA_FIXES[status] ?? 'check that nvidia-smi works, and restart after a driver update';
    return unusableGpu(`${startFailure(library, 'cuInit', 'cuGetErrorString', status)}; ${fix}`);
  }
  return noGpu(
    hiddenBy('CUDA_VISIBLE_DEVICES') ?? 'the driver sees no GPU; in a container, pass one in (docker run --gpus all)',
  );
}

function hiddenBy(variable: string): string | undefined {
  const value = process.env[variable];
  return value === undefined ? undefined : `the driver sees no GPU, and ${variable} is '${value}'; unset it`;
}

function hasAmdGpu(library: NativeLibrary): boolean {
  const [DEVICE_TYPE, GPU, STOP] = [17, 1, 1];
  type GetInfo = (agent: bigint, attribute: number, value: Pointer) => number;
  const getInfo = library.bind<GetInfo>('int hsa_agent_get_info(void *, int, void *)');
  const iterate = library.bind<(visit: bigint, data: null) => number>('int hsa_iterate_agents(void *, void *)');
  const type = new Int32Array(1);
  const stopAtGpu = (agent: bigint): number => (getInfo(agent, DEVICE_TYPE, type) === 0 && type[0] === GPU ? STOP : 0);
  const callback = registerCallback(stopAtGpu, 'int', ['void *', 'void *']);
  try {
    return iterate(callback.address, null) === STOP;
  } finally {
    callback.unregister();
  }
}

// The runtime itself is asked, because under WSL2 it works without /dev/kfd. It fails alike where there is no GPU and
// where it cannot open one, so the device file tells which it is.
function askAmd(library: NativeLibrary): Answer {
  const status = library.bind<() => number>('int hsa_init()')();
  if (status === 0 && hasAmdGpu(library)) return WORKS;
  if (existsSync('/dev/dxg')) {
    return noGpu("the driver sees no GPU; under WSL2, install ROCm's build for WSL and AMD's Windows driver");
  }
  if (!existsSync('/dev/kfd')) {
    return noGpu(
      'there is no /dev/kfd; load the amdgpu kernel module, or pass /dev/kfd and /dev/dri into the container',
    );
  }
  try {
    accessSync('/dev/kfd', constants.R_OK | constants.W_OK);
  } catch {
    return unusableGpu('/dev/kfd cannot be opened; add this user to the render group');
  }
  const fix = 'check that rocminfo lists the GPU';
  if (status !== 0) return unusableGpu(`${startFailure(library, 'hsa_init', 'hsa_status_string', status)}; ${fix}`);
  return noGpu(hiddenBy('ROCR_VISIBLE_DEVICES') ?? `the driver sees no GPU; ${fix}`);
}

function askIntel(library: NativeLibrary): Answer {
  const GPUS_ONLY = 1;
  const status = library.bind<(flags: number) => number>('unsigned int zeInit(unsigned int)')(GPUS_ONLY);
  if (status === 0) return WORKS;
  return noGpu(`zeInit failed with error 0x${status.toString(16)}; install Intel's compute runtime`);
}

const WSL_FOLDER = '/usr/lib/wsl/lib';

function vendors(): Vendor[] {
  const rocmRoots = [process.env.ROCM_PATH, '/opt/rocm'].filter((root): root is string => Boolean(root));
  return [
    {
      vendor: 'NVIDIA',
      pluginName: DRIVER_NAMES.nvidia,
      product: "NVIDIA's driver",
      // Kubernetes and older container runtimes mount the host's driver at the first.
      folders: ['/usr/local/nvidia/lib64', '/usr/local/nvidia/lib', WSL_FOLDER],
      newFunctions: { cuFuncGetParamInfo: '550', cuLaunchKernelEx: '520', cuMemAllocAsync: '460' },
      pluginAdvice: "install a build of LLVM that has one, such as Debian's",
      ask: askNvidia,
    },
    {
      vendor: 'AMD',
      pluginName: DRIVER_NAMES.amd,
      product: "ROCm's HSA runtime",
      folders: rocmRoots.flatMap((root) => [join(root, 'lib'), join(root, 'lib64')]),
      newFunctions: { hsa_amd_vmem_address_reserve: 'ROCm 6.0', hsa_amd_memory_async_copy_on_engine: 'ROCm 5.7' },
      pluginAdvice: "install a build of LLVM that has one, such as Debian's",
      ask: askAmd,
    },
    {
      vendor: 'Intel',
      pluginName: 'libze_loader.so',
      product: 'the Level Zero loader',
      folders: [],
      newFunctions: {},
      pluginAdvice: 'install a build of LLVM 23 or later that has one',
      ask: askIntel,
    },
  ];
}

/**
 * Why LLVM would list no device for a driver that works. A plugin gives up silently if the driver lacks any function
 * that it binds. The plugins are part of each runtime, whose file therefore holds the names that they look for.
 */
function pluginProblem(
  { vendor, pluginName, newFunctions, pluginAdvice }: Vendor,
  driver: NativeLibrary,
): string | null {
  const runtime = (['liboffload', 'libomptarget'] as const).find((library) => hasLibrary(library));
  if (runtime === undefined) return null;
  const { release, [runtime]: path } = installationFor(runtime);
  const file = readFileSync(path as string);
  if (!file.includes(pluginName)) return `this LLVM ${release} has no plugin for ${vendor}'s GPUs; ${pluginAdvice}`;
  const lacking = Object.keys(newFunctions).find((name) => file.includes(`${name}\0`) && !driver.symbol(name));
  if (lacking === undefined) return null;
  return `the driver is too old for LLVM ${release}, which needs ${lacking}; update it to ${newFunctions[lacking]} or later`;
}

/** A driver opens these by name, which works off the loader's path only if they are loaded already. */
function openCompanions(folder: string): void {
  const [PTX_COMPILER, WSL_GPU_ACCESS] = ['libnvidia-ptxjitcompiler.so.1', 'libdxcore.so'];
  [join(folder, PTX_COMPILER), join(folder, WSL_GPU_ACCESS), join(WSL_FOLDER, WSL_GPU_ACCESS)].forEach(tryOpenLibrary);
}

function probe(each: Vendor): DriverProbe {
  const { vendor, pluginName, product, folders } = each;
  // Only the versioned name is tried. The other may be the toolkit's stub, and once loaded it would shadow the emulator.
  const name = `${pluginName}.1`;
  const paths = folders.map((folder) => join(folder, name)).filter((path) => existsSync(path));
  const unseen = { vendor, pluginName, library: null, seesGpu: false };
  for (const library of [name, ...paths]) {
    if (library !== name) openCompanions(dirname(library));
    const driver = tryOpenLibrary(library);
    if (driver === null) continue;
    if (isEmulator(driver)) return { ...unseen, problem: "the emulator has taken the driver's place in this process" };
    const { seesGpu, problem } = each.ask(driver);
    return { ...unseen, library, seesGpu, problem: problem ?? pluginProblem(each, driver) };
  }
  const broken = `${paths[0]} cannot be loaded; run ldd on it to see what it lacks`;
  return { ...unseen, problem: paths.length > 0 ? broken : `${name} is not installed; install ${product}` };
}

/** What each vendor's driver says. They are asked once. */
export const probeDrivers = once((): readonly DriverProbe[] => vendors().map(probe));

/** Lets LLVM's plugin find a working driver, whichever of its names is installed, and wherever. */
export function exposeDriver({ library, pluginName }: DriverProbe): void {
  if (library !== null && loadedLibrary(pluginName) === null) aliasLibrary(pluginName, library);
}
