// Conversions in each of CUDA's four rounding modes, made from the one mode that every device has: to nearest.
#pragma once

/// `__offload_odd` picks the neighbour whose last bit is 1. A value that was rounded so can be rounded again, to at
/// least two bits fewer, and gives what rounding the original would.
enum __offload_rounding { __offload_rn, __offload_rz, __offload_ru, __offload_rd, __offload_odd };

#define __OFFLOAD_EACH_ROUNDING(define, ...)                                                                           \
  define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(ru, __VA_ARGS__) define(rd, __VA_ARGS__)

/// Unlike a cast, this is defined for every value. It saturates.
/// NaN gives 0, or the top bit alone where either type has 64 bits.
template <class __Integer, class __Real>
__OFFLOAD_INLINE __Integer __offload_to_integer(__Real __x, __offload_rounding __mode) {
  constexpr __Integer __lowest = __Integer(-1) < 0 ? __Integer(1ull << (8 * sizeof(__Integer) - 1)) : 0,
                      __highest = ~__lowest;
  if (__x != __x)
    return sizeof(__Integer) == 8 || sizeof(__Real) == 8 ? __Integer(1ull << (8 * sizeof(__Integer) - 1)) : 0;
  __x = __mode == __offload_rn   ? rint(__x)
        : __mode == __offload_rz ? trunc(__x)
        : __mode == __offload_ru ? ceil(__x)
                                 : floor(__x);
  return __x <= (__Real)__lowest ? __lowest : __x >= (__Real)__highest ? __highest : (__Integer)__x;
}

#define __OFFLOAD_TO_INTEGER_IN(mode, name, from, to)                                                                  \
  __OFFLOAD_DEVICE to name##_##mode(from __x) { return __offload_to_integer<to>(__x, __offload_##mode); }
#define __OFFLOAD_TO_INTEGER(name, from, to) __OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_INTEGER_IN, name, from, to)

/// Turns the bits of the nearest float into those that `mode` chooses. `error` has the sign of exact - nearest.
template <class __Bits>
__OFFLOAD_INLINE __Bits __offload_step(__Bits __nearest, int __error, __offload_rounding __mode) {
  if (__error == 0 || __mode == __offload_rn)
    return __nearest;
  bool __isNegative = __nearest >> (8 * sizeof(__Bits) - 1);
  __Bits __towardZero = __nearest - ((__error > 0) == __isNegative);
  if (__mode == __offload_odd)
    return __towardZero | 1;
  return __towardZero + (__mode == (__isNegative ? __offload_rd : __offload_ru));
}

/// Any number as a float or a double.
template <class __Real, class __T> __OFFLOAD_INLINE __Real __offload_to_real(__T __x, __offload_rounding __mode) {
  __Real __nearest = __x;
  // The largest integers round up to a power of two that their own type cannot hold.
  bool __isBeyond = false;
  if constexpr (__is_integral(__T))
    __isBeyond = __nearest >= (__T(-1) < 0 ? 1 : 2) * (__Real)(1ull << (8 * sizeof(__T) - 1));
  int __error = __isBeyond ? -1 : (__x > (__T)__nearest) - (__x < (__T)__nearest);
  if constexpr (sizeof(__Real) == 4)
    return __builtin_bit_cast(float, __offload_step(__builtin_bit_cast(uint32_t, __nearest), __error, __mode));
  else
    return __builtin_bit_cast(double, __offload_step(__builtin_bit_cast(uint64_t, __nearest), __error, __mode));
}

/// Any number as a float that rounds to a half, a bfloat16 or an fp8 just as the number itself does.
template <class __T> __OFFLOAD_INLINE float __offload_to_odd_float(__T __x) {
  return __offload_to_real<float>(+__x, __offload_odd);
}
