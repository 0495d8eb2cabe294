// The everyday part of CUDA's runtime API, for machines without the toolkit. Host code is parsed and never compiled,
// so these are declarations only, and a constant's value matters no more than its being distinct.
#pragma once

// Helper headers test for the toolkit's include guards.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

#define CUDARTAPI
#define CUDART_CB

// clang-format off
typedef enum cudaError {
  cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorInitializationError,
  cudaErrorInvalidConfiguration, cudaErrorInsufficientDriver, cudaErrorNoDevice, cudaErrorInvalidDevice,
  cudaErrorNotReady, cudaErrorIllegalAddress, cudaErrorPeerAccessAlreadyEnabled, cudaErrorAssert,
  cudaErrorLaunchFailure, cudaErrorNotSupported, cudaErrorUnknown,
} cudaError_t;
enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault,
};
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock, cudaDevAttrMaxSharedMemoryPerBlock, cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrWarpSize, cudaDevAttrClockRate, cudaDevAttrMemoryClockRate, cudaDevAttrGlobalMemoryBusWidth,
  cudaDevAttrMultiProcessorCount, cudaDevAttrMaxThreadsPerMultiProcessor, cudaDevAttrL2CacheSize, cudaDevAttrIntegrated,
  cudaDevAttrComputeMode, cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor,
};
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum {
  cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped, cudaHostAllocWriteCombined, cudaHostRegisterDefault,
  cudaHostRegisterPortable, cudaHostRegisterMapped, cudaMemAttachGlobal, cudaMemAttachHost, cudaStreamDefault,
  cudaStreamNonBlocking, cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming, cudaDeviceMapHost,
  cudaDeviceScheduleBlockingSync, cudaCpuDeviceId = -1,
};
// clang-format on

#define cudaStreamPerThread ((cudaStream_t)2)
typedef struct CUevent_st *cudaEvent_t;
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, memPitch;
  int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate,
      memoryClockRate, memoryBusWidth, l2CacheSize, computeMode, integrated, canMapHostMemory, concurrentKernels,
      asyncEngineCount, unifiedAddressing, managedMemory, concurrentManagedAccess, cooperativeLaunch, ECCEnabled,
      pciBusID, pciDeviceID, pciDomainID;
};

const char *cudaGetErrorName(cudaError_t), *cudaGetErrorString(cudaError_t);
cudaError_t cudaGetLastError(), cudaPeekAtLastError();

cudaError_t cudaGetDeviceCount(int *), cudaGetDevice(int *), cudaSetDevice(int), cudaSetDeviceFlags(unsigned);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *, int), cudaDeviceGetAttribute(int *, cudaDeviceAttr, int);
cudaError_t cudaDeviceSynchronize(), cudaDeviceReset(), cudaDriverGetVersion(int *), cudaRuntimeGetVersion(int *);
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t), cudaDeviceGetLimit(size_t *, cudaLimit);
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache), cudaMemGetInfo(size_t *, size_t *);
cudaError_t cudaDeviceCanAccessPeer(int *, int, int), cudaDeviceEnablePeerAccess(int, unsigned);

template <class __T> cudaError_t cudaMalloc(__T **, size_t);
template <class __T> cudaError_t cudaMallocAsync(__T **, size_t, cudaStream_t);
template <class __T> cudaError_t cudaMallocPitch(__T **, size_t *, size_t, size_t);
template <class __T> cudaError_t cudaMallocManaged(__T **, size_t, unsigned = 0);
template <class __T> cudaError_t cudaMallocHost(__T **, size_t, unsigned = 0);
template <class __T> cudaError_t cudaHostAlloc(__T **, size_t, unsigned);
template <class __T> cudaError_t cudaHostGetDevicePointer(__T **, void *, unsigned);
cudaError_t cudaFree(void *), cudaFreeAsync(void *, cudaStream_t), cudaFreeHost(void *);
cudaError_t cudaHostRegister(void *, size_t, unsigned), cudaHostUnregister(void *);

cudaError_t cudaMemcpy(void *, const void *, size_t, cudaMemcpyKind);
cudaError_t cudaMemcpyAsync(void *, const void *, size_t, cudaMemcpyKind, cudaStream_t = 0);
cudaError_t cudaMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, cudaMemcpyKind);
cudaError_t cudaMemcpy2DAsync(void *, size_t, const void *, size_t, size_t, size_t, cudaMemcpyKind, cudaStream_t = 0);
cudaError_t cudaMemset(void *, int, size_t), cudaMemsetAsync(void *, int, size_t, cudaStream_t = 0);
cudaError_t cudaMemPrefetchAsync(const void *, size_t, int, cudaStream_t = 0);
template <class __T> cudaError_t cudaGetSymbolAddress(void **, const __T &);
template <class __T> cudaError_t cudaMemcpyToSymbol(const __T &, const void *, size_t, size_t = 0, cudaMemcpyKind = {});
template <class __T> cudaError_t cudaMemcpyFromSymbol(void *, const __T &, size_t, size_t = 0, cudaMemcpyKind = {});
template <class __T>
cudaError_t cudaMemcpyToSymbolAsync(const __T &, const void *, size_t, size_t = 0, cudaMemcpyKind = {},
                                    cudaStream_t = 0);
template <class __T>
cudaError_t cudaMemcpyFromSymbolAsync(void *, const __T &, size_t, size_t = 0, cudaMemcpyKind = {}, cudaStream_t = 0);

cudaError_t cudaStreamCreate(cudaStream_t *), cudaStreamCreateWithFlags(cudaStream_t *, unsigned);
cudaError_t cudaStreamSynchronize(cudaStream_t), cudaStreamQuery(cudaStream_t), cudaStreamDestroy(cudaStream_t);
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0);
cudaError_t cudaLaunchHostFunc(cudaStream_t, void (*)(void *), void *);

cudaError_t cudaEventCreate(cudaEvent_t *, unsigned = 0), cudaEventCreateWithFlags(cudaEvent_t *, unsigned);
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t = 0), cudaEventElapsedTime(float *, cudaEvent_t, cudaEvent_t);
cudaError_t cudaEventSynchronize(cudaEvent_t), cudaEventQuery(cudaEvent_t), cudaEventDestroy(cudaEvent_t);

template <class __T> cudaError_t cudaLaunchKernel(__T *, dim3, dim3, void **, size_t = 0, cudaStream_t = 0);
template <class __T> cudaError_t cudaFuncSetAttribute(__T *, cudaFuncAttribute, int);
template <class __T> cudaError_t cudaFuncSetCacheConfig(__T *, cudaFuncCache);
template <class __T> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *, __T, int, size_t);
template <class __T> cudaError_t cudaOccupancyMaxPotentialBlockSize(int *, int *, __T, size_t = 0, int = 0);
