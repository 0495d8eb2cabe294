// liboffload's constants as the package and its users see them, whichever release is installed. They are LLVM 23's.
export * from './generated/llvm-23/constants';
export {
  OL_CONTEXT_INFO_DEVICES,
  OL_CONTEXT_INFO_NUM_DEVICES,
  OL_CONTEXT_INFO_PLATFORM,
} from './generated/llvm-24/constants';

// LLVM 24 gives some of its new queries numbers that 23 uses for others. Here they have free numbers, which
// llvm-24.ts translates by name.

/** A value of `ol_device_info_t`: the threads of a warp. Needs LLVM 24. */
export const OL_DEVICE_INFO_NUM_LANES = 2400;
/** A value of `ol_device_info_t`: devices may share a context only if they have the same. Needs LLVM 24. */
export const OL_DEVICE_INFO_DRIVER_ID = 2401;
/** A value of `ol_symbol_info_t`: the name in the image. Needs LLVM 24. */
export const OL_SYMBOL_INFO_NAME = 2400;
