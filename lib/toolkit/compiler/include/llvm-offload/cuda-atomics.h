// CUDA's atomic functions. Each is relaxed, and returns the old value. A suffix narrows or widens its scope.
//
// The types are those that CUDA has and no more, so that a source may add others, as many do for atomicMax on floats.
#pragma once

#define __OFFLOAD_ATOMIC(name, type, operation, scope)                                                                 \
  __OFFLOAD_DEVICE type name(type *__address, type __value) {                                                          \
    return __scoped_atomic_##operation(__address, __value, __ATOMIC_RELAXED, scope);                                   \
  }

#define __OFFLOAD_INTEGER_ATOMIC(name, operation, scope)                                                               \
  __OFFLOAD_ATOMIC(name, int, operation, scope)                                                                        \
  __OFFLOAD_ATOMIC(name, unsigned, operation, scope)                                                                   \
  __OFFLOAD_ATOMIC(name, unsigned long long, operation, scope)

#define __OFFLOAD_COMPARE_AND_SWAP(name, type, scope)                                                                  \
  __OFFLOAD_DEVICE type name(type *__address, type __expected, type __value) {                                         \
    __scoped_atomic_compare_exchange_n(__address, &__expected, __value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED,     \
                                       scope);                                                                         \
    return __expected;                                                                                                 \
  }

#ifdef __AMDGPU__
#define __OFFLOAD_WRAPPING(step, address, limit)                                                                       \
  __builtin_amdgcn_atomic_##step##32(address, limit, __ATOMIC_RELAXED, "")
#else
#define __OFFLOAD_WRAPPING(step, address, limit) __nvvm_atom_##step##_gen_ui(address, limit)
#endif

#define __OFFLOAD_ATOMICS(suffix, scope)                                                                               \
  __OFFLOAD_INTEGER_ATOMIC(atomicAdd##suffix, fetch_add, scope)                                                        \
  __OFFLOAD_INTEGER_ATOMIC(atomicSub##suffix, fetch_sub, scope)                                                        \
  __OFFLOAD_INTEGER_ATOMIC(atomicExch##suffix, exchange_n, scope)                                                      \
  __OFFLOAD_INTEGER_ATOMIC(atomicMin##suffix, fetch_min, scope)                                                        \
  __OFFLOAD_INTEGER_ATOMIC(atomicMax##suffix, fetch_max, scope)                                                        \
  __OFFLOAD_INTEGER_ATOMIC(atomicAnd##suffix, fetch_and, scope)                                                        \
  __OFFLOAD_INTEGER_ATOMIC(atomicOr##suffix, fetch_or, scope)                                                          \
  __OFFLOAD_INTEGER_ATOMIC(atomicXor##suffix, fetch_xor, scope)                                                        \
  __OFFLOAD_ATOMIC(atomicAdd##suffix, float, fetch_add, scope)                                                         \
  __OFFLOAD_ATOMIC(atomicAdd##suffix, double, fetch_add, scope)                                                        \
  __OFFLOAD_ATOMIC(atomicMin##suffix, long long, fetch_min, scope)                                                     \
  __OFFLOAD_ATOMIC(atomicMax##suffix, long long, fetch_max, scope)                                                     \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, int, scope)                                                            \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, unsigned, scope)                                                       \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, unsigned short, scope)                                                 \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, unsigned long long, scope)                                             \
  __OFFLOAD_DEVICE float atomicExch##suffix(float *__address, float __value) {                                         \
    return __builtin_bit_cast(float, atomicExch##suffix((int *)__address, __builtin_bit_cast(int, __value)));          \
  }                                                                                                                    \
  __OFFLOAD_DEVICE unsigned atomicInc##suffix(unsigned *__address, unsigned __limit) {                                 \
    return __OFFLOAD_WRAPPING(inc, __address, __limit);                                                                \
  }                                                                                                                    \
  __OFFLOAD_DEVICE unsigned atomicDec##suffix(unsigned *__address, unsigned __limit) {                                 \
    return __OFFLOAD_WRAPPING(dec, __address, __limit);                                                                \
  }

__OFFLOAD_ATOMICS(, __MEMORY_SCOPE_DEVICE)
__OFFLOAD_ATOMICS(_block, __MEMORY_SCOPE_WRKGRP)
__OFFLOAD_ATOMICS(_system, __MEMORY_SCOPE_SYSTEM)
