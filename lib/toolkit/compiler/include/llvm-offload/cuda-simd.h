// CUDA's SIMD intrinsics, which treat a 32-bit word as two halfwords or four bytes, and its dot products.
#pragma once

template <class __Part> __OFFLOAD_DEVICE int __offload_part(unsigned __word, int __index) {
  return (__Part)(__word >> 8 * sizeof(__Part) * __index);
}

template <class __Part> __OFFLOAD_DEVICE int __offload_saturate(int __value) {
  constexpr int __count = 1 << 8 * sizeof(__Part), __lowest = __Part(-1) < 0 ? -__count / 2 : 0;
  return min(max(__value, __lowest), __lowest + __count - 1);
}

// `value` is an expression of __a, __b and __c, which are the parts at one position of the words __x, __y and __z.
#define __OFFLOAD_PARTWISE(name, part, count, value)                                                                   \
  __OFFLOAD_DEVICE unsigned name __OFFLOAD_PARAMETERS_##count(unsigned) {                                              \
    using __Part = part;                                                                                               \
    unsigned __words[3] = {__OFFLOAD_LIST(__OFFLOAD_ARGUMENTS_##count)}, __result = 0;                                 \
    for (int __index = 0, __bits = 8 * sizeof(part); __index < 4 / sizeof(part); __index++) {                          \
      int __a = __offload_part<part>(__words[0], __index), __b = __offload_part<part>(__words[1], __index),            \
          __c = __offload_part<part>(__words[2], __index);                                                             \
      __result |= (unsigned)((value) & ((1 << __bits) - 1)) << __bits * __index;                                       \
    }                                                                                                                  \
    return __result;                                                                                                   \
  }
#define __OFFLOAD_LIST(arguments) __OFFLOAD_UNWRAP arguments
#define __OFFLOAD_UNWRAP(...) __VA_ARGS__

#define __OFFLOAD_SIGNED(name, ...)                                                                                    \
  __OFFLOAD_PARTWISE(name##2, int16_t, __VA_ARGS__) __OFFLOAD_PARTWISE(name##4, int8_t, __VA_ARGS__)
#define __OFFLOAD_UNSIGNED(name, ...)                                                                                  \
  __OFFLOAD_PARTWISE(name##2, uint16_t, __VA_ARGS__) __OFFLOAD_PARTWISE(name##4, uint8_t, __VA_ARGS__)
#define __OFFLOAD_EITHER(name, value) __OFFLOAD_SIGNED(name##s, 2, value) __OFFLOAD_UNSIGNED(name##u, 2, value)
#define __OFFLOAD_COMPARISON(name, holds)                                                                              \
  __OFFLOAD_EITHER(__vset##name, (holds)) __OFFLOAD_EITHER(__vcmp##name, -(holds))

__OFFLOAD_SIGNED(__vabs, 1, abs(__a))
__OFFLOAD_SIGNED(__vabsss, 1, __offload_saturate<__Part>(abs(__a)))
__OFFLOAD_SIGNED(__vneg, 1, -__a)
__OFFLOAD_SIGNED(__vnegss, 1, __offload_saturate<__Part>(-__a))
__OFFLOAD_SIGNED(__vadd, 2, __a + __b)
__OFFLOAD_SIGNED(__vaddss, 2, __offload_saturate<__Part>(__a + __b))
__OFFLOAD_UNSIGNED(__vaddus, 2, __offload_saturate<__Part>(__a + __b))
__OFFLOAD_SIGNED(__vsub, 2, __a - __b)
__OFFLOAD_SIGNED(__vsubss, 2, __offload_saturate<__Part>(__a - __b))
__OFFLOAD_UNSIGNED(__vsubus, 2, __offload_saturate<__Part>(__a - __b))
__OFFLOAD_UNSIGNED(__vhaddu, 2, (__a + __b) / 2)
__OFFLOAD_EITHER(__vavg, (__a + __b + (__a + __b >= 0)) >> 1)
__OFFLOAD_EITHER(__vabsdiff, abs(__a - __b))
__OFFLOAD_EITHER(__vmin, min(__a, __b))
__OFFLOAD_EITHER(__vmax, max(__a, __b))
__OFFLOAD_COMPARISON(lt, __a < __b)
__OFFLOAD_COMPARISON(le, __a <= __b)
__OFFLOAD_COMPARISON(gt, __a > __b)
__OFFLOAD_COMPARISON(ge, __a >= __b)
__OFFLOAD_UNSIGNED(__vseteq, 2, __a == __b)
__OFFLOAD_UNSIGNED(__vsetne, 2, __a != __b)
__OFFLOAD_UNSIGNED(__vcmpeq, 2, -(__a == __b))
__OFFLOAD_UNSIGNED(__vcmpne, 2, -(__a != __b))

// The instructions for dynamic programming: the extreme of three values, or of a sum and a value.
#define __OFFLOAD_WHOLE(name, type, count, value)                                                                      \
  __OFFLOAD_DEVICE type name __OFFLOAD_PARAMETERS_##count(type) { return value; }
#define __OFFLOAD_OF_THREE(name, ofWords, ofParts)                                                                     \
  __OFFLOAD_WHOLE(name##_s32, int, 3, ofWords)                                                                         \
  __OFFLOAD_WHOLE(name##_u32, unsigned, 3, ofWords)                                                                    \
  __OFFLOAD_WHOLE(name##_s32_relu, int, 3, max(ofWords, 0))                                                            \
  __OFFLOAD_PARTWISE(name##_s16x2, int16_t, 3, ofParts)                                                                \
  __OFFLOAD_PARTWISE(name##_u16x2, uint16_t, 3, ofParts)                                                               \
  __OFFLOAD_PARTWISE(name##_s16x2_relu, int16_t, 3, max(ofParts, 0))
#define __OFFLOAD_DYNAMIC_PROGRAMMING(extreme)                                                                         \
  __OFFLOAD_WHOLE(__vi##extreme##_s32_relu, int, 2, max(extreme(__x, __y), 0))                                         \
  __OFFLOAD_PARTWISE(__vi##extreme##_s16x2_relu, int16_t, 2, max(extreme(__a, __b), 0))                                \
  __OFFLOAD_OF_THREE(__vi##extreme##3, extreme(extreme(__x, __y), __z), extreme(extreme(__a, __b), __c))               \
  __OFFLOAD_OF_THREE(__viadd##extreme, extreme((decltype(__z))((unsigned)__x + __y), __z),                             \
                     extreme((__Part)(__a + __b), __c))
__OFFLOAD_DYNAMIC_PROGRAMMING(min)
__OFFLOAD_DYNAMIC_PROGRAMMING(max)

/// `sum` plus the products of the parts of `x` with the bytes of `y`.
template <class __Part, class __Byte>
__OFFLOAD_DEVICE unsigned __offload_dot(unsigned __x, unsigned __y, unsigned __sum) {
  for (int __index = 0; __index < 4 / sizeof(__Part); __index++)
    __sum += __offload_part<__Part>(__x, __index) * __offload_part<__Byte>(__y, __index);
  return __sum;
}

#define __OFFLOAD_DOT(name, word, part, byte, partVector, byteVector, shift)                                           \
  __OFFLOAD_DEVICE word name(word __x, word __y, word __sum) {                                                         \
    return __offload_dot<part, byte>(__x, __y >> shift, __sum);                                                        \
  }                                                                                                                    \
  __OFFLOAD_DEVICE word name(partVector __x, byteVector __y, word __sum) {                                             \
    return name(__builtin_bit_cast(word, __x), __builtin_bit_cast(word, __y), __sum);                                  \
  }
__OFFLOAD_DOT(__dp4a, int, int8_t, int8_t, char4, char4, 0)
__OFFLOAD_DOT(__dp4a, unsigned, uint8_t, uint8_t, uchar4, uchar4, 0)
__OFFLOAD_DOT(__dp2a_lo, int, int16_t, int8_t, short2, char4, 0)
__OFFLOAD_DOT(__dp2a_lo, unsigned, uint16_t, uint8_t, ushort2, uchar4, 0)
__OFFLOAD_DOT(__dp2a_hi, int, int16_t, int8_t, short2, char4, 16)
__OFFLOAD_DOT(__dp2a_hi, unsigned, uint16_t, uint8_t, ushort2, uchar4, 16)

// Sums of absolute differences.
__OFFLOAD_DEVICE unsigned __vsads2(unsigned __x, unsigned __y) {
  return __dp2a_lo(__vabsdiffs2(__x, __y), 0x0101u, 0u);
}
__OFFLOAD_DEVICE unsigned __vsadu2(unsigned __x, unsigned __y) {
  return __dp2a_lo(__vabsdiffu2(__x, __y), 0x0101u, 0u);
}
__OFFLOAD_DEVICE unsigned __vsads4(unsigned __x, unsigned __y) {
  return __dp4a(__vabsdiffs4(__x, __y), 0x01010101u, 0u);
}
__OFFLOAD_DEVICE unsigned __vsadu4(unsigned __x, unsigned __y) {
  return __dp4a(__vabsdiffu4(__x, __y), 0x01010101u, 0u);
}
