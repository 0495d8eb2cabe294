// What a CUDA source sees first when it is compiled with the system's headers: the C and C++ libraries, all of our
// device functions, and the runtime API. Host code only has to parse, since nothing but the device's half is compiled.
#pragma once

#if !__has_include(<utility>)
#error "the C++ standard library's headers were not found"
#endif

#include <llvm-offload/cuda-keywords.h>
#include <llvm-offload/linkage.h>

#define __managed__ __device__
#define __inline_hint__ inline
#define __maxnreg__(registers)
#define __cluster_dims__(...) __attribute__((cluster_dims(__VA_ARGS__)))

// A function may be declared once for the device and once for the host. The device's come first, so that the C++
// library takes both into namespace std.
#pragma push_macro("__OFFLOAD_ANYWHERE")
#undef __OFFLOAD_ANYWHERE
#define __OFFLOAD_ANYWHERE __device__
#include "../stdlib.h"
#include "../string.h"
__OFFLOAD_INLINE long clock() { return __builtin_readcyclecounter(); }
extern "C" __device__ void *malloc(size_t);
#ifdef __AMDGPU__
// There is no malloc to link to, but every virtual destructor refers to free.
__OFFLOAD_INLINE void free(void *) {}
#else
extern "C" __device__ void free(void *);
#endif

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <ctype.h>
#include <new>
#include <stdlib.h>

#include "../stdio.h"
namespace std {
using ::printf;
}
#pragma pop_macro("__OFFLOAD_ANYWHERE")

// The C library's math serves the device too, since its functions have the names that our own <math.h> gives them.
// The macro leaves out libstdc++'s additions. Most of those are constexpr, which device code may call as they are.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#pragma clang force_cuda_host_device begin
#include <math.h>
#pragma clang force_cuda_host_device end
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <llvm-offload/math-inline.h>

__OFFLOAD_DEVICE float frexp(float __x, int *__power) { return frexpf(__x, __power); }
__OFFLOAD_DEVICE float modf(float __x, float *__whole) { return modff(__x, __whole); }
__OFFLOAD_DEVICE float remquo(float __x, float __y, int *__quotient) { return remquof(__x, __y, __quotient); }

// nvcc's default is C++17, where sources are free to define a lerp of their own. So C++20's stays out of the global
// namespace, and is a template, which loses to theirs after `using namespace std`.
#pragma push_macro("lerp")
#define lerp __offload_lerp
#include <math.h>
#pragma pop_macro("lerp")
namespace std {
template <class __A, class __B, class __T>
constexpr auto(lerp)(__A __a, __B __b, __T __t) -> decltype(__offload_lerp(__a, __b, __t)) {
  return __offload_lerp(__a, __b, __t);
}
} // namespace std
#include <utility>

// For NVIDIA, clang's own <new> has these.
#ifndef __CLANG_CUDA_WRAPPERS_NEW
inline __device__ void *operator new(size_t, void *__place) noexcept { return __place; }
inline __device__ void operator delete(void *__address) noexcept { free(__address); }
inline __device__ void operator delete(void *__address, size_t) noexcept { free(__address); }
#endif
extern "C" inline __device__ void __cxa_pure_virtual() { __builtin_trap(); }

#include "../cuda_runtime.h"
#include <llvm-offload/cuda-intrinsics.h>
#include <llvm-offload/cuda-math.h>
#include <llvm-offload/cuda-simd.h>

#if __has_include(<crt/host_defines.h>)
#include <llvm-offload/cuda-toolkit.h>
#else
#include <cuda_runtime_api.h>
#endif
#include <llvm-offload/cuda-textures.h>
