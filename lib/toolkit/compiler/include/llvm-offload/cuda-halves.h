// A 16-bit floating-point type, its pair, and their functions. <cuda_fp16.h> and <cuda_bf16.h> each include this once,
// after naming the types. __OFFLOAD_NAMED(__float2, _rn) is then __float2half_rn or __float2bfloat16_rn.
//
// Arithmetic is done in float and rounded. A float has more than twice the bits, so that equals rounding once.

#define __OFFLOAD_BITS_OF __OFFLOAD_NAMED(__offload_, _bits)
#define __OFFLOAD_VALUE_OF __OFFLOAD_NAMED(__offload_, _value)

struct __OFFLOAD_HALF_RAW {
  unsigned short x;
};
struct alignas(4) __OFFLOAD_PAIR_RAW {
  unsigned short x, y;
};

struct __OFFLOAD_HALF {
  unsigned short __x;

  __OFFLOAD_HALF() = default;
  __OFFLOAD_METHOD constexpr __OFFLOAD_HALF(const __OFFLOAD_HALF_RAW &__raw) : __x(__raw.x) {}
  __OFFLOAD_METHOD __OFFLOAD_HALF(float __value) : __x(__OFFLOAD_BITS_OF(__value)) {}
  template <class __T>
    requires(__is_arithmetic(__T) || __is_enum(__T))
  __OFFLOAD_METHOD __OFFLOAD_HALF(__T __value) : __OFFLOAD_HALF(__offload_to_odd_float(__value)) {}
  __OFFLOAD_METHOD __OFFLOAD_HALF &operator=(const __OFFLOAD_HALF_RAW &__raw) { return __x = __raw.x, *this; }
  __OFFLOAD_METHOD void operator=(const __OFFLOAD_HALF_RAW &__raw) volatile { __x = __raw.x; }

  __OFFLOAD_METHOD constexpr operator __OFFLOAD_HALF_RAW() const { return {__x}; }
  __OFFLOAD_METHOD operator __OFFLOAD_HALF_RAW() const volatile { return {__x}; }
  __OFFLOAD_METHOD operator float() const { return __OFFLOAD_VALUE_OF(__x); }
  template <class __T>
    requires(__is_integral(__T) && !__is_same(__T, bool))
  __OFFLOAD_METHOD explicit operator __T() const {
    return __offload_to_integer<__T>(__OFFLOAD_VALUE_OF(__x), __offload_rz);
  }
};

struct alignas(4) __OFFLOAD_PAIR {
  __OFFLOAD_HALF x, y;

  __OFFLOAD_PAIR() = default;
  __OFFLOAD_METHOD constexpr __OFFLOAD_PAIR(const __OFFLOAD_HALF &__low, const __OFFLOAD_HALF &__high)
      : x(__low), y(__high) {}
  __OFFLOAD_METHOD constexpr __OFFLOAD_PAIR(const __OFFLOAD_PAIR_RAW &__raw)
      : x(__OFFLOAD_HALF_RAW{__raw.x}), y(__OFFLOAD_HALF_RAW{__raw.y}) {}
  __OFFLOAD_METHOD constexpr operator __OFFLOAD_PAIR_RAW() const { return {x.__x, y.__x}; }
};

// Conversions.

__OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__ushort_as_, )(unsigned short __bits) {
  return __OFFLOAD_HALF_RAW{__bits};
}
__OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__short_as_, )(short __bits) {
  return __OFFLOAD_NAMED(__ushort_as_, )(__bits);
}
__OFFLOAD_INLINE unsigned short __OFFLOAD_NAMED(__, _as_ushort)(__OFFLOAD_HALF __a) { return __a.__x; }
__OFFLOAD_INLINE short __OFFLOAD_NAMED(__, _as_short)(__OFFLOAD_HALF __a) { return __a.__x; }

__OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__float2, )(float __a) { return __a; }
__OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__double2, )(double __a) { return __a; }
__OFFLOAD_INLINE float __OFFLOAD_NAMED(__, 2float)(__OFFLOAD_HALF __a) { return __a; }
__OFFLOAD_INLINE signed char __OFFLOAD_NAMED(__, 2char_rz)(__OFFLOAD_HALF __a) { return (signed char)__a; }
__OFFLOAD_INLINE unsigned char __OFFLOAD_NAMED(__, 2uchar_rz)(__OFFLOAD_HALF __a) { return (unsigned char)__a; }

