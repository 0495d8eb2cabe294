// The part of C's stdlib.h that needs no library.
#pragma once

#include <llvm-offload/linkage.h>
#include <stddef.h>

__OFFLOAD_INLINE int abs(int __x) { return __x < 0 ? -__x : __x; }
__OFFLOAD_INLINE long labs(long __x) { return __x < 0 ? -__x : __x; }
__OFFLOAD_INLINE long long llabs(long long __x) { return __x < 0 ? -__x : __x; }
__OFFLOAD_INLINE __attribute__((noreturn)) void abort(void) { __builtin_trap(); }

#ifdef __cplusplus
__OFFLOAD_INLINE long abs(long __x) { return labs(__x); }
__OFFLOAD_INLINE long long abs(long long __x) { return llabs(__x); }
#endif
