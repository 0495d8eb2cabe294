#include "errors.h"
#define PENDING(name)                                                                                                  \
  EXPORT CUresult name(void) { return failure(CUDA_ERROR_NOT_SUPPORTED, "the emulator has no " #name); }
PENDING(cuModuleLoadDataEx)
PENDING(cuModuleUnload) PENDING(cuModuleGetFunction) PENDING(cuModuleGetGlobal) PENDING(cuFuncGetAttribute)
    PENDING(cuFuncSetAttribute) PENDING(cuFuncGetParamInfo) PENDING(cuLaunchKernel) PENDING(cuLaunchKernelEx)
        PENDING(cuOccupancyMaxPotentialBlockSize) PENDING(cuOccupancyMaxActiveBlocksPerMultiprocessor)
            PENDING(cuModuleGetGlobal_v2)