#define __OFFLOAD_TO_HALF(mode, name, type)                                                                            \
  __OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__##name##2, _##mode)(type __a) {                                    \
    float __exact = __offload_to_odd_float(__a), __nearest = __OFFLOAD_HALF(__exact);                                  \
    int __error = (__exact > __nearest) - (__exact < __nearest);                                                       \
    return __OFFLOAD_HALF_RAW{__offload_step(__OFFLOAD_BITS_OF(__exact), __error, __offload_##mode)};                  \
  }
#define __OFFLOAD_HALF_AND_INTEGER(mode, name, type)                                                                   \
  __OFFLOAD_TO_HALF(mode, name, type)                                                                                  \
  __OFFLOAD_INLINE type __OFFLOAD_NAMED(__, 2##name##_##mode)(__OFFLOAD_HALF __a) {                                    \
    return __offload_to_integer<type>((float)__a, __offload_##mode);                                                   \
  }
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_TO_HALF, float, float)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, short, short)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, ushort, unsigned short)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, int, int)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, uint, unsigned)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, ll, long long)
__OFFLOAD_EACH_ROUNDING(__OFFLOAD_HALF_AND_INTEGER, ull, unsigned long long)

// Making pairs, and taking them apart.

__OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(make_, 2)(__OFFLOAD_HALF __a, __OFFLOAD_HALF __b) { return {__a, __b}; }
__OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__halves2, 2)(__OFFLOAD_HALF __a, __OFFLOAD_HALF __b) {
  return {__a, __b};
}
__OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__float2, 2_rn)(float __a) { return {__a, __a}; }
__OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__floats2, 2_rn)(float __a, float __b) { return {__a, __b}; }
__OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__float22, 2_rn)(float2 __a) { return {__a.x, __a.y}; }
__OFFLOAD_INLINE float2 __OFFLOAD_NAMED(__, 22float2)(__OFFLOAD_PAIR __a) { return {__a.x, __a.y}; }
__OFFLOAD_INLINE __OFFLOAD_PAIR __lowhigh2highlow(__OFFLOAD_PAIR __a) { return {__a.y, __a.x}; }

#define __OFFLOAD_SIDE(side, member)                                                                                   \
  __OFFLOAD_INLINE float __##side##2float(__OFFLOAD_PAIR __a) { return __a.member; }                                   \
  __OFFLOAD_INLINE __OFFLOAD_HALF __OFFLOAD_NAMED(__##side##2, )(__OFFLOAD_PAIR __a) { return __a.member; }            \
  __OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__##side##2, 2)(__OFFLOAD_PAIR __a) {                                \
    return {__a.member, __a.member};                                                                                   \
  }                                                                                                                    \
  __OFFLOAD_INLINE __OFFLOAD_PAIR __OFFLOAD_NAMED(__##side##s2, 2)(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b) {           \
    return {__a.member, __b.member};                                                                                   \
  }
__OFFLOAD_SIDE(low, x)
__OFFLOAD_SIDE(high, y)

// Arithmetic. Each macro defines a function of halves, and one that applies it to both sides of pairs.

#define __OFFLOAD_UNARY(name, pairName, value)                                                                         \
  __OFFLOAD_INLINE __OFFLOAD_HALF name(__OFFLOAD_HALF __a) { return value; }                                           \
  __OFFLOAD_INLINE __OFFLOAD_PAIR pairName(__OFFLOAD_PAIR __a) { return {name(__a.x), name(__a.y)}; }
#define __OFFLOAD_BINARY(name, pairName, value)                                                                        \
  __OFFLOAD_INLINE __OFFLOAD_HALF name(__OFFLOAD_HALF __a, __OFFLOAD_HALF __b) {                                       \
    _Pragma("clang fp contract(off)") return value;                                                                    \
  }                                                                                                                    \
  __OFFLOAD_INLINE __OFFLOAD_PAIR pairName(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b) {                                   \
    return {name(__a.x, __b.x), name(__a.y, __b.y)};                                                                   \
  }
#define __OFFLOAD_TERNARY(name, pairName, value)                                                                       \
  __OFFLOAD_INLINE __OFFLOAD_HALF name(__OFFLOAD_HALF __a, __OFFLOAD_HALF __b, __OFFLOAD_HALF __c) { return value; }   \
  __OFFLOAD_INLINE __OFFLOAD_PAIR pairName(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b, __OFFLOAD_PAIR __c) {               \
    return {name(__a.x, __b.x, __c.x), name(__a.y, __b.y, __c.y)};                                                     \
  }

