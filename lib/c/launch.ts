// liboffload's functions for launches, under their C names.
export { type LaunchProperty, OL_KERNEL_LAUNCH_PROP_END, olLaunchKernel } from '../liboffload/launch';
export {
  type LaunchSizeArgs,
  olCalculateOptimalOccupancy,
  olGetKernelMaxCooperativeGroupCount,
} from '../liboffload/launch-shape';
