// assert for kernels. As in C, each inclusion looks at NDEBUG anew.
#include <llvm-offload/linkage.h>

#undef assert

#if defined(NDEBUG)
#define assert(...) ((void)0)
#elif defined(__AMDGPU__)
#define assert(...) ((__VA_ARGS__) ? (void)0 : __builtin_trap())
#else
__OFFLOAD_EXTERN __attribute__((noreturn)) void __assertfail(const char *__message, const char *__file, unsigned __line,
                                                             const char *__function, __SIZE_TYPE__ __characterSize);
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, __func__, 1))
#endif
