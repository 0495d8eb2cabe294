// How a kernel that was translated from TypeScript fails. It has a table of its checks, so that each costs little code.
#pragma once

#include <llvm-offload/reports.h>

struct __offload_check {
  // For a check of an index, the problem is just the array's name.
  const char *__problem, *__place;
  int __index_kind;
};

// A thread that ends here holds up nobody. NVIDIA's barriers and warp operations wait only for threads that have not
// exited, and AMD's barrier only for waves that have not ended.
static __attribute__((nodebug, noinline, cold, noreturn)) void
__offload_fail_check(const struct __offload_check *__checks, int __number, long __index, long __length) {
  const struct __offload_check *__check = &__checks[__number];
  __offload_fail_with(__check->__problem, __check->__place, __number, "", __check->__index_kind, __index, __length);
}
