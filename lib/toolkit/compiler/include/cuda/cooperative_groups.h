// Cooperative groups: the grid, the block, tiles and coalesced groups, with their reductions, scans and copies.
// The guard is the toolkit's own, since the toolkit's other headers may find its copy of this one.
#ifndef _COOPERATIVE_GROUPS_H_
#define _COOPERATIVE_GROUPS_H_

#include <llvm-offload/cuda-grid.h>

namespace cooperative_groups {

namespace __detail {

__OFFLOAD_DEVICE unsigned __block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__OFFLOAD_DEVICE unsigned __block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__OFFLOAD_DEVICE unsigned __lane() { return __block_rank() % warpSize; }

/// The mask of the `size` lanes, a power of two, among which the calling lane is.
__OFFLOAD_DEVICE unsigned __tile_mask(unsigned __size) { return ~0u >> (warpSize - __size) << (__lane() & -__size); }

/// Moves a value of any type through a warp's shuffle, one word at a time.
template <int (*__shuffle)(unsigned, int, int, int), class __T>
__OFFLOAD_DEVICE __T __shuffled(unsigned __mask, __T __value, int __operand, int __width = warpSize) {
  if constexpr (sizeof(__T) == sizeof(int)) {
    return __builtin_bit_cast(__T, __shuffle(__mask, __builtin_bit_cast(int, __value), __operand, __width));
  } else {
    int __words[(sizeof(__T) + 3) / 4] = {};
    __builtin_memcpy(__words, &__value, sizeof(__T));
    for (int &__word : __words)
      __word = __shuffle(__mask, __word, __operand, __width);
    __builtin_memcpy((void *)&__value, __words, sizeof(__T));
    return __value;
  }
}

/// What every group within a block knows: its size, the caller's rank, and its place among its parent's parts.
struct __ranks {
  unsigned __size, __rank, __parts = 1, __part = 0;

  __OFFLOAD_DEVICE_METHOD unsigned size() const { return __size; }
  __OFFLOAD_DEVICE_METHOD unsigned num_threads() const { return __size; }
  __OFFLOAD_DEVICE_METHOD unsigned thread_rank() const { return __rank; }
  __OFFLOAD_DEVICE_METHOD unsigned meta_group_size() const { return __parts; }
  __OFFLOAD_DEVICE_METHOD unsigned meta_group_rank() const { return __part; }

  __OFFLOAD_DEVICE_METHOD __ranks __tile(unsigned __tileSize) const {
    return {__tileSize, __rank % __tileSize, (__size + __tileSize - 1) / __tileSize, __rank / __tileSize};
  }
};

} // namespace __detail

/// A block, or some lanes of a warp.
struct thread_group : __detail::__ranks {
  /// The lanes, or 0 for a whole block.
  unsigned __mask;

  __OFFLOAD_DEVICE_METHOD void sync() const { __mask == 0 ? __syncthreads() : __syncwarp(__mask); }
};

struct thread_block : thread_group {
  __OFFLOAD_DEVICE void sync() { __syncthreads(); }
  __OFFLOAD_DEVICE unsigned size() { return __detail::__block_size(); }
  __OFFLOAD_DEVICE unsigned num_threads() { return __detail::__block_size(); }
  __OFFLOAD_DEVICE unsigned thread_rank() { return __detail::__block_rank(); }
  __OFFLOAD_DEVICE dim3 group_index() { return blockIdx; }
  __OFFLOAD_DEVICE dim3 thread_index() { return threadIdx; }
  __OFFLOAD_DEVICE dim3 group_dim() { return blockDim; }
  __OFFLOAD_DEVICE dim3 dim_threads() { return blockDim; }
};

/// Older GPUs need this for tiles of several warps. Ours declare their own shared memory.
template <unsigned = 1024> struct block_tile_memory {};

__OFFLOAD_DEVICE thread_block this_thread_block() {
  return {{{__detail::__block_size(), __detail::__block_rank()}, 0}};
}
template <unsigned __N> __OFFLOAD_DEVICE thread_block this_thread_block(block_tile_memory<__N> &) {
  return this_thread_block();
}

struct grid_group {
  /// Only a cooperative launch keeps every block running. A grid of one block needs none.
  __OFFLOAD_DEVICE bool is_valid() { return num_blocks() == 1 || __offload_grid_barrier() != nullptr; }
  __OFFLOAD_DEVICE void sync() {
    if (!is_valid())
      __offload_fail("grid.sync() across several blocks needs a cooperative launch; add cooperative: true to its size",
                     __FILE__, __LINE__, "");
    __syncthreads();
    if (num_blocks() > 1) {
      if (__detail::__block_rank() == 0)
        __offload_meet_blocks(num_blocks());
      __syncthreads();
    }
  }
  __OFFLOAD_DEVICE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  __OFFLOAD_DEVICE unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  __OFFLOAD_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
  __OFFLOAD_DEVICE unsigned long long num_threads() { return size(); }
  __OFFLOAD_DEVICE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  __OFFLOAD_DEVICE dim3 block_index() { return blockIdx; }
  __OFFLOAD_DEVICE dim3 group_dim() { return gridDim; }
  __OFFLOAD_DEVICE dim3 dim_blocks() { return gridDim; }
  __OFFLOAD_DEVICE dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  __OFFLOAD_DEVICE dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }
};

