import * as ol from '../../bindings/constants';
import { askAbout, type Dimensions, QUERIES } from '../liboffload/answers';
import { type DeviceRecord, tryAsk } from '../liboffload/devices';

/**
 * The answers of `olGetDeviceInfo`, each under its query's name: `OL_DEVICE_INFO_GLOBAL_MEM_SIZE` is `globalMemSize`.
 * What a backend or a release does not tell is left out.
 */
export interface DeviceInfo {
  readonly type: 'default' | 'all' | 'gpu' | 'cpu' | 'host';
  readonly platform: {
    readonly handle: bigint;
    readonly name: string;
    readonly vendorName: string;
    readonly version: string;
    readonly backend: 'unknown' | 'cuda' | 'amdgpu' | 'level-zero' | 'host';
  };
  readonly name: string;
  readonly productName?: string;
  readonly uid?: string;
  readonly vendor?: string;
  readonly driverVersion?: string;
  readonly maxWorkGroupSize: number;
  readonly maxWorkGroupSizePerDimension: Dimensions;
  readonly maxWorkSize?: number;
  readonly maxWorkSizePerDimension: Dimensions;
  readonly vendorId?: number;
  readonly numComputeUnits: number;
  /** In MHz. */
  readonly maxClockFrequency?: number;
  /** In MHz. */
  readonly memoryClockRate?: number;
  readonly addressBits?: number;
  /** In bytes, as the next two are. */
  readonly maxMemAllocSize?: number;
  readonly globalMemSize: number;
  readonly workGroupLocalMemSize: number;
  /** `OL_DEVICE_FP_CAPABILITY_FLAG_` bits, as the next two are. */
  readonly singleFpConfig?: number;
  readonly doubleFpConfig?: number;
  readonly halfFpConfig?: number;
  readonly nativeVectorWidthChar?: number;
  readonly nativeVectorWidthShort?: number;
  readonly nativeVectorWidthInt?: number;
  readonly nativeVectorWidthLong?: number;
  readonly nativeVectorWidthFloat?: number;
  readonly nativeVectorWidthDouble?: number;
  readonly nativeVectorWidthHalf?: number;
  /** From LLVM 23, as the next three are. */
  readonly singleFpSupport?: boolean;
  readonly doubleFpSupport?: boolean;
  readonly halfFpSupport?: boolean;
  readonly cooperativeLaunchSupport?: boolean;
  /** The threads of a warp. From LLVM 24, as the next is. */
  readonly numLanes?: number;
  readonly driverId?: number;
}

const TYPES = ['default', 'all', 'gpu', 'cpu', 'host'] as const;
const BACKENDS = ['unknown', 'cuda', 'amdgpu', 'level-zero', 'host'] as const;

function camelCase(query: string): string {
  const words = query.replace('OL_DEVICE_INFO_', '').toLowerCase();
  return words.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** Asks the library everything about a device. */
export function readDeviceInfo({ library, handle, platform }: DeviceRecord): DeviceInfo {
  const answers = QUERIES.Device.map(({ name, property }) => [
    camelCase(name),
    tryAsk(library, handle, property),
  ]).filter(([, answer]) => answer !== undefined);
  return Object.freeze({
    ...(Object.fromEntries(answers) as DeviceInfo),
    type: TYPES[askAbout(library, 'Device', handle, ol.OL_DEVICE_INFO_TYPE)],
    platform: {
      handle: platform.handle,
      name: askAbout(library, 'Platform', platform.handle, ol.OL_PLATFORM_INFO_NAME),
      vendorName: askAbout(library, 'Platform', platform.handle, ol.OL_PLATFORM_INFO_VENDOR_NAME),
      version: askAbout(library, 'Platform', platform.handle, ol.OL_PLATFORM_INFO_VERSION),
      backend: BACKENDS[platform.backend],
    },
  });
}
