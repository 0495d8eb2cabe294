// Warps: votes, shuffles, matches and reductions.
#pragma once

// CUDA's masks have 32 bits. Where an AMD wavefront has 64 lanes, each half of it is a warp.
static constexpr int warpSize = 32;

#ifdef __AMDGPU__

__OFFLOAD_DEVICE unsigned __offload_wave_lane() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

__OFFLOAD_DEVICE unsigned __ballot_sync(unsigned __mask, int __predicate) {
  return __mask & (unsigned)(__builtin_amdgcn_ballot_w64(__predicate) >> (__offload_wave_lane() & 32));
}
__OFFLOAD_DEVICE unsigned __activemask() { return __ballot_sync(~0u, 1); }
__OFFLOAD_DEVICE int __any_sync(unsigned __mask, int __predicate) { return __ballot_sync(__mask, __predicate) != 0; }
__OFFLOAD_DEVICE int __all_sync(unsigned __mask, int __predicate) { return __ballot_sync(__mask, !__predicate) == 0; }
__OFFLOAD_DEVICE int __uni_sync(unsigned __mask, int __predicate) {
  return __all_sync(__mask, __predicate) | !__any_sync(__mask, __predicate);
}

__OFFLOAD_DEVICE void __syncwarp(unsigned = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// A lane whose source lies outside its segment of `width` lanes keeps its own value.
__OFFLOAD_DEVICE int __offload_shuffle_idx(unsigned, int __word, int __lane, int __width) {
  unsigned __source = (__offload_wave_lane() & -__width) | (__lane & (__width - 1));
  return __builtin_amdgcn_ds_bpermute(4 * __source, __word);
}
__OFFLOAD_DEVICE int __offload_shuffle_up(unsigned, int __word, int __delta, int __width) {
  int __self = __offload_wave_lane(), __source = __self - (__delta & 31);
  return __builtin_amdgcn_ds_bpermute(4 * (__source < (__self & -__width) ? __self : __source), __word);
}
__OFFLOAD_DEVICE int __offload_shuffle_down(unsigned, int __word, int __delta, int __width) {
  int __self = __offload_wave_lane(), __source = __self + (__delta & 31);
  return __builtin_amdgcn_ds_bpermute(4 * (__source > (__self | (__width - 1)) ? __self : __source), __word);
}
__OFFLOAD_DEVICE int __offload_shuffle_bfly(unsigned, int __word, int __bits, int __width) {
  int __self = __offload_wave_lane(), __source = __self ^ (__bits & 31);
  return __builtin_amdgcn_ds_bpermute(4 * (__source > (__self | (__width - 1)) ? __self : __source), __word);
}

#else

__OFFLOAD_DEVICE unsigned __ballot_sync(unsigned __mask, int __predicate) {
  return __nvvm_vote_ballot_sync(__mask, __predicate);
}
__OFFLOAD_DEVICE unsigned __activemask() { return __nvvm_activemask(); }
__OFFLOAD_DEVICE int __any_sync(unsigned __mask, int __predicate) { return __nvvm_vote_any_sync(__mask, __predicate); }
__OFFLOAD_DEVICE int __all_sync(unsigned __mask, int __predicate) { return __nvvm_vote_all_sync(__mask, __predicate); }
__OFFLOAD_DEVICE int __uni_sync(unsigned __mask, int __predicate) { return __nvvm_vote_uni_sync(__mask, __predicate); }
__OFFLOAD_DEVICE void __syncwarp(unsigned __mask = ~0u) { __nvvm_bar_warp_sync(__mask); }

// The last operand holds the bits that choose a segment, above the furthest lane that may be read within it.
#define __OFFLOAD_WORD_SHUFFLE(mode, furthest)                                                                         \
  __OFFLOAD_DEVICE int __offload_shuffle_##mode(unsigned __mask, int __word, int __operand, int __width) {             \
    return __nvvm_shfl_sync_##mode##_i32(__mask, __word, __operand, (warpSize - __width) << 8 | furthest);             \
  }
__OFFLOAD_WORD_SHUFFLE(idx, 31)
__OFFLOAD_WORD_SHUFFLE(up, 0)
__OFFLOAD_WORD_SHUFFLE(down, 31)
__OFFLOAD_WORD_SHUFFLE(bfly, 31)

#endif

// Overloads rather than a template, so that a bool or a short is promoted to int, as it is by CUDA's own.
#define __OFFLOAD_EACH_WARP_TYPE(define, ...)                                                                          \
  define(int, unsigned, __VA_ARGS__) define(unsigned, unsigned, __VA_ARGS__) define(float, unsigned, __VA_ARGS__)      \
      define(long, uint64_t, __VA_ARGS__) define(unsigned long, uint64_t, __VA_ARGS__)                                 \
          define(long long, uint64_t, __VA_ARGS__) define(unsigned long long, uint64_t, __VA_ARGS__)                   \
              define(double, uint64_t, __VA_ARGS__)

