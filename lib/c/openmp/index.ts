// The OpenMP half of llvm-offload/c.
export {
  type DepobjList,
  omp_target_memcpy,
  omp_target_memcpy_async,
  omp_target_memcpy_rect,
  omp_target_memcpy_rect_async,
  omp_target_memset,
  omp_target_memset_async,
  type SizeList,
} from './copies';
export { type DependKind, type DependOptions, Depobj, depobj } from '../../libomptarget/depobj';
export {
  omp_get_default_device,
  omp_get_device_from_uid,
  omp_get_device_num,
  omp_get_initial_device,
  omp_get_num_devices,
  omp_get_uid_from_device,
  omp_initial_device,
  omp_invalid_device,
  omp_is_initial_device,
  omp_set_default_device,
} from './devices';
export {
  omp_get_mapped_ptr,
  omp_target_associate_ptr,
  omp_target_disassociate_ptr,
  omp_target_is_accessible,
  omp_target_is_present,
} from './mapping';
export {
  llvm_omp_target_alloc_device,
  llvm_omp_target_alloc_host,
  llvm_omp_target_alloc_shared,
  llvm_omp_target_free_device,
  llvm_omp_target_free_host,
  llvm_omp_target_free_shared,
  omp_target_alloc,
  omp_target_free,
} from './memory';
export { task } from '../../libomptarget/tasks';
export { taskwait, type TaskwaitOptions } from '../../libomptarget/taskwait';
