// CUDA C++'s everyday device language, from clang's builtins alone, for NVIDIA, AMD and the emulator.
// Every CUDA source gets this header first, as it does under nvcc.
#pragma once

#if !defined(__CUDA__) && !defined(__HIP__)
#error "This header is for CUDA C++. Pass { language: 'cuda' }, or name the file .cu."
#endif

#include <llvm-offload/cuda-keywords.h>

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <llvm-offload/cuda-atomics.h>
#include <llvm-offload/cuda-numbers.h>
#include <llvm-offload/cuda-threads.h>
#include <llvm-offload/cuda-vectors.h>
#include <llvm-offload/cuda-warps.h>