__OFFLOAD_DEVICE grid_group this_grid() { return {}; }

/// Any lanes of one warp, ranked in order.
struct coalesced_group : thread_group {
  __OFFLOAD_DEVICE coalesced_group __of(unsigned __lanes, unsigned __parts = 1, unsigned __part = 0) {
    unsigned __size = __popc(__lanes), __rank = __popc(__lanes & ((1u << __detail::__lane()) - 1));
    return {{{__size, __rank, __parts, __part}, __lanes}};
  }

  /// The mask without the lanes of the first `count` ranks.
  __OFFLOAD_DEVICE_METHOD unsigned __from(unsigned __count) const {
    unsigned __rest = __mask;
    for (; __count > 0 && __rest != 0; __count--)
      __rest &= __rest - 1;
    return __rest;
  }

  /// Turns a bit for each lane into a bit for each rank.
  __OFFLOAD_DEVICE_METHOD unsigned __by_rank(unsigned __lanes) const {
    unsigned __ranks = 0;
    for (unsigned __rest = __mask, __bit = 1; __rest != 0; __rest &= __rest - 1, __bit *= 2)
      __ranks |= __lanes & __rest & -__rest ? __bit : 0;
    return __ranks;
  }

  __OFFLOAD_DEVICE_METHOD void sync() const { __syncwarp(__mask); }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl(__T __value, unsigned __source) const {
    return __detail::__shuffled<__offload_shuffle_idx>(__mask, __value, __builtin_ctz(__from(__source % __size)));
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl_up(__T __value, unsigned __delta) const {
    return shfl(__value, __delta <= __rank ? __rank - __delta : __rank);
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl_down(__T __value, unsigned __delta) const {
    return shfl(__value, __delta < __size - __rank ? __rank + __delta : __rank);
  }
  __OFFLOAD_DEVICE_METHOD int any(int __predicate) const { return __any_sync(__mask, __predicate); }
  __OFFLOAD_DEVICE_METHOD int all(int __predicate) const { return __all_sync(__mask, __predicate); }
  __OFFLOAD_DEVICE_METHOD unsigned ballot(int __predicate) const {
    return __by_rank(__ballot_sync(__mask, __predicate));
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD unsigned match_any(__T __value) const {
    return __by_rank(__match_any_sync(__mask, __value));
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD unsigned match_all(__T __value, int &__predicate) const {
    return __by_rank(__match_all_sync(__mask, __value, &__predicate));
  }
};

__OFFLOAD_DEVICE coalesced_group coalesced_threads() { return coalesced_group::__of(__activemask()); }

namespace __detail {

/// A tile within one warp. Its lanes are neighbours, so a shuffle needs no search for a rank's lane.
template <unsigned __N> struct __warp_tile : coalesced_group {
  __OFFLOAD_DEVICE_METHOD __warp_tile(__ranks __own) : coalesced_group{{__own, __tile_mask(__N)}} {}

  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl(__T __value, int __source) const {
    return __shuffled<__offload_shuffle_idx>(__mask, __value, __source, __N);
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl_up(__T __value, unsigned __delta) const {
    return __shuffled<__offload_shuffle_up>(__mask, __value, __delta, __N);
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl_down(__T __value, unsigned __delta) const {
    return __shuffled<__offload_shuffle_down>(__mask, __value, __delta, __N);
  }
  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl_xor(__T __value, unsigned __bits) const {
    return __shuffled<__offload_shuffle_bfly>(__mask, __value, __bits, __N);
  }
  __OFFLOAD_DEVICE_METHOD unsigned ballot(int __predicate) const {
    return __ballot_sync(__mask, __predicate) >> (__lane() & -__N);
  }
};

/// How often warps have reached the barrier of each tile of several warps. A block has at most 31 such tiles.
inline __OFFLOAD_DEVICE_METHOD unsigned *__arrivals() {
  __shared__ unsigned __counts[32];
  return __counts;
}

/// A tile of several warps, which meet in shared memory.
template <unsigned __N> struct __wide_tile : __ranks {
  static constexpr unsigned __warps = __N / warpSize;

  __OFFLOAD_DEVICE_METHOD __wide_tile(__ranks __own) : __ranks(__own) {}

  __OFFLOAD_DEVICE_METHOD void sync() const {
    unsigned *__count = __arrivals() + (1024 + __block_rank()) / __N;
    __threadfence_block();
    __syncwarp();
    if (__lane() == 0) {
      unsigned __round = atomicAdd_block(__count, 1) / __warps;
      while (atomicAdd_block(__count, 0) / __warps == __round) {
      }
    }
    __syncwarp();
    __threadfence_block();
  }

  /// Combines the values that one lane in each of the tile's warps `first` to `last` holds.
  template <class __T, class __Combine>
  __OFFLOAD_DEVICE_METHOD __T __across(__T __value, unsigned __holder, unsigned __first, unsigned __last,
                                       __Combine &&__combine) const {
    __shared__ __align__(alignof(__T)) char __bytes[32 * sizeof(__T)];
    __T *__slots = (__T *)__bytes + __block_rank() / __N * __warps;
    if (__lane() == __holder)
      __slots[__rank / warpSize] = __value;
    sync();
    for (__value = __slots[__first]; __first < __last;)
      __value = __combine(__value, __slots[++__first]);
    sync();
    return __value;
  }

  template <class __T> __OFFLOAD_DEVICE_METHOD __T shfl(__T __value, unsigned __source) const {
    unsigned __warp = __source % __N / warpSize;
    return __across(__value, __source % warpSize, __warp, __warp, [](__T __a, __T) { return __a; });
  }
  __OFFLOAD_DEVICE_METHOD int any(int __predicate) const {
    return __across(__any_sync(~0u, __predicate), 0, 0, __warps - 1, [](int __a, int __b) { return __a | __b; });
  }
  __OFFLOAD_DEVICE_METHOD int all(int __predicate) const { return !any(!__predicate); }
};

template <unsigned __N, bool = (__N > warpSize)> struct __tile_base {
  using __type = __warp_tile<__N>;
};
template <unsigned __N> struct __tile_base<__N, true> {
  using __type = __wide_tile<__N>;
};

} // namespace __detail

template <unsigned __N, class __Parent = void> struct thread_block_tile : thread_block_tile<__N> {
  using thread_block_tile<__N>::thread_block_tile;
};

template <unsigned __N> struct thread_block_tile<__N, void> : __detail::__tile_base<__N>::__type {
  static_assert(__N >= 1 && __N <= 1024 && (__N & (__N - 1)) == 0, "a tile's size must be a power of two, up to 1024");
  __OFFLOAD_DEVICE_METHOD explicit thread_block_tile(__detail::__ranks __own)
      : __detail::__tile_base<__N>::__type(__own) {}
  __OFFLOAD_DEVICE constexpr unsigned size() { return __N; }
  __OFFLOAD_DEVICE constexpr unsigned num_threads() { return __N; }
};

template <unsigned __N, class __Parent>
__OFFLOAD_DEVICE thread_block_tile<__N, __Parent> tiled_partition(const __Parent &__parent) {
  if constexpr (__N > warpSize && __is_same(__Parent, thread_block)) {
    __syncthreads();
    if (__parent.__rank < 32)
      __detail::__arrivals()[__parent.__rank] = 0;
    __syncthreads();
  }
  return thread_block_tile<__N, __Parent>(__parent.__tile(__N));
}

/// A tile of up to 32 threads, whose size is chosen at run time.
__OFFLOAD_DEVICE coalesced_group tiled_partition(const thread_group &__parent, unsigned __size) {
  __detail::__ranks __own = __parent.__tile(__size);
  if (__parent.__mask == 0)
    return {{__own, __detail::__tile_mask(__size)}};
  coalesced_group __lanes{__parent};
  unsigned __first = __own.__part * __size;
  return coalesced_group::__of(__lanes.__from(__first) & ~__lanes.__from(__first + __size), __own.__parts,
                               __own.__part);
}

__OFFLOAD_DEVICE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

template <class __Label>
__OFFLOAD_DEVICE coalesced_group labeled_partition(const coalesced_group &__parent, __Label __label) {
  unsigned __lanes = __match_any_sync(__parent.__mask, (unsigned long long)__label), __first = __lanes & -__lanes;
  unsigned __firsts = __ballot_sync(__parent.__mask, __first == 1u << __detail::__lane());
  return coalesced_group::__of(__lanes, __popc(__firsts), __popc(__firsts & (__first - 1)));
}

__OFFLOAD_DEVICE coalesced_group binary_partition(const coalesced_group &__parent, bool __predicate) {
  unsigned __chosen = __ballot_sync(__parent.__mask, __predicate);
  bool __isSplit = __chosen != 0 && __chosen != __parent.__mask;
  return coalesced_group::__of(__predicate ? __chosen : __parent.__mask & ~__chosen, 1 + __isSplit,
                               __isSplit && __predicate);
}

template <class __Group> __OFFLOAD_DEVICE void sync(const __Group &__group) { __group.sync(); }
template <class __Group> __OFFLOAD_DEVICE void synchronize(const __Group &__group) { __group.sync(); }
template <class __Group> __OFFLOAD_DEVICE auto thread_rank(const __Group &__group) { return __group.thread_rank(); }
template <class __Group> __OFFLOAD_DEVICE auto group_size(const __Group &__group) { return __group.size(); }

template <class __Group, class __Function, class... __Arguments>
__OFFLOAD_DEVICE void invoke_one(const __Group &__group, __Function &&__function, __Arguments &&...__arguments) {
  if (__group.thread_rank() == 0)
    __function(static_cast<__Arguments &&>(__arguments)...);
}

// Reductions and scans. As in CUDA, less and greater return one of their arguments, not a boolean.

#define __OFFLOAD_OPERATION(name, value)                                                                               \
  template <class __T> struct name {                                                                                   \
    __OFFLOAD_DEVICE_METHOD __T operator()(__T __a, __T __b) const { return value; }                                   \
  };
__OFFLOAD_OPERATION(plus, (__a + __b))
__OFFLOAD_OPERATION(less, (__b < __a ? __b : __a))
__OFFLOAD_OPERATION(greater, (__a < __b ? __b : __a))
__OFFLOAD_OPERATION(bit_and, (__a & __b))
__OFFLOAD_OPERATION(bit_or, (__a | __b))
__OFFLOAD_OPERATION(bit_xor, (__a ^ __b))

template <class __Group, class __T, class __Combine = plus<__T>>
__OFFLOAD_DEVICE __T inclusive_scan(const __Group &__group, __T __value, __Combine &&__combine = {}) {
  if constexpr (requires { __Group::__warps; }) {
    __value = inclusive_scan(tiled_partition<warpSize>(__group), __value, __combine);
    unsigned __warp = __group.__rank / warpSize;
    __T __before = __group.__across(__value, warpSize - 1, 0, max(__warp, 1u) - 1, __combine);
    return __warp == 0 ? __value : __T(__combine(__before, __value));
  } else {
    for (unsigned __delta = 1; __delta < __group.size(); __delta *= 2) {
      __T __before = __group.shfl_up(__value, __delta);
      if (__delta <= __group.__rank)
        __value = __combine(__before, __value);
    }
    return __value;
  }
}

template <class __Group, class __T, class __Combine = plus<__T>>
__OFFLOAD_DEVICE __T exclusive_scan(const __Group &__group, __T __value, __Combine &&__combine = {}) {
  __T __through = inclusive_scan(__group, __value, __combine);
  if constexpr (requires { __Group::__warps; }) {
    unsigned __previous = max(__group.__rank / warpSize, 1u) - 1;
    __T __carried = __group.__across(__through, warpSize - 1, __previous, __previous, __combine);
    __T __before = tiled_partition<warpSize>(__group).shfl_up(__through, 1);
    __value = __detail::__lane() == 0 ? __carried : __before;
  } else {
    __value = __group.shfl_up(__through, 1);
  }
  return __group.__rank == 0 ? __T{} : __value;
}

template <class __Group, class __T, class __Combine>
__OFFLOAD_DEVICE __T reduce(const __Group &__group, __T __value, __Combine &&__combine) {
  if constexpr (requires { __Group::__warps; }) {
    return __group.__across(reduce(tiled_partition<warpSize>(__group), __value, __combine), 0, 0, __Group::__warps - 1,
                            __combine);
  } else if constexpr (requires { __group.shfl_xor(__value, 1); }) {
    for (unsigned __bit = __Group::size() / 2; __bit > 0; __bit /= 2)
      __value = __combine(__value, __group.shfl_xor(__value, __bit));
    return __value;
  } else {
    return __group.shfl(inclusive_scan(__group, __value, __combine), __group.size() - 1);
  }
}

// Copies are made at once, so waiting for them is only a barrier.

template <class __Group, class __T>
__OFFLOAD_DEVICE void memcpy_async(const __Group &__group, __T *__destination, size_t __room, const __T *__source,
                                   size_t __count) {
  for (size_t __index = __group.thread_rank(); __index < min(__room, __count); __index += __group.size())
    __destination[__index] = __source[__index];
}
template <class __Group>
__OFFLOAD_DEVICE void memcpy_async(const __Group &__group, void *__destination, const void *__source, size_t __bytes) {
  memcpy_async(__group, (char *)__destination, __bytes, (const char *)__source, __bytes);
}
template <class __Group> __OFFLOAD_DEVICE void wait(const __Group &__group) { __group.sync(); }
template <unsigned, class __Group> __OFFLOAD_DEVICE void wait_prior(const __Group &__group) { __group.sync(); }

} // namespace cooperative_groups

#endif