/// Clamps to [0, 1], and turns NaN into 0.
__OFFLOAD_INLINE __OFFLOAD_HALF __offload_clamp(__OFFLOAD_HALF __a) { return (float)__a > 0 ? fminf(__a, 1) : 0.0f; }

__OFFLOAD_INLINE __OFFLOAD_HALF __hfma(__OFFLOAD_HALF __a, __OFFLOAD_HALF __b, __OFFLOAD_HALF __c) {
#if __OFFLOAD_HAS_FMA
  return __builtin_bit_cast(__OFFLOAD_HALF, __builtin_elementwise_fma(__builtin_bit_cast(__OFFLOAD_NATIVE, __a),
                                                                      __builtin_bit_cast(__OFFLOAD_NATIVE, __b),
                                                                      __builtin_bit_cast(__OFFLOAD_NATIVE, __c)));
#else
  // The product is exact in a double. What the sum loses (by Knuth's two-sum) tells how to round it to odd.
  double __product = (double)__a * (double)__b, __sum = __product + (double)__c, __added = __sum - __product;
  double __lost = (__product - (__sum - __added)) + ((double)__c - __added);
  return __builtin_bit_cast(
      double, __offload_step(__builtin_bit_cast(uint64_t, __sum), (__lost > 0) - (__lost < 0), __offload_odd));
#endif
}

#define __OFFLOAD_ARITHMETIC(name, sign)                                                                               \
  __OFFLOAD_BINARY(name, name##2, (float)__a sign(float) __b)                                                          \
  __OFFLOAD_BINARY(name##_rn, name##2_rn, name(__a, __b))                                                              \
  __OFFLOAD_BINARY(name##_sat, name##2_sat, __offload_clamp(name(__a, __b)))
__OFFLOAD_ARITHMETIC(__hadd, +)
__OFFLOAD_ARITHMETIC(__hsub, -)
__OFFLOAD_ARITHMETIC(__hmul, *)
__OFFLOAD_BINARY(__hdiv, __h2div, (float)__a / (float)__b)
__OFFLOAD_INLINE __OFFLOAD_PAIR __hfma2(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b, __OFFLOAD_PAIR __c) {
#if __OFFLOAD_HAS_FMA
  typedef __OFFLOAD_NATIVE __Both __attribute__((ext_vector_type(2)));
  return __builtin_bit_cast(__OFFLOAD_PAIR,
                            __builtin_elementwise_fma(__builtin_bit_cast(__Both, __a), __builtin_bit_cast(__Both, __b),
                                                      __builtin_bit_cast(__Both, __c)));
#else
  return {__hfma(__a.x, __b.x, __c.x), __hfma(__a.y, __b.y, __c.y)};
#endif
}
__OFFLOAD_TERNARY(__hfma_sat, __hfma2_sat, __offload_clamp(__hfma(__a, __b, __c)))
__OFFLOAD_UNARY(__hneg, __hneg2, __OFFLOAD_NAMED(__ushort_as_, )(__a.__x ^ 0x8000))
__OFFLOAD_UNARY(__habs, __habs2, __OFFLOAD_NAMED(__ushort_as_, )(__a.__x & 0x7fff))

// All four hold -0 to be less than +0. The first two ignore a NaN, and the others return it.
__OFFLOAD_BINARY(__hmin, __hmin2, __builtin_elementwise_minimumnum((float)__a, (float)__b))
__OFFLOAD_BINARY(__hmax, __hmax2, __builtin_elementwise_maximumnum((float)__a, (float)__b))
__OFFLOAD_BINARY(__hmin_nan, __hmin2_nan, __builtin_elementwise_minimum((float)__a, (float)__b))
__OFFLOAD_BINARY(__hmax_nan, __hmax2_nan, __builtin_elementwise_maximum((float)__a, (float)__b))
__OFFLOAD_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(__a, __b, __c), __OFFLOAD_HALF(0.0f)))

/// a * b + c, where each pair is a complex number.
__OFFLOAD_INLINE __OFFLOAD_PAIR __hcmadd(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b, __OFFLOAD_PAIR __c) {
  return {__hfma(__hneg(__a.y), __b.y, __hfma(__a.x, __b.x, __c.x)), __hfma(__a.y, __b.x, __hfma(__a.x, __b.y, __c.y))};
}

#define __OFFLOAD_HALF_MATH(name, function) __OFFLOAD_UNARY(h##name, h2##name, function((float)__a))
__OFFLOAD_HALF_MATH(ceil, ceilf)
__OFFLOAD_HALF_MATH(floor, floorf)
__OFFLOAD_HALF_MATH(trunc, truncf)
__OFFLOAD_HALF_MATH(rint, rintf)
__OFFLOAD_HALF_MATH(sqrt, sqrtf)
__OFFLOAD_HALF_MATH(rsqrt, rsqrtf)
__OFFLOAD_HALF_MATH(rcp, 1 /)
__OFFLOAD_HALF_MATH(sin, sinf)
__OFFLOAD_HALF_MATH(cos, cosf)
__OFFLOAD_HALF_MATH(tanh, tanhf)
__OFFLOAD_HALF_MATH(tanh_approx, tanhf)
__OFFLOAD_HALF_MATH(exp, expf)
__OFFLOAD_HALF_MATH(exp2, exp2f)
__OFFLOAD_HALF_MATH(exp10, exp10f)
__OFFLOAD_HALF_MATH(log, logf)
__OFFLOAD_HALF_MATH(log2, log2f)
__OFFLOAD_HALF_MATH(log10, log10f)

// Comparisons. Those whose names end in u are also true when either side is NaN.

#define __OFFLOAD_HALF_COMPARISON(name, holds)                                                                         \
  __OFFLOAD_INLINE bool __h##name(__OFFLOAD_HALF __first, __OFFLOAD_HALF __second) {                                   \
    float __a = __first, __b = __second;                                                                               \
    return holds;                                                                                                      \
  }                                                                                                                    \
  __OFFLOAD_INLINE __OFFLOAD_PAIR __h##name##2(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b) {                               \
    return {(float)__h##name(__a.x, __b.x), (float)__h##name(__a.y, __b.y)};                                           \
  }                                                                                                                    \
  __OFFLOAD_INLINE unsigned __h##name##2_mask(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b) {                                \
    return 0xffffu * __h##name(__a.x, __b.x) | 0xffff0000u * __h##name(__a.y, __b.y);                                  \
  }                                                                                                                    \
  __OFFLOAD_INLINE bool __hb##name##2(__OFFLOAD_PAIR __a, __OFFLOAD_PAIR __b) {                                        \
    return __h##name##2_mask(__a, __b) == ~0u;                                                                         \
  }
