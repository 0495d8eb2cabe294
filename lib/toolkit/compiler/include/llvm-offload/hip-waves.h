// HIP's votes and shuffles. CUDA's warp has 32 lanes on every device, but HIP's is the whole wavefront, which on many of
// AMD's GPUs has 64. So masks have 64 bits, and from here on CUDA's names mean HIP's functions.
#pragma once

// This is written for CUDA's warps, and so must be read first.
#include <cooperative_groups.h>

#if defined(__GFX6__) || defined(__GFX7__) || defined(__GFX8__) || defined(__GFX9__)
#define __OFFLOAD_WAVE_SIZE 64
#else
#define __OFFLOAD_WAVE_SIZE 32
#endif
static constexpr int __offload_wave_size = __OFFLOAD_WAVE_SIZE;

#ifdef __AMDGPU__
__OFFLOAD_DEVICE unsigned __lane_id() { return __offload_wave_lane(); }
__OFFLOAD_DEVICE unsigned long long __offload_wave_ballot(unsigned long long __mask, bool __predicate) {
  return __mask & __builtin_amdgcn_ballot_w64(__predicate);
}
__OFFLOAD_DEVICE int __offload_read_lane(unsigned long long, int __word, int __lane) {
  return __builtin_amdgcn_ds_bpermute(4 * __lane, __word);
}
#define __OFFLOAD_PRESENT ~0ull
#else
__OFFLOAD_DEVICE unsigned __lane_id() { return __nvvm_read_ptx_sreg_laneid(); }
__OFFLOAD_DEVICE unsigned long long __offload_wave_ballot(unsigned long long __mask, bool __predicate) {
  return __ballot_sync(__mask, __predicate);
}
__OFFLOAD_DEVICE int __offload_read_lane(unsigned long long __mask, int __word, int __lane) {
  return __shfl_sync(__mask, __word, __lane);
}
// HIP's functions without a mask act on the lanes that run them together.
#define __OFFLOAD_PRESENT __activemask()
#endif

__OFFLOAD_DEVICE unsigned long long __ballot(int __predicate) {
  return __offload_wave_ballot(__OFFLOAD_PRESENT, __predicate);
}
__OFFLOAD_DEVICE unsigned long long __ballot64(int __predicate) { return __ballot(__predicate); }
__OFFLOAD_DEVICE int __any(int __predicate) { return __ballot(__predicate) != 0; }
__OFFLOAD_DEVICE int __all(int __predicate) { return __ballot(!__predicate) == 0; }

template <class __T> __OFFLOAD_DEVICE __T __offload_from_lane(unsigned long long __mask, __T __value, int __lane) {
  int __words[(sizeof(__T) + 3) / 4] = {};
  __builtin_memcpy(__words, &__value, sizeof(__T));
#pragma unroll
  for (int &__word : __words)
    __word = __offload_read_lane(__mask, __word, __lane);
  __builtin_memcpy(&__value, __words, sizeof(__T));
  return __value;
}

// `source` is the lane to read. A lane whose source is outside its segment of `width` lanes keeps its own value.
#define __OFFLOAD_WAVE_SHUFFLE(name, source, isOutside)                                                                \
  template <class __T>                                                                                                 \
  __OFFLOAD_DEVICE __T __offload_wave##name(unsigned long long __mask, __T __value, int __operand,                     \
                                            int __width = __offload_wave_size) {                                       \
    if (__width > __offload_wave_size)                                                                                 \
      __offload_fail("a shuffle's width is at most this device's warpSize", __FILE__, __LINE__, #name);                \
    int __self = __lane_id(), __first = __self & -__width, __source = source;                                          \
    return __offload_from_lane(__mask, __value, isOutside ? __self : __source);                                        \
  }                                                                                                                    \
  template <class __T> __OFFLOAD_DEVICE __T name(__T __value, int __operand, int __width = __offload_wave_size) {      \
    return __offload_wave##name(__OFFLOAD_PRESENT, __value, __operand, __width);                                       \
  }
__OFFLOAD_WAVE_SHUFFLE(__shfl, __first + (__operand & (__width - 1)), false)
__OFFLOAD_WAVE_SHUFFLE(__shfl_up, __self - __operand, __source < __first)
__OFFLOAD_WAVE_SHUFFLE(__shfl_down, __self + __operand, __source >= __first + __width)
__OFFLOAD_WAVE_SHUFFLE(__shfl_xor, __self ^ __operand, __source >= __first + __width)

#define warpSize __offload_wave_size
#define __shfl_sync __offload_wave__shfl
#define __shfl_up_sync __offload_wave__shfl_up
#define __shfl_down_sync __offload_wave__shfl_down
#define __shfl_xor_sync __offload_wave__shfl_xor
#define __ballot_sync __offload_wave_ballot
#define __any_sync(mask, ...) (int)(__offload_wave_ballot(mask, __VA_ARGS__) != 0)
#define __all_sync(mask, ...) (int)(__offload_wave_ballot(mask, !(__VA_ARGS__)) == 0)

// With 32 lanes, CUDA's own forms of the rest are right. With 64 they would see half of the wavefront.
#if __OFFLOAD_WAVE_SIZE == 64
#define __activemask() __ballot(1)

template <class... __T>
__device__ int __offload_needs_32_lanes(__T...)
    __attribute__((unavailable("HIP's matches and warp reductions are not supported with 64 lanes")));
#define __match_any_sync __offload_needs_32_lanes
#define __match_all_sync __offload_needs_32_lanes
#define __reduce_add_sync __offload_needs_32_lanes
#define __reduce_min_sync __offload_needs_32_lanes
#define __reduce_max_sync __offload_needs_32_lanes
#define __reduce_and_sync __offload_needs_32_lanes
#define __reduce_or_sync __offload_needs_32_lanes
#define __reduce_xor_sync __offload_needs_32_lanes
#endif
