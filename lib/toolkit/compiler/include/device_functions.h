// The device language needs no more than every CUDA source already has.
#include <cuda_runtime.h>