#define __OFFLOAD_SHUFFLE(type, bits, name, mode)                                                                      \
  __OFFLOAD_DEVICE type name(unsigned __mask, type __value, int __operand, int __width = warpSize) {                   \
    uint64_t __bits = __builtin_bit_cast(bits, __value), __high = 0;                                                   \
    unsigned __low = __offload_shuffle_##mode(__mask, (int)__bits, __operand, __width);                                \
    if constexpr (sizeof(type) == 8)                                                                                   \
      __high = __offload_shuffle_##mode(__mask, (int)(__bits >> 32), __operand, __width);                              \
    return __builtin_bit_cast(type, (bits)(__high << 32 | __low));                                                     \
  }
__OFFLOAD_EACH_WARP_TYPE(__OFFLOAD_SHUFFLE, __shfl_sync, idx)
__OFFLOAD_EACH_WARP_TYPE(__OFFLOAD_SHUFFLE, __shfl_up_sync, up)
__OFFLOAD_EACH_WARP_TYPE(__OFFLOAD_SHUFFLE, __shfl_down_sync, down)
__OFFLOAD_EACH_WARP_TYPE(__OFFLOAD_SHUFFLE, __shfl_xor_sync, bfly)

#if __CUDA_ARCH__ >= 700
__OFFLOAD_DEVICE unsigned __offload_match(unsigned __mask, unsigned __bits) {
  return __nvvm_match_any_sync_i32(__mask, __bits);
}
__OFFLOAD_DEVICE unsigned __offload_match(unsigned __mask, uint64_t __bits) {
  return __nvvm_match_any_sync_i64(__mask, __bits);
}
#else
template <class __T> __OFFLOAD_DEVICE unsigned __offload_match(unsigned __mask, __T __bits) {
  unsigned __same = 0;
  for (unsigned __rest = __ballot_sync(__mask, 1); __rest != 0; __rest &= __rest - 1)
    __same |= __shfl_sync(__mask, __bits, __builtin_ctz(__rest)) == __bits ? __rest & -__rest : 0;
  return __same;
}
#endif

#define __OFFLOAD_MATCH(type, bits, ...)                                                                               \
  __OFFLOAD_DEVICE unsigned __match_any_sync(unsigned __mask, type __value) {                                          \
    return __offload_match(__mask, __builtin_bit_cast(bits, __value));                                                 \
  }                                                                                                                    \
  __OFFLOAD_DEVICE unsigned __match_all_sync(unsigned __mask, type __value, int *__predicate) {                        \
    *__predicate = __match_any_sync(__mask, __value) == __ballot_sync(__mask, 1);                                      \
    return *__predicate ? __mask : 0;                                                                                  \
  }
__OFFLOAD_EACH_WARP_TYPE(__OFFLOAD_MATCH)

// From sm_80 on a reduction is one instruction. Elsewhere each lane reads every other lane's value in turn.
#if __CUDA_ARCH__ >= 800
#define __OFFLOAD_REDUCTION(name, instruction) __nvvm_redux_sync_##instruction(__value, __mask)
#else
#define __OFFLOAD_REDUCTION(name, instruction) __offload_reduce_##name##_by_shuffles(__mask, __value)
#endif

#define __OFFLOAD_REDUCE(name, type, instruction, combined)                                                            \
  __OFFLOAD_DEVICE type __offload_reduce_##name##_by_shuffles(unsigned __mask, type __value) {                         \
    unsigned __rest = __ballot_sync(__mask, 1);                                                                        \
    type __a = __shfl_sync(__mask, __value, __builtin_ctz(__rest));                                                    \
    while ((__rest &= __rest - 1) != 0) {                                                                              \
      type __b = __shfl_sync(__mask, __value, __builtin_ctz(__rest));                                                  \
      __a = combined;                                                                                                  \
    }                                                                                                                  \
    return __a;                                                                                                        \
  }                                                                                                                    \
  __OFFLOAD_DEVICE type __reduce_##name##_sync(unsigned __mask, type __value) {                                        \
    return __OFFLOAD_REDUCTION(name, instruction);                                                                     \
  }
__OFFLOAD_REDUCE(add, int, add, (int)((unsigned)__a + (unsigned)__b))
__OFFLOAD_REDUCE(add, unsigned, add, (__a + __b))
__OFFLOAD_REDUCE(min, int, min, (__a < __b ? __a : __b))
__OFFLOAD_REDUCE(min, unsigned, umin, (__a < __b ? __a : __b))
__OFFLOAD_REDUCE(max, int, max, (__a > __b ? __a : __b))
__OFFLOAD_REDUCE(max, unsigned, umax, (__a > __b ? __a : __b))
__OFFLOAD_REDUCE(and, unsigned, and, (__a & __b))
__OFFLOAD_REDUCE(or, unsigned, or, (__a | __b))
__OFFLOAD_REDUCE(xor, unsigned, xor, (__a ^ __b))
