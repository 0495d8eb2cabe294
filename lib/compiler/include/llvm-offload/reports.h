// How a kernel tells the host that a check has failed.
#pragma once

#include <llvm-offload/linkage.h>

#ifdef __AMDGPU__
#define __offload_fail(problem, file, line, function) __builtin_trap()
#else
__OFFLOAD_EXTERN __attribute__((noreturn)) void __assertfail(const char *__message, const char *__file, unsigned __line,
                                                             const char *__function, __SIZE_TYPE__ __characterSize);
#define __offload_fail(problem, file, line, function) __assertfail(problem, file, line, function, 1)
#endif
