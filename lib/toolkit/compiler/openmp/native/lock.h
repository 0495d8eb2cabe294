// The lock of device-runtime.c. It is included before a library's first source, so that the host can open it after a
// fault.
#pragma omp begin declare target
int llvm_offload_lock;
#pragma omp end declare target
