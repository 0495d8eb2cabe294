// HIP's half precision has CUDA's names.
#include <cuda_fp16.h>
#include <hip/hip_runtime.h>
