// How the driver's functions fail: with a code, and a text that the thread keeps until its next failure.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

// The numbers are those of NVIDIA's Status, so the CUDA face returns them as they are. The HSA face translates them.
typedef enum {
  STATUS_OK = 0,
  ERROR_INVALID_VALUE = 1,
  ERROR_OUT_OF_MEMORY = 2,
  ERROR_NOT_INITIALIZED = 3,
  ERROR_INVALID_DEVICE = 101,
  ERROR_INVALID_IMAGE = 200,
  ERROR_INVALID_CONTEXT = 201,
  ERROR_NO_BINARY_FOR_GPU = 209,
  ERROR_UNSUPPORTED_LIMIT = 215,
  ERROR_PEER_ACCESS_UNSUPPORTED = 217,
  ERROR_INVALID_HANDLE = 400,
  ERROR_NOT_FOUND = 500,
  ERROR_NOT_READY = 600,
  ERROR_ILLEGAL_ADDRESS = 700,
  ERROR_LAUNCH_OUT_OF_RESOURCES = 701,
  ERROR_ASSERT = 710,
  ERROR_HARDWARE_STACK_ERROR = 714,
  ERROR_ILLEGAL_INSTRUCTION = 715,
  ERROR_MISALIGNED_ADDRESS = 716,
  ERROR_LAUNCH_FAILED = 719,
  ERROR_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
  ERROR_NOT_SUPPORTED = 801,
} Status;

enum { REPORT_BYTES = 4096 };

// Returns the code, and keeps the details as this thread's latest failure.
__attribute__((format(printf, 2, 3))) Status failure(Status code, const char *format, ...);
// The details of this thread's latest failure.
const char *failure_details(void);
// NVIDIA's name for the code, or null.
const char *status_name(Status code);
// The code in words, and then the details if it is this thread's latest failure. Null for an unknown code.
const char *describe_status(Status code);

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    Status tried = (call);                                                                                             \
    if (tried != STATUS_OK)                                                                                            \
      return tried;                                                                                                    \
  } while (0)

#define REQUIRE(condition)                                                                                             \
  do {                                                                                                                 \
    if (!(condition))                                                                                                  \
      return failure(ERROR_INVALID_VALUE, "%s requires %s", __func__, #condition);                                     \
  } while (0)
