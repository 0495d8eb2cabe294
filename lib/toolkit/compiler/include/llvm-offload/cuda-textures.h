// Textures and surfaces. They compile for NVIDIA's GPUs where the toolkit is installed, and are refused elsewhere.
#pragma once

// The real functions take half a second to parse, so the compiler asks for them only after meeting a refusal.
#ifdef __OFFLOAD_TEXTURES

// The toolkit's functions call a builtin of nvcc's, which this header of clang's supplies.
#define __CLANG_CUDA_RUNTIME_WRAPPER_H__
#include <__clang_cuda_texture_intrinsics.h>
#include <surface_indirect_functions.h>
#include <texture_indirect_functions.h>

#else

#if __has_include(<texture_indirect_functions.h>) && defined(__NVPTX__) && !defined(__LLVM_OFFLOAD_EMULATOR__)
#define __OFFLOAD_NO_TEXTURES "__OFFLOAD_TEXTURES"
#else
#define __OFFLOAD_NO_TEXTURES "textures and surfaces compile only for NVIDIA's GPUs, with the CUDA toolkit"
#endif

#define __OFFLOAD_REFUSED(name)                                                                                        \
  template <class __T = void, class... __Arguments>                                                                    \
  __device__ __T name(__Arguments...) __attribute__((unavailable(__OFFLOAD_NO_TEXTURES)));
#define __OFFLOAD_TEXTURE(shape)                                                                                       \
  __OFFLOAD_REFUSED(tex##shape)                                                                                        \
  __OFFLOAD_REFUSED(tex##shape##Lod)                                                                                   \
  __OFFLOAD_REFUSED(tex##shape##Grad) __OFFLOAD_REFUSED(surf##shape##read) __OFFLOAD_REFUSED(surf##shape##write)
__OFFLOAD_TEXTURE(1D)
__OFFLOAD_TEXTURE(2D)
__OFFLOAD_TEXTURE(3D)
__OFFLOAD_TEXTURE(Cubemap)
__OFFLOAD_TEXTURE(1DLayered)
__OFFLOAD_TEXTURE(2DLayered)
__OFFLOAD_TEXTURE(CubemapLayered)
__OFFLOAD_REFUSED(tex1Dfetch)
__OFFLOAD_REFUSED(tex2Dgather)

#endif
