#pragma once
#include "api.h"

enum { REPORT_BYTES = 4096 };

// Returns the code, and keeps the details for this thread's next cuGetErrorString.
__attribute__((format(printf, 2, 3))) CUresult failure(CUresult code, const char *format, ...);

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    CUresult tried = (call);                                                                                           \
    if (tried != CUDA_SUCCESS)                                                                                         \
      return tried;                                                                                                    \
  } while (0)

#define REQUIRE(condition)                                                                                             \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      return failure(CUDA_ERROR_INVALID_VALUE, "%s requires %s", __func__, #condition);                                \
  } while (0)
