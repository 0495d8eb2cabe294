// printf for kernels.
#pragma once

#include <llvm-offload/linkage.h>

#ifdef __AMDGPU__
__OFFLOAD_EXTERN int printf(const char *, ...)
    __attribute__((unavailable("on AMD's GPUs it needs HIP's runtime, which liboffload does not use")));
#else
// clang packs the builtin's arguments for the driver's vprintf, and checks them against the format.
#define printf __builtin_printf
#endif
