// How a kernel tells the host that a check has failed. A trap would lose the context on NVIDIA's GPUs and abort the
// process on AMD's. So the thread writes a report into pinned host memory and ends; liboffload/kernel-reports.ts reads
// it.
#pragma once

#if defined(__CUDA__) || defined(__HIP__)
#define __OFFLOAD_ON_DEVICE __attribute__((device))
#define __OFFLOAD_FROM_DRIVER extern "C" __attribute__((host, device))
#else
#define __OFFLOAD_ON_DEVICE
#define __OFFLOAD_FROM_DRIVER extern
#endif

#ifdef __AMDGPU__
#define __OFFLOAD_THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define __OFFLOAD_GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#else
#define __OFFLOAD_THREAD(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define __OFFLOAD_GROUP(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
__OFFLOAD_FROM_DRIVER __attribute__((noreturn)) void __assertfail(const char *__message, const char *__file,
                                                                  unsigned __line, const char *__function,
                                                                  __SIZE_TYPE__ __characterSize);
#endif

// Whether a report is of an index that is out of range, and how that is given. A double is given by its bits.
enum { __OFFLOAD_NO_INDEX, __OFFLOAD_INTEGER_INDEX, __OFFLOAD_DOUBLE_INDEX };

#if defined(__LLVM_OFFLOAD_EMULATOR__) && !defined(__OFFLOAD_EMULATED_AMD)

// The emulator's CUDA driver survives an assertion, and unlike a report block it knows which launch has failed.
#define __offload_fail(problem, file, line, function) __assertfail(problem, file, line, function, 1)

__OFFLOAD_FROM_DRIVER __attribute__((noreturn)) void __offload_fail_with(const char *__problem, const char *__file,
                                                                         unsigned __line, const char *__function,
                                                                         int __index_kind, long __index, long __length);

#else

struct __offload_report_block {
  // The first thread to fail is reported. The low two bits are 0 while the block is empty, 1 while that thread writes
  // it, and 2 when it is whole. The other bits tell the thread's function from others.
  unsigned __state;
  // Set by a thread that failed in another function, and so perhaps in another kernel, and found the block taken.
  unsigned __failed_elsewhere;
  unsigned __line, __thread_id[3], __group_id[3];
  // The problem, the file and the function, each ended by a NUL.
  char __text[2048];
  // The host clears the kind, because images that were built before there was one leave it alone.
  int __index_kind;
  long __index, __length;
};

#ifdef __OFFLOAD_KEEP_REPORTS
__attribute__((used))
#endif
// The host sets this when it loads the program. Under a host that does not know of it, it stays null.
static __OFFLOAD_ON_DEVICE
    __attribute__((nodebug, unused)) struct __offload_report_block *__offload_reports __asm__("__offload_reports");

// Stops in the vendor's own way. For gfx11, LLVM 22 fails to compile a call that follows an inlined trap. For NVIDIA,
// ptxas 13.0 gives this function a negative size in the cubin unless it is inlined.
#ifdef __AMDGPU__
__attribute__((noinline))
#else
__attribute__((always_inline))
#endif
static __OFFLOAD_ON_DEVICE __attribute__((nodebug, unused, cold, noreturn)) void
__offload_stop(const char *__problem, const char *__file, unsigned __line, const char *__function) {
#ifdef __AMDGPU__
  __builtin_trap();
#else
  __assertfail(__problem, __file, __line, __function, 1);
#endif
}

static __OFFLOAD_ON_DEVICE __attribute__((nodebug, unused, noinline, cold)) void
__offload_write_report(const char *__problem, const char *__file, unsigned __line, const char *__function,
                       int __index_kind, long __index, long __length) {
  struct __offload_report_block *__block = __offload_reports;
  if (!__block)
    __offload_stop(__problem, __file, __line, __function);
  unsigned __found = 0, __tag = (unsigned)(__UINTPTR_TYPE__)__function << 2;
  if (!__atomic_compare_exchange_n(&__block->__state, &__found, __tag | 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    if ((__found & ~3u) != __tag)
      __atomic_store_n(&__block->__failed_elsewhere, 1, __ATOMIC_RELAXED);
    return;
  }
  __block->__line = __line;
  __block->__index_kind = __index_kind, __block->__index = __index, __block->__length = __length;
  __block->__thread_id[0] = __OFFLOAD_THREAD(x), __block->__group_id[0] = __OFFLOAD_GROUP(x);
  __block->__thread_id[1] = __OFFLOAD_THREAD(y), __block->__group_id[1] = __OFFLOAD_GROUP(y);
  __block->__thread_id[2] = __OFFLOAD_THREAD(z), __block->__group_id[2] = __OFFLOAD_GROUP(z);
  char *__end = __block->__text;
#pragma nounroll
  for (int __part = 0; __part < 3; __part++) {
    const char *__from = __part == 0 ? __problem : __part == 1 ? __file : __function;
#pragma nounroll
    for (unsigned __room = sizeof __block->__text / 3 - 1; __room > 0 && *__from; __room--)
      *__end++ = *__from++;
    *__end++ = 0;
  }
  __atomic_thread_fence(__ATOMIC_RELEASE);
  __atomic_store_n(&__block->__state, __tag | 2, __ATOMIC_RELAXED);
}

// Reports the problem, and ends the thread. On AMD's GPUs the rest of its wave ends too.
static inline __OFFLOAD_ON_DEVICE __attribute__((nodebug, always_inline, noreturn)) void
__offload_fail_with(const char *__problem, const char *__file, unsigned __line, const char *__function,
                    int __index_kind, long __index, long __length) {
  __offload_write_report(__problem, __file, __line, __function, __index_kind, __index, __length);
#if defined(__AMDGPU__)
  __builtin_amdgcn_endpgm();
#elif defined(__LLVM_OFFLOAD_EMULATOR__)
  // There a thread cannot exit from a recursive call. The driver sees the report, and ends the launch quietly.
  __offload_stop(__problem, __file, __line, __function);
#else
  __nvvm_exit();
#endif
}

#define __offload_fail(problem, file, line, function)                                                                  \
  __offload_fail_with(problem, file, line, function, __OFFLOAD_NO_INDEX, 0, 0)

#if defined(__CUDA__) || defined(__HIP__)
// For the source's host code, which is checked but never compiled.
__attribute__((host, noreturn)) void __offload_fail_with(const char *, const char *, unsigned, const char *, int, long,
                                                         long);
#endif

#endif
