// CUDA's less common intrinsics: cache hints, address spaces, integer arithmetic, and rounding in a chosen direction.
#pragma once

// The toolkit's later names for the widest vectors, which state their alignment.
#define __OFFLOAD_ALIGNED_VECTOR(name, type, bytes)                                                                    \
  struct alignas(bytes) name##4_##bytes##a { type x, y, z, w; };                                                       \
  __OFFLOAD_INLINE constexpr name##4_##bytes##a make_##name##4_##bytes##a(type __x, type __y, type __z, type __w) {    \
    return {__x, __y, __z, __w};                                                                                       \
  }
#define __OFFLOAD_ALIGNED_VECTORS(name, type)                                                                          \
  __OFFLOAD_ALIGNED_VECTOR(name, type, 16) __OFFLOAD_ALIGNED_VECTOR(name, type, 32)
__OFFLOAD_ALIGNED_VECTORS(long, long)
__OFFLOAD_ALIGNED_VECTORS(ulong, unsigned long)
__OFFLOAD_ALIGNED_VECTORS(longlong, long long)
__OFFLOAD_ALIGNED_VECTORS(ulonglong, unsigned long long)
__OFFLOAD_ALIGNED_VECTORS(double, double)

// Hints about caches change no result, with one exception: __ldcg and __ldcv must see what other groups have written.
template <class __T> __OFFLOAD_DEVICE __T __ldca(const __T *__address) { return *__address; }
template <class __T> __OFFLOAD_DEVICE __T __ldcs(const __T *__address) { return *__address; }
template <class __T> __OFFLOAD_DEVICE __T __ldlu(const __T *__address) { return *__address; }
template <class __T> __OFFLOAD_DEVICE __T __ldcv(const __T *__address) {
  using __Word =
      std::conditional_t<sizeof(__T) == 1, uint8_t, std::conditional_t<sizeof(__T) == 2, uint16_t, uint32_t>>;
  typedef __Word __Words __attribute__((vector_size(sizeof(__T)), aligned(alignof(__T)), may_alias));
  __Words __words = *(const volatile __Words *)__address;
  return __builtin_bit_cast(__T, __words);
}
template <class __T> __OFFLOAD_DEVICE __T __ldcg(const __T *__address) { return __ldcv(__address); }

#define __OFFLOAD_HINTED_STORE(name)                                                                                   \
  template <class __T> __OFFLOAD_DEVICE void name(__T *__address, std::type_identity_t<__T> __value) {                 \
    *__address = __value;                                                                                              \
  }
__OFFLOAD_HINTED_STORE(__stwb)
__OFFLOAD_HINTED_STORE(__stcg)
__OFFLOAD_HINTED_STORE(__stcs)
__OFFLOAD_HINTED_STORE(__stwt)

#ifdef __AMDGPU__
__OFFLOAD_DEVICE unsigned __isShared(const void *__address) { return __builtin_amdgcn_is_shared(__address); }
__OFFLOAD_DEVICE unsigned __isLocal(const void *__address) { return __builtin_amdgcn_is_private(__address); }
__OFFLOAD_DEVICE unsigned __isGlobal(const void *__address) { return !__isShared(__address) && !__isLocal(__address); }
// CUDA allows any pause from none to twice what was asked for.
__OFFLOAD_DEVICE void __nanosleep(unsigned) { __builtin_amdgcn_s_sleep(1); }
#else
__OFFLOAD_DEVICE unsigned __isShared(const void *__address) { return __nvvm_isspacep_shared(__address); }
__OFFLOAD_DEVICE unsigned __isLocal(const void *__address) { return __nvvm_isspacep_local(__address); }
__OFFLOAD_DEVICE unsigned __isGlobal(const void *__address) { return __nvvm_isspacep_global(__address); }
__OFFLOAD_DEVICE unsigned __isConstant(const void *__address) { return __nvvm_isspacep_const(__address); }
__OFFLOAD_DEVICE void __nanosleep(unsigned __nanoseconds) { asm volatile("nanosleep.u32 %0;" ::"r"(__nanoseconds)); }
#endif

#if __CUDA_ARCH__ >= 900 && !defined(__LLVM_OFFLOAD_EMULATOR__)
__OFFLOAD_DEVICE unsigned __isClusterShared(const void *__address) { return __nvvm_isspacep_shared_cluster(__address); }
#else
__OFFLOAD_DEVICE unsigned __isClusterShared(const void *__address) { return __isShared(__address); }
#endif

