// The part of C's string.h that needs no library.
#pragma once

#include <llvm-offload/linkage.h>
#include <stddef.h>

__OFFLOAD_INLINE void *memcpy(void *__destination, const void *__source, size_t __bytes) {
  return __builtin_memcpy(__destination, __source, __bytes);
}

__OFFLOAD_INLINE void *memmove(void *__destination, const void *__source, size_t __bytes) {
  return __builtin_memmove(__destination, __source, __bytes);
}

__OFFLOAD_INLINE void *memset(void *__destination, int __value, size_t __bytes) {
  return __builtin_memset(__destination, __value, __bytes);
}