#define __OFFLOAD_HALF_COMPARISONS(name, holds)                                                                        \
  __OFFLOAD_HALF_COMPARISON(name, holds) __OFFLOAD_HALF_COMPARISON(name##u, (holds) || __builtin_isunordered(__a, __b))
__OFFLOAD_HALF_COMPARISONS(eq, __a == __b)
__OFFLOAD_HALF_COMPARISONS(ne, __builtin_islessgreater(__a, __b))
__OFFLOAD_HALF_COMPARISONS(lt, __a < __b)
__OFFLOAD_HALF_COMPARISONS(le, __a <= __b)
__OFFLOAD_HALF_COMPARISONS(gt, __a > __b)
__OFFLOAD_HALF_COMPARISONS(ge, __a >= __b)

__OFFLOAD_INLINE bool __hisnan(__OFFLOAD_HALF __a) { return __hneu(__a, __a); }
__OFFLOAD_INLINE __OFFLOAD_PAIR __hisnan2(__OFFLOAD_PAIR __a) { return __hneu2(__a, __a); }
__OFFLOAD_INLINE int __hisinf(__OFFLOAD_HALF __a) { return __builtin_isinf_sign((float)__a); }

// Operators.

#define __OFFLOAD_OPERATOR(type, sign, function)                                                                       \
  __OFFLOAD_INLINE type operator sign(const type &__a, const type &__b) { return function(__a, __b); }                 \
  __OFFLOAD_INLINE type &operator sign## = (type & __a, const type &__b) { return __a = function(__a, __b); }
#define __OFFLOAD_RELATION(type, sign, function)                                                                       \
  __OFFLOAD_INLINE bool operator sign(const type &__a, const type &__b) { return function(__a, __b); }
#define __OFFLOAD_OPERATORS(type, b, two, divide, one)                                                                 \
  __OFFLOAD_OPERATOR(type, +, __hadd##two)                                                                             \
  __OFFLOAD_OPERATOR(type, -, __hsub##two)                                                                             \
  __OFFLOAD_OPERATOR(type, *, __hmul##two)                                                                             \
  __OFFLOAD_OPERATOR(type, /, divide)                                                                                  \
  __OFFLOAD_RELATION(type, ==, __h##b##eq##two)                                                                        \
  __OFFLOAD_RELATION(type, !=, __h##b##neu##two)                                                                       \
  __OFFLOAD_RELATION(type, <, __h##b##lt##two)                                                                         \
  __OFFLOAD_RELATION(type, <=, __h##b##le##two)                                                                        \
  __OFFLOAD_RELATION(type, >, __h##b##gt##two)                                                                         \
  __OFFLOAD_RELATION(type, >=, __h##b##ge##two)                                                                        \
  __OFFLOAD_INLINE type operator+(const type &__a) { return __a; }                                                     \
  __OFFLOAD_INLINE type operator-(const type &__a) { return __hneg##two(__a); }                                        \
  __OFFLOAD_INLINE type &operator++(type &__a) { return __a += one; }                                                  \
  __OFFLOAD_INLINE type &operator--(type &__a) { return __a -= one; }                                                  \
  __OFFLOAD_INLINE type operator++(type &__a, int) {                                                                   \
    type __old = __a;                                                                                                  \
    return ++__a, __old;                                                                                               \
  }                                                                                                                    \
  __OFFLOAD_INLINE type operator--(type &__a, int) {                                                                   \
    type __old = __a;                                                                                                  \
    return --__a, __old;                                                                                               \
  }

// A source that defines operators of its own turns these off.
#ifndef __OFFLOAD_NO_HALF_OPERATORS
__OFFLOAD_OPERATORS(__OFFLOAD_HALF, , , __hdiv, __OFFLOAD_HALF(1.0f))
#endif
#ifndef __OFFLOAD_NO_PAIR_OPERATORS
__OFFLOAD_OPERATORS(__OFFLOAD_PAIR, b, 2, __h2div, __OFFLOAD_PAIR(1.0f, 1.0f))
#endif

// Shuffles and atomics.

#define __OFFLOAD_HALF_SHUFFLE(name, type, bits)                                                                       \
  __OFFLOAD_DEVICE type name(unsigned __mask, type __value, int __operand, int __width = warpSize) {                   \
    return __builtin_bit_cast(type,                                                                                    \
                              (bits)name(__mask, (unsigned)__builtin_bit_cast(bits, __value), __operand, __width));    \
  }
#define __OFFLOAD_HALF_SHUFFLES(name)                                                                                  \
  __OFFLOAD_HALF_SHUFFLE(name, __OFFLOAD_HALF, uint16_t) __OFFLOAD_HALF_SHUFFLE(name, __OFFLOAD_PAIR, uint32_t)
// HIP's shuffles, which take any type, may have taken over these names.
#ifndef __shfl_sync
__OFFLOAD_HALF_SHUFFLES(__shfl_sync)
__OFFLOAD_HALF_SHUFFLES(__shfl_up_sync)
__OFFLOAD_HALF_SHUFFLES(__shfl_down_sync)
__OFFLOAD_HALF_SHUFFLES(__shfl_xor_sync)
#endif

__OFFLOAD_DEVICE __OFFLOAD_HALF atomicAdd(__OFFLOAD_HALF *__address, __OFFLOAD_HALF __value) {
  auto __addend = __builtin_bit_cast(__OFFLOAD_NATIVE, __value);
  return __builtin_bit_cast(__OFFLOAD_HALF, __scoped_atomic_fetch_add((__OFFLOAD_NATIVE *)__address, __addend,
                                                                      __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE));
}
__OFFLOAD_DEVICE __OFFLOAD_PAIR atomicAdd(__OFFLOAD_PAIR *__address, __OFFLOAD_PAIR __value) {
  return {atomicAdd(&__address->x, __value.x), atomicAdd(&__address->y, __value.y)};
}

#undef __OFFLOAD_HALF
#undef __OFFLOAD_PAIR
#undef __OFFLOAD_HALF_RAW
#undef __OFFLOAD_PAIR_RAW
#undef __OFFLOAD_NATIVE
#undef __OFFLOAD_HAS_FMA
#undef __OFFLOAD_NAMED
#undef __OFFLOAD_NO_HALF_OPERATORS
#undef __OFFLOAD_NO_PAIR_OPERATORS