#define __OFFLOAD_ADDRESS_SPACE(name, number)                                                                          \
  __OFFLOAD_DEVICE size_t __cvta_generic_to_##name(const void *__address) {                                            \
    return (size_t)(__attribute__((address_space(number))) const void *)__address;                                     \
  }                                                                                                                    \
  __OFFLOAD_DEVICE void *__cvta_##name##_to_generic(size_t __address) {                                                \
    return (void *)(__attribute__((address_space(number))) void *)__address;                                           \
  }
__OFFLOAD_ADDRESS_SPACE(global, 1)
__OFFLOAD_ADDRESS_SPACE(shared, 3)
__OFFLOAD_ADDRESS_SPACE(constant, 4)
__OFFLOAD_ADDRESS_SPACE(local, 5)

// A builtin of nvcc's, which the toolkit's headers for pipelines and barriers call.
extern "C" inline __OFFLOAD_DEVICE_METHOD uint32_t __nvvm_get_smem_pointer(void *__address) {
  return __cvta_generic_to_shared(__address);
}

__OFFLOAD_DEVICE void __brkpt() { __builtin_debugtrap(); }

// These let a kernel overlap the one before it, which no launch of ours asks for.
__OFFLOAD_DEVICE void cudaGridDependencySynchronize() {}
__OFFLOAD_DEVICE void cudaTriggerProgrammaticLaunchCompletion() {}

// As in CUDA, a vector is added one element at a time.
#define __OFFLOAD_MORE_ATOMICS(suffix, scope)                                                                          \
  __OFFLOAD_BITWISE_ATOMICS(suffix, scope, long long, "64", "l")                                                       \
  __OFFLOAD_DEVICE float2 atomicAdd##suffix(float2 *__address, float2 __value) {                                       \
    return {atomicAdd##suffix(&__address->x, __value.x), atomicAdd##suffix(&__address->y, __value.y)};                 \
  }                                                                                                                    \
  __OFFLOAD_DEVICE float4 atomicAdd##suffix(float4 *__address, float4 __value) {                                       \
    return {atomicAdd##suffix(&__address->x, __value.x), atomicAdd##suffix(&__address->y, __value.y),                  \
            atomicAdd##suffix(&__address->z, __value.z), atomicAdd##suffix(&__address->w, __value.w)};                 \
  }
__OFFLOAD_MORE_ATOMICS(, __MEMORY_SCOPE_DEVICE)
__OFFLOAD_MORE_ATOMICS(_block, __MEMORY_SCOPE_WRKGRP)
__OFFLOAD_MORE_ATOMICS(_system, __MEMORY_SCOPE_SYSTEM)

#define __OFFLOAD_NAMED_EXTREMES(prefix, type)                                                                         \
  __OFFLOAD_INLINE type prefix##min(type __a, type __b) { return min(__a, __b); }                                      \
  __OFFLOAD_INLINE type prefix##max(type __a, type __b) { return max(__a, __b); }
__OFFLOAD_NAMED_EXTREMES(u, unsigned)
__OFFLOAD_NAMED_EXTREMES(ll, long long)
__OFFLOAD_NAMED_EXTREMES(ull, unsigned long long)

__OFFLOAD_DEVICE int __hadd(int __x, int __y) { return ((long long)__x + __y) >> 1; }
__OFFLOAD_DEVICE int __rhadd(int __x, int __y) { return ((long long)__x + __y + 1) >> 1; }
__OFFLOAD_DEVICE unsigned __uhadd(unsigned __x, unsigned __y) { return ((long long)__x + __y) >> 1; }
__OFFLOAD_DEVICE unsigned __urhadd(unsigned __x, unsigned __y) { return ((long long)__x + __y + 1) >> 1; }
__OFFLOAD_DEVICE unsigned __sad(int __x, int __y, unsigned __sum) { return __sum + max(__x, __y) - min(__x, __y); }
__OFFLOAD_DEVICE unsigned __usad(unsigned __x, unsigned __y, unsigned __sum) {
  return __sum + max(__x, __y) - min(__x, __y);
}

__OFFLOAD_DEVICE unsigned __funnelshift_lc(unsigned __low, unsigned __high, unsigned __shift) {
  return __shift < 32 ? __funnelshift_l(__low, __high, __shift) : __low;
}
__OFFLOAD_DEVICE unsigned __funnelshift_rc(unsigned __low, unsigned __high, unsigned __shift) {
  return __shift < 32 ? __funnelshift_r(__low, __high, __shift) : __high;
}

