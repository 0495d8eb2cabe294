// nvcuda::wmma, in which a warp multiplies small matrices.
#pragma once

#include <cooperative_groups.h>
#include <cuda_bf16.h>

#if defined(__OFFLOAD_TOOLKIT) && defined(__NVPTX__) && !defined(__LLVM_OFFLOAD_EMULATOR__)

// The toolkit's header uses the tensor cores.
#include_next <mma.h>

#else

// This one uses shuffles, which every device has. CUDA leaves open which lane holds which element.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

/// Rounds to the 10 fraction bits that a tf32 has, with ties away from zero.
__OFFLOAD_DEVICE float __float_to_tf32(float __x) {
  return isfinite(__x) ? __uint_as_float((__float_as_uint(__x) + 0x1000) & ~0x1fffu) : __x;
}

template <class __T> struct __stored {
  using __type = __T;
};
template <> struct __stored<precision::tf32> {
  using __type = float;
};

/// The lanes hold equal runs of the matrix's elements, taken row by row. For matrix_b it is column by column.
template <class __Use, int __M, int __N, int __K, class __T, class __Layout = void> struct fragment {
  using element_type = __T;
  using storage_element_type = typename __stored<__T>::__type;
  static constexpr int __lines = __is_same(__Use, matrix_b) ? __N : __M,
                       __length = __is_same(__Use, accumulator) ? __N : __K;
  static constexpr int num_elements = __lines * __length / warpSize, num_storage_elements = num_elements;

  storage_element_type x[num_elements];

  /// Where the calling lane's element `index` lies, in memory whose rows or columns are `stride` elements apart.
  __OFFLOAD_DEVICE size_t __offset(int __index, size_t __stride, bool __isRowMajor) {
    unsigned __position = cooperative_groups::__detail::__lane() * num_elements + __index;
    unsigned __line = __position / __length, __within = __position % __length;
    return __isRowMajor != __is_same(__Use, matrix_b) ? __line * __stride + __within : __within * __stride + __line;
  }

  /// Element `k` of a row of matrix_a, or of a column of matrix_b. All lanes must ask for the same `k`.
  __OFFLOAD_DEVICE_METHOD storage_element_type __fetch(int __line, int __k) const {
    auto __value = cooperative_groups::__detail::__shuffled<__offload_shuffle_idx>(~0u, x[__k % num_elements],
                                                                                   (__line * __K + __k) / num_elements);
    if constexpr (__is_same(__T, precision::tf32))
      return __uint_as_float(__float_as_uint(__value) & ~0x1fffu);
    return __value;
  }
};

template <class __Fragment>
__OFFLOAD_DEVICE void fill_fragment(__Fragment &__fragment, const typename __Fragment::storage_element_type &__value) {
  for (auto &__element : __fragment.x)
    __element = __value;
}

#ifdef __LLVM_OFFLOAD_EMULATOR__
// The checker holds the address and the stride to what the tensor cores need.
__attribute__((device)) void __check_matrix(const void *__start, unsigned __strideBytes,
                                            unsigned __fragmentBytes) __asm__("nvvm.matrix.check");
#else
__OFFLOAD_DEVICE void __check_matrix(const void *, unsigned, unsigned) {}
#endif

/// On NVIDIA's GPUs, every factor of halves takes 32 bytes in each lane.
template <class __Use, int __M, int __N, int __K, class __T, class __Layout>
__OFFLOAD_DEVICE void __check_layout(const fragment<__Use, __M, __N, __K, __T, __Layout> &__fragment,
                                     const void *__start, unsigned __stride) {
  constexpr bool __isRepeated = __is_same(__T, __half) && !__is_same(__Use, accumulator);
  __check_matrix(__start, __stride * sizeof __fragment.x[0], __isRepeated ? 32 : sizeof __fragment.x);
}

// Each load and store is the whole warp's, so it is ordered with what any lane does before and after it.

template <class __Fragment>
__OFFLOAD_DEVICE void load_matrix_sync(__Fragment &__fragment,
                                       const typename __Fragment::storage_element_type *__source, unsigned __stride,
                                       layout_t __layout) {
  __check_layout(__fragment, __source, __stride);
  __syncwarp();
  for (int __index = 0; __index < __Fragment::num_elements; __index++)
    __fragment.x[__index] = __source[__Fragment::__offset(__index, __stride, __layout == mem_row_major)];
  __syncwarp();
}

template <class __Use, int __M, int __N, int __K, class __T, class __Layout>
  requires(!__is_same(__Use, accumulator))
__OFFLOAD_DEVICE void load_matrix_sync(fragment<__Use, __M, __N, __K, __T, __Layout> &__fragment,
                                       const typename __stored<__T>::__type *__source, unsigned __stride) {
  load_matrix_sync(__fragment, __source, __stride, __is_same(__Layout, row_major) ? mem_row_major : mem_col_major);
}

template <int __M, int __N, int __K, class __T>
__OFFLOAD_DEVICE void store_matrix_sync(__T *__destination, const fragment<accumulator, __M, __N, __K, __T> &__fragment,
                                        unsigned __stride, layout_t __layout) {
  __check_layout(__fragment, __destination, __stride);
  __syncwarp();
  for (int __index = 0; __index < __fragment.num_elements; __index++)
    __destination[__fragment.__offset(__index, __stride, __layout == mem_row_major)] = __fragment.x[__index];
  __syncwarp();
}

/// d = a * b + c. `saturate` keeps the result finite, or within an int.
template <int __M, int __N, int __K, class __D, class __C, class __T, class __LayoutA, class __LayoutB>
__OFFLOAD_DEVICE void mma_sync(fragment<accumulator, __M, __N, __K, __D> &__d,
                               const fragment<matrix_a, __M, __N, __K, __T, __LayoutA> &__a,
                               const fragment<matrix_b, __M, __N, __K, __T, __LayoutB> &__b,
                               const fragment<accumulator, __M, __N, __K, __C> &__c, bool __saturate = false) {
  // float for halves, and otherwise a type that is at least as wide as the accumulator.
  using __Sum = decltype([] {
    if constexpr (__is_integral(__D))
      return 0ll;
    else if constexpr (__is_same(__D, double))
      return 0.0;
    else
      return 0.0f;
  }());
  constexpr int __count = __M * __N / warpSize;
  unsigned __first = cooperative_groups::__detail::__lane() * __count;
  __Sum __sums[__count];
  for (int __index = 0; __index < __count; __index++)
    __sums[__index] = (__Sum)__c.x[__index];
  // Sources unroll hundreds of these calls, and each would otherwise become over a hundred shuffles.
#pragma nounroll
  for (int __k = 0; __k < __K; __k++) {
    __Sum __factor = (__Sum)__a.__fetch(__first / __N, __k);
    for (int __index = 0; __index < __count; __index++)
      __sums[__index] += __factor * (__Sum)__b.__fetch(__first % __N + __index, __k);
  }
  constexpr __Sum __highest = __is_integral(__D) ? (__Sum)INT_MAX
                              : sizeof(__D) == 2 ? 65504
                              : sizeof(__D) == 4 ? (__Sum)FLT_MAX
                                                 : (__Sum)DBL_MAX;
  for (int __index = 0; __index < __count; __index++) {
    __Sum __sum = __sums[__index];
    if (__saturate)
      __sum = __sum != __sum ? 0 : min(max(__sum, -__highest - __is_integral(__D)), __highest);
    __d.x[__index] = (__D)__sum;
  }
}

} // namespace nvcuda::wmma

#endif
