// printf for kernels. A call copies its format and values into a ring in pinned host memory, and
// liboffload/kernel-output.ts formats them. AMD's own printf needs HIP's runtime, which liboffload does not use, and
// NVIDIA's drops lines without a word when its buffer is full.
#pragma once

#include <llvm-offload/reports.h>

#ifndef __AMDGPU__
// clang packs the builtin's arguments for vprintf, and checks them against the format.
#define printf __builtin_printf
#endif

// Stored images for AMD's GPUs have the smaller ring, and the host cannot tell them from new ones.
#if defined(__AMDGPU__) || defined(__OFFLOAD_EMULATED_AMD)
enum { __OFFLOAD_RING_BYTES = 1 << 20 };
#else
enum { __OFFLOAD_RING_BYTES = 8 << 20 };
#endif
enum { __OFFLOAD_LONGEST_STRING = 1 << 14 };

// A record is its length in a word, then the format, then each value: a string, or else 8 bytes. A NUL ends each text.
// The length is written last, and the host zeroes what it has read. The counts of bytes wrap around.
struct __offload_ring {
  unsigned __claimed_bytes, __placed_bytes, __read_bytes, __dropped_calls;
  unsigned __words[__OFFLOAD_RING_BYTES / 4];
};

// The host sets this when it loads the program. Under a host that does not know of it, it stays null.
static __OFFLOAD_ON_DEVICE
    __attribute__((nodebug, unused)) struct __offload_ring *__offload_output __asm__("__offload_output");

#ifdef __AMDGPU__
typedef __builtin_va_list __offload_values;
#define __OFFLOAD_TAKE(values, type) __builtin_va_arg(values, type)
#else
// vprintf's values lie packed, each at its own alignment.
typedef const char *__offload_values;
#define __OFFLOAD_TAKE(values, type)                                                                                   \
  (values += -(__UINTPTR_TYPE__)values % sizeof(type) + sizeof(type), *(type const *)(values - sizeof(type)))
#endif

#define __OFFLOAD_PRINTING static inline __OFFLOAD_ON_DEVICE __attribute__((nodebug))

// Counts the bytes of a record, and writes those that fall within `room`.
struct __offload_writer {
  unsigned __start, __length, __room;
};

__OFFLOAD_PRINTING void __offload_put(struct __offload_writer *__writer, char __byte) {
  if (__writer->__length < __writer->__room)
    ((char *)__offload_output->__words)[(__writer->__start + __writer->__length) % __OFFLOAD_RING_BYTES] = __byte;
  __writer->__length++;
}

// A text need not end within its precision. A negative one counts as none.
__OFFLOAD_PRINTING void __offload_put_text(struct __offload_writer *__writer, const char *__text, int __precision) {
  unsigned __room = (unsigned)__precision < __OFFLOAD_LONGEST_STRING ? __precision : __OFFLOAD_LONGEST_STRING;
  for (; __room > 0 && *__text; __room--)
    __offload_put(__writer, *__text++);
  __offload_put(__writer, 0);
}

__OFFLOAD_PRINTING void __offload_put_number(struct __offload_writer *__writer, long long __bits) {
#pragma nounroll
  for (int __shift = 0; __shift < 64; __shift += 8)
    __offload_put(__writer, (char)(__bits >> __shift));
}

__OFFLOAD_PRINTING int __offload_is_among(char __letter, const char *__letters) {
  while (*__letters && *__letters != __letter)
    __letters++;
  return *__letters != 0;
}

