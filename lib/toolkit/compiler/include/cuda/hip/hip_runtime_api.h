// The everyday part of HIP's runtime API. Host code is parsed only so that its launches instantiate templates, so these
// functions take anything. A host function that uses more than this is skipped.
#pragma once

#ifdef __AMDGPU__
#define __HIP_PLATFORM_AMD__ 1
#else
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

// clang-format off
typedef enum hipError_t {
  hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory, hipErrorNoDevice, hipErrorInvalidDevice, hipErrorNotReady,
  hipErrorNotSupported, hipErrorUnknown,
} hipError_t;
enum hipMemcpyKind {
  hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault,
};
enum {
  hipHostMallocDefault, hipHostMallocPortable, hipHostMallocMapped, hipHostRegisterDefault, hipStreamDefault,
  hipStreamNonBlocking, hipEventDefault, hipEventBlockingSync, hipEventDisableTiming, hipMemAttachGlobal,
};
// clang-format on

// In old sources, each kernel's first parameter has this type, and is not used.
typedef int hipLaunchParm;
typedef cudaStream_t hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;

struct hipDeviceProp_t {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, maxSharedMemoryPerMultiProcessor;
  // hip-waves.h makes a macro of the name warpSize.
  int major, minor, multiProcessorCount, warpSize, __offload_wave_size, regsPerBlock, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate, memoryClockRate, memoryBusWidth,
      l2CacheSize, managedMemory, cooperativeLaunch, pciBusID, pciDeviceID;
};

const char *hipGetErrorName(hipError_t), *hipGetErrorString(hipError_t);
hipError_t hipGetLastError(), hipPeekAtLastError(), hipDeviceSynchronize(), hipDeviceReset();
hipError_t hipGetDeviceCount(...), hipGetDevice(...), hipSetDevice(...), hipGetDeviceProperties(...),
    hipDriverGetVersion(...), hipRuntimeGetVersion(...), hipMemGetInfo(...);
hipError_t hipMalloc(...), hipMallocAsync(...), hipMallocManaged(...), hipMallocPitch(...), hipHostMalloc(...),
    hipHostRegister(...), hipHostUnregister(...), hipHostGetDevicePointer(...), hipFree(...), hipFreeAsync(...),
    hipHostFree(...);
hipError_t hipMemcpy(...), hipMemcpyAsync(...), hipMemcpy2D(...), hipMemcpyHtoD(...), hipMemcpyDtoH(...),
    hipMemcpyToSymbol(...), hipMemcpyFromSymbol(...), hipMemset(...), hipMemsetAsync(...);
hipError_t hipStreamCreate(...), hipStreamCreateWithFlags(...), hipStreamSynchronize(...), hipStreamWaitEvent(...),
    hipStreamDestroy(...);
hipError_t hipEventCreate(...), hipEventCreateWithFlags(...), hipEventRecord(...), hipEventSynchronize(...),
    hipEventElapsedTime(...), hipEventDestroy(...);