/// The position of the `offset`-th set bit, counting up or down from `base`, or all ones if there is none.
__OFFLOAD_DEVICE unsigned __fns(unsigned __mask, unsigned __base, int __offset) {
  if (__offset == 0)
    return __mask >> __base & 1 ? __base : ~0u;
  for (int __left = abs(__offset); __base < 32; __base += __offset > 0 ? 1 : -1)
    if (__mask >> __base & 1 && --__left == 0)
      return __base;
  return ~0u;
}

__OFFLOAD_DEVICE int __double2hiint(double __x) { return __double_as_longlong(__x) >> 32; }
__OFFLOAD_DEVICE int __double2loint(double __x) { return __double_as_longlong(__x); }
__OFFLOAD_DEVICE double __hiloint2double(int __high, int __low) {
  return __longlong_as_double((uint64_t)__high << 32 | (unsigned)__low);
}
__OFFLOAD_DEVICE double __int2double_rn(int __x) { return __x; }
__OFFLOAD_DEVICE double __uint2double_rn(unsigned __x) { return __x; }

__OFFLOAD_TO_INTEGER(__float2ll, float, long long)
__OFFLOAD_TO_INTEGER(__float2ull, float, unsigned long long)
__OFFLOAD_TO_INTEGER(__double2uint, double, unsigned)
__OFFLOAD_TO_INTEGER(__double2ll, double, long long)
__OFFLOAD_TO_INTEGER(__double2ull, double, unsigned long long)

#define __OFFLOAD_TO_REAL(mode, name, from, to)                                                                        \
  __OFFLOAD_DEVICE to name##_##mode(from __x) { return __offload_to_real<to>(__x, __offload_##mode); }
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_REAL, __ll2float, long long, float)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_REAL, __ull2float, unsigned long long, float)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_REAL, __ll2double, long long, double)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_REAL, __ull2double, unsigned long long, double)

__OFFLOAD_DEVICE double __drcp_rn(double __x) { return 1 / __x; }
__OFFLOAD_DEVICE float __frsqrt_rn(float __x) { return 1 / sqrt((double)__x); }

#ifdef __AMDGPU__
#define __OFFLOAD_DIRECTED_AS(name, type, count, builtin)                                                              \
  __device__ type name __OFFLOAD_PARAMETERS_##count(type)                                                              \
      __attribute__((unavailable("AMD's GPUs round only to nearest")));
#else
#define __OFFLOAD_DIRECTED_AS(name, type, count, builtin)                                                              \
  __OFFLOAD_DEVICE type name __OFFLOAD_PARAMETERS_##count(type) { return builtin; }
#endif

// `ptx` is what NVIDIA's instructions call the mode, and `f` the letter of the type.
#define __OFFLOAD_DIRECTED_ARITHMETIC(mode, ptx, type, f, fma)                                                         \
  __OFFLOAD_DIRECTED_AS(__##f##add_##mode, type, 2, __nvvm_add_##ptx##_##f(__x, __y))                                  \
  __OFFLOAD_DIRECTED_AS(__##f##sub_##mode, type, 2, __nvvm_add_##ptx##_##f(__x, -__y))                                 \
  __OFFLOAD_DIRECTED_AS(__##f##mul_##mode, type, 2, __nvvm_mul_##ptx##_##f(__x, __y))                                  \
  __OFFLOAD_DIRECTED_AS(__##f##div_##mode, type, 2, __nvvm_div_##ptx##_##f(__x, __y))                                  \
  __OFFLOAD_DIRECTED_AS(__##f##rcp_##mode, type, 1, __nvvm_rcp_##ptx##_##f(__x))                                       \
  __OFFLOAD_DIRECTED_AS(__##f##sqrt_##mode, type, 1, __nvvm_sqrt_##ptx##_##f(__x))                                     \
  __OFFLOAD_DIRECTED_AS(__##fma##_##mode, type, 3, __nvvm_fma_##ptx##_##f(__x, __y, __z))
#define __OFFLOAD_DIRECTED(mode, ptx)                                                                                  \
  __OFFLOAD_TO_REAL(mode, __int2float, int, float)                                                                     \
  __OFFLOAD_TO_REAL(mode, __uint2float, unsigned, float)                                                               \
  __OFFLOAD_TO_REAL(mode, __double2float, double, float)                                                               \
  __OFFLOAD_DIRECTED_ARITHMETIC(mode, ptx, float, f, fmaf)                                                             \
  __OFFLOAD_DIRECTED_ARITHMETIC(mode, ptx, double, d, fma)
__OFFLOAD_DIRECTED(rz, rz)
__OFFLOAD_DIRECTED(ru, rp)
__OFFLOAD_DIRECTED(rd, rm)
