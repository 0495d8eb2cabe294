// assert for kernels. As in C, each inclusion looks at NDEBUG anew.
#include <llvm-offload/reports.h>

#undef assert

#if defined(NDEBUG)
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __offload_fail(#__VA_ARGS__, __FILE__, __LINE__, __func__))
#endif