// Returns the record's length in bytes, rounded up to whole words.
__OFFLOAD_PRINTING __attribute__((noinline)) unsigned
__offload_write_record(unsigned __start, unsigned __room, const char *__format, __offload_values __values) {
  struct __offload_writer __writer = {__start, sizeof(unsigned), __room};
  __offload_put_text(&__writer, __format, -1);
  for (const char *__at = __format; *__at; __at += *__at != 0) {
    if (*__at != '%')
      continue;
    int __is_long = 0, __precision = -1;
    for (__at++; __offload_is_among(*__at, "-+ #0123456789.*"); __at++) {
      int __given = *__at == '*' ? __OFFLOAD_TAKE(__values, int) : *__at - '0';
      if (*__at == '*')
        __offload_put_number(&__writer, __given);
      if (*__at == '.')
        __precision = 0;
      else if (__precision >= 0 && __precision < __OFFLOAD_LONGEST_STRING)
        __precision = 10 * __precision + __given;
    }
    for (; __offload_is_among(*__at, "hlzjt"); __at++)
      __is_long = *__at != 'h';
    if (*__at == 's') {
      const char *__text = __OFFLOAD_TAKE(__values, const char *);
      __offload_put_text(&__writer, __text ? __text : "(null)", __precision);
    } else if (__offload_is_among(*__at, __is_long ? "diouxXpaAeEfFgG" : "paAeEfFgG")) {
      __offload_put_number(&__writer, __OFFLOAD_TAKE(__values, long long));
    } else if (__offload_is_among(*__at, "diouxXc")) {
      __offload_put_number(&__writer, __OFFLOAD_TAKE(__values, int));
    }
  }
  return (__writer.__length + 3) / 4 * 4;
}

// Room is claimed before a place is taken, so that a call which finds the ring full can give its claim back.
__OFFLOAD_PRINTING int __offload_print(const char *__format, __offload_values __values) {
  struct __offload_ring *__ring = __offload_output;
  if (!__ring || !__format)
    return -1;
  unsigned __length = __offload_write_record(0, 0, __format, __values);
  unsigned __claimed = __atomic_add_fetch(&__ring->__claimed_bytes, __length, __ATOMIC_RELAXED);
  if ((int)(__claimed - __atomic_load_n(&__ring->__read_bytes, __ATOMIC_RELAXED)) > __OFFLOAD_RING_BYTES) {
    __atomic_fetch_add(&__ring->__claimed_bytes, -__length, __ATOMIC_RELAXED);
    __atomic_fetch_add(&__ring->__dropped_calls, 1, __ATOMIC_RELAXED);
    return -1;
  }
  // GPUs before sm_70 have fences, but no atomics that acquire or release.
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  unsigned __start = __atomic_fetch_add(&__ring->__placed_bytes, __length, __ATOMIC_RELAXED);
  __offload_write_record(__start, __length, __format, __values);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  __atomic_store_n(&__ring->__words[__start % __OFFLOAD_RING_BYTES / 4], __length, __ATOMIC_RELAXED);
  return 0;
}

#ifdef __AMDGPU__
// Under its own name, clang and LLVM would turn calls into HIP's or OpenCL's printing.
#define printf __offload_printf

__OFFLOAD_PRINTING __attribute__((format(__printf__, 1, 2))) int __offload_printf(const char *__format, ...) {
  __builtin_va_list __values;
  __builtin_va_start(__values, __format);
  int __result = __offload_print(__format, __values);
  __builtin_va_end(__values);
  return __result;
}

#ifdef __HIP__
// For the source's host code, which is checked but never compiled.
__attribute__((host)) int __offload_printf(const char *, ...);
#endif
#else
// clang calls vprintf by itself. The compiler's reports.ts sends those calls here, and this one to the real vprintf.
__OFFLOAD_ON_DEVICE int __offload_driver_vprintf(const char *, const char *) __asm__("__offload_driver_vprintf");
__OFFLOAD_ON_DEVICE __attribute__((nodebug, noinline)) int
__offload_vprintf(const char *__format, const char *__values) __asm__("__offload_vprintf");
__OFFLOAD_ON_DEVICE int __offload_vprintf(const char *__format, const char *__values) {
  return __offload_output ? __offload_print(__format, __values) : __offload_driver_vprintf(__format, __values);
}
#endif
