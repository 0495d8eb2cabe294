// Lets the C library's headers declare each function once, for both C and CUDA C++.
#pragma once

#if defined(__CUDA__) || defined(__HIP__)
#define __OFFLOAD_ANYWHERE __attribute__((host, device))
#define __OFFLOAD_EXTERN extern "C" __OFFLOAD_ANYWHERE
#else
#define __OFFLOAD_ANYWHERE
#define __OFFLOAD_EXTERN extern
#endif

// Without debug information of its own, a fault inside one of these is reported at the line that called it.
#define __OFFLOAD_INLINE static inline __attribute__((always_inline, nodebug)) __OFFLOAD_ANYWHERE
