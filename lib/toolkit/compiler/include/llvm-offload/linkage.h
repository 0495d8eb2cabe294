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

// For a function that the system's C library declares too, when a source is compiled with the system's headers.
#ifdef __OFFLOAD_HOSTED
#define __OFFLOAD_C_INLINE extern "C" inline __attribute__((always_inline, nodebug, host, device))
#else
#define __OFFLOAD_C_INLINE __OFFLOAD_INLINE
#endif

#define __OFFLOAD_PARAMETERS_1(type) (type __x)
#define __OFFLOAD_PARAMETERS_2(type) (type __x, type __y)
#define __OFFLOAD_PARAMETERS_3(type) (type __x, type __y, type __z)
#define __OFFLOAD_ARGUMENTS_1 (__x)
#define __OFFLOAD_ARGUMENTS_2 (__x, __y)
#define __OFFLOAD_ARGUMENTS_3 (__x, __y, __z)
