// HIP's vector types have operators, which work on each element. Being templates, they lose to a source's own.
#pragma once

template <class __T, class... __Types> constexpr bool __offload_is_one_of = (__is_same(__T, __Types) || ...);

#define __OFFLOAD_WIDTHS(name) name##1, name##2, name##3, name##4
template <class __T>
concept __offload_vector =
    __offload_is_one_of<__T, __OFFLOAD_WIDTHS(char), __OFFLOAD_WIDTHS(uchar), __OFFLOAD_WIDTHS(short),
                        __OFFLOAD_WIDTHS(ushort), __OFFLOAD_WIDTHS(int), __OFFLOAD_WIDTHS(uint), __OFFLOAD_WIDTHS(long),
                        __OFFLOAD_WIDTHS(ulong), __OFFLOAD_WIDTHS(longlong), __OFFLOAD_WIDTHS(ulonglong),
                        __OFFLOAD_WIDTHS(float), __OFFLOAD_WIDTHS(double)>;

/// The other operand is a vector of the same type, or a number.
template <class __T, class __V>
concept __offload_operand_of = __is_same(__T, __V) || __is_arithmetic(__T);

/// A number is converted to the type of the elements, and stands for each.
template <class __V, class __T> __OFFLOAD_INLINE __V __offload_spread(__T __value) {
  if constexpr (__is_same(__T, __V))
    return __value;
  else if constexpr (decltype(__V::x) __x = __value; sizeof(__V) == sizeof __x)
    return {__x};
  else if constexpr (sizeof(__V) == 2 * sizeof __x)
    return {__x, __x};
  else if constexpr (sizeof(__V) == 3 * sizeof __x)
    return {__x, __x, __x};
  else
    return {__x, __x, __x, __x};
}

/// Calls `apply` with each element of `a` and the same element of `b`.
template <class __V, class __F> __OFFLOAD_INLINE void __offload_zip(__V &__a, __V __b, __F __apply) {
  __apply(__a.x, __b.x);
  if constexpr (requires { __a.y; })
    __apply(__a.y, __b.y);
  if constexpr (requires { __a.z; })
    __apply(__a.z, __b.z);
  if constexpr (requires { __a.w; })
    __apply(__a.w, __b.w);
}

#define __OFFLOAD_VECTOR_OPERATOR(sign, assignment)                                                                    \
  template <__offload_vector __V, __offload_operand_of<__V> __T>                                                       \
  __OFFLOAD_INLINE __V &operator assignment(__V & __a, __T __b) {                                                      \
    __offload_zip(__a, __offload_spread<__V>(__b), [](auto &__x, auto __y) { __x assignment __y; });                   \
    return __a;                                                                                                        \
  }                                                                                                                    \
  template <__offload_vector __V, __offload_operand_of<__V> __T>                                                       \
  __OFFLOAD_INLINE __V operator sign(__V __a, __T __b) {                                                               \
    return __a assignment __b;                                                                                         \
  }                                                                                                                    \
  template <class __T, __offload_vector __V>                                                                           \
    requires(__is_arithmetic(__T))                                                                                     \
  __OFFLOAD_INLINE __V operator sign(__T __a, __V __b) {                                                               \
    return __offload_spread<__V>(__a) sign __b;                                                                        \
  }
__OFFLOAD_VECTOR_OPERATOR(+, +=)
__OFFLOAD_VECTOR_OPERATOR(-, -=)
__OFFLOAD_VECTOR_OPERATOR(*, *=)
__OFFLOAD_VECTOR_OPERATOR(/, /=)
__OFFLOAD_VECTOR_OPERATOR(%, %=)
__OFFLOAD_VECTOR_OPERATOR(&, &=)
__OFFLOAD_VECTOR_OPERATOR(|, |=)
__OFFLOAD_VECTOR_OPERATOR(^, ^=)
__OFFLOAD_VECTOR_OPERATOR(<<, <<=)
__OFFLOAD_VECTOR_OPERATOR(>>, >>=)

template <__offload_vector __V> __OFFLOAD_INLINE __V operator-(__V __a) { return __a * -1; }
template <__offload_vector __V> __OFFLOAD_INLINE __V operator~(__V __a) { return __a ^ -1; }
template <__offload_vector __V> __OFFLOAD_INLINE bool operator==(__V __a, __V __b) {
  bool __same = true;
  __offload_zip(__a, __b, [&](auto __x, auto __y) { __same &= __x == __y; });
  return __same;
}
