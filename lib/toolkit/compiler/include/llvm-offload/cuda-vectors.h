// CUDA's vector types, with its alignments.
#pragma once

#define __OFFLOAD_VECTORS(name, type)                                                                                  \
  struct name##1 { type x; };                                                                                          \
  struct alignas(2 * sizeof(type)) name##2 { type x, y; };                                                             \
  struct name##3 { type x, y, z; };                                                                                    \
  struct alignas(sizeof(type) < 4 ? 4 * sizeof(type) : 16) name##4 { type x, y, z, w; };                               \
  __OFFLOAD_INLINE constexpr name##1 make_##name##1(type __x) { return {__x}; }                                        \
  __OFFLOAD_INLINE constexpr name##2 make_##name##2(type __x, type __y) { return {__x, __y}; }                         \
  __OFFLOAD_INLINE constexpr name##3 make_##name##3(type __x, type __y, type __z) { return {__x, __y, __z}; }          \
  __OFFLOAD_INLINE constexpr name##4 make_##name##4(type __x, type __y, type __z, type __w) {                          \
    return {__x, __y, __z, __w};                                                                                       \
  }

__OFFLOAD_VECTORS(char, signed char)
__OFFLOAD_VECTORS(uchar, unsigned char)
__OFFLOAD_VECTORS(short, short)
__OFFLOAD_VECTORS(ushort, unsigned short)
__OFFLOAD_VECTORS(int, int)
__OFFLOAD_VECTORS(uint, unsigned)
__OFFLOAD_VECTORS(long, long)
__OFFLOAD_VECTORS(ulong, unsigned long)
__OFFLOAD_VECTORS(longlong, long long)
__OFFLOAD_VECTORS(ulonglong, unsigned long long)
__OFFLOAD_VECTORS(float, float)
__OFFLOAD_VECTORS(double, double)

// nvcc's sources get these from the host's C library, and many rely on it.
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned __x = 1, unsigned __y = 1, unsigned __z = 1) : x(__x), y(__y), z(__z) {}
  __host__ __device__ constexpr dim3(uint3 __v) : x(__v.x), y(__v.y), z(__v.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
};
