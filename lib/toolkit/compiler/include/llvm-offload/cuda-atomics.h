// CUDA's atomic functions. Each is relaxed, and returns the old value. A suffix narrows or widens its scope.
//
// The types are those that CUDA has and no more, so that a source may add others, as many do for atomicMax on floats.
#pragma once

// For NVIDIA, LLVM 22 gives every atomic but compare-and-swap the device's scope. So the system's are written as PTX.
#if __CUDA_ARCH__ >= 600 && !defined(__LLVM_OFFLOAD_EMULATOR__)
#define __OFFLOAD_IF_SYSTEM(scope, instruction, letter, operand)                                                       \
  if constexpr (scope == __MEMORY_SCOPE_SYSTEM) {                                                                      \
    decltype(operand + 0) __old;                                                                                       \
    asm volatile("atom.sys." instruction " %0, [%1], %2;" : "=" letter(__old) : "l"(__address), letter(operand)        \
                 : "memory");                                                                                          \
    return __old;                                                                                                      \
  }
#else
#define __OFFLOAD_IF_SYSTEM(scope, instruction, letter, operand)
#endif

// `instruction` is the same operation in PTX, and `letter` the constraint for a register of this type.
#define __OFFLOAD_ATOMIC(name, type, operation, scope, instruction, letter)                                            \
  __OFFLOAD_DEVICE type name(type *__address, type __value) {                                                          \
    __OFFLOAD_IF_SYSTEM(scope, instruction, letter, __value)                                                           \
    return __scoped_atomic_##operation(__address, __value, __ATOMIC_RELAXED, scope);                                   \
  }

#define __OFFLOAD_COMPARE_AND_SWAP(name, type, scope)                                                                  \
  __OFFLOAD_DEVICE type name(type *__address, type __expected, type __value) {                                         \
    __scoped_atomic_compare_exchange_n(__address, &__expected, __value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED,     \
                                       scope);                                                                         \
    return __expected;                                                                                                 \
  }

#define __OFFLOAD_BITWISE_ATOMICS(suffix, scope, type, bits, letter)                                                   \
  __OFFLOAD_ATOMIC(atomicAnd##suffix, type, fetch_and, scope, "and.b" bits, letter)                                    \
  __OFFLOAD_ATOMIC(atomicOr##suffix, type, fetch_or, scope, "or.b" bits, letter)                                       \
  __OFFLOAD_ATOMIC(atomicXor##suffix, type, fetch_xor, scope, "xor.b" bits, letter)

#define __OFFLOAD_INTEGER_ATOMICS(suffix, scope, type, sign, bits, letter)                                             \
  __OFFLOAD_ATOMIC(atomicAdd##suffix, type, fetch_add, scope, "add.u" bits, letter)                                    \
  __OFFLOAD_ATOMIC(atomicExch##suffix, type, exchange_n, scope, "exch.b" bits, letter)                                 \
  __OFFLOAD_ATOMIC(atomicMin##suffix, type, fetch_min, scope, "min." sign bits, letter)                                \
  __OFFLOAD_ATOMIC(atomicMax##suffix, type, fetch_max, scope, "max." sign bits, letter)                                \
  __OFFLOAD_BITWISE_ATOMICS(suffix, scope, type, bits, letter)                                                         \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, type, scope)                                                           \
  __OFFLOAD_DEVICE type atomicSub##suffix(type *__address, type __value) {                                             \
    return atomicAdd##suffix(__address, (type)(0ull - __value));                                                       \
  }

#ifdef __AMDGPU__
#define __OFFLOAD_WRAPPING(step, address, limit)                                                                       \
  __builtin_amdgcn_atomic_##step##32(address, limit, __ATOMIC_RELAXED, "")
#else
#define __OFFLOAD_WRAPPING(step, address, limit) __nvvm_atom_##step##_gen_ui(address, limit)
#endif

#define __OFFLOAD_ATOMICS(suffix, scope)                                                                               \
  __OFFLOAD_INTEGER_ATOMICS(suffix, scope, int, "s", "32", "r")                                                        \
  __OFFLOAD_INTEGER_ATOMICS(suffix, scope, unsigned, "u", "32", "r")                                                   \
  __OFFLOAD_INTEGER_ATOMICS(suffix, scope, unsigned long long, "u", "64", "l")                                         \
  __OFFLOAD_ATOMIC(atomicAdd##suffix, float, fetch_add, scope, "add.f32", "f")                                         \
  __OFFLOAD_ATOMIC(atomicAdd##suffix, double, fetch_add, scope, "add.f64", "d")                                        \
  __OFFLOAD_ATOMIC(atomicMin##suffix, long long, fetch_min, scope, "min.s64", "l")                                     \
  __OFFLOAD_ATOMIC(atomicMax##suffix, long long, fetch_max, scope, "max.s64", "l")                                     \
  __OFFLOAD_COMPARE_AND_SWAP(atomicCAS##suffix, unsigned short, scope)                                                 \
  __OFFLOAD_DEVICE float atomicExch##suffix(float *__address, float __value) {                                         \
    return __builtin_bit_cast(float, atomicExch##suffix((int *)__address, __builtin_bit_cast(int, __value)));          \
  }                                                                                                                    \
  __OFFLOAD_DEVICE unsigned atomicInc##suffix(unsigned *__address, unsigned __limit) {                                 \
    __OFFLOAD_IF_SYSTEM(scope, "inc.u32", "r", __limit)                                                                \
    return __OFFLOAD_WRAPPING(inc, __address, __limit);                                                                \
  }                                                                                                                    \
  __OFFLOAD_DEVICE unsigned atomicDec##suffix(unsigned *__address, unsigned __limit) {                                 \
    __OFFLOAD_IF_SYSTEM(scope, "dec.u32", "r", __limit)                                                                \
    return __OFFLOAD_WRAPPING(dec, __address, __limit);                                                                \
  }

__OFFLOAD_ATOMICS(, __MEMORY_SCOPE_DEVICE)
__OFFLOAD_ATOMICS(_block, __MEMORY_SCOPE_WRKGRP)
__OFFLOAD_ATOMICS(_system, __MEMORY_SCOPE_SYSTEM)
