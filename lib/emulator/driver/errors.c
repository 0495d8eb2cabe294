// LLVM's plugins pass on nothing of a failure but the driver's text for its code, so that text carries the whole
// report.
#include "errors.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local Status latest_code;
static _Thread_local char latest_text[REPORT_BYTES + 128];

// Callers recognise a failure by these names and words, which are the ones that NVIDIA's driver uses.
#define NAMED(code, summary) {code, "CUDA_" #code, summary}
static const struct Known {
  Status code;
  const char *name, *summary;
} known[] = {
    {STATUS_OK, "CUDA_SUCCESS", "no error"},
    NAMED(ERROR_INVALID_VALUE, "invalid argument"),
    NAMED(ERROR_OUT_OF_MEMORY, "out of memory"),
    NAMED(ERROR_NOT_INITIALIZED, "initialization error"),
    NAMED(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    NAMED(ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    NAMED(ERROR_INVALID_CONTEXT, "invalid device context"),
    NAMED(ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    NAMED(ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture"),
    NAMED(ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"),
    NAMED(ERROR_INVALID_HANDLE, "invalid resource handle"),
    NAMED(ERROR_NOT_FOUND, "named symbol not found"),
    NAMED(ERROR_NOT_READY, "device not ready"),
    NAMED(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    NAMED(ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    NAMED(ERROR_ASSERT, "device-side assert triggered"),
    NAMED(ERROR_HARDWARE_STACK_ERROR, "hardware stack error"),
    NAMED(ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    NAMED(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    NAMED(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    NAMED(ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"),
    NAMED(ERROR_NOT_SUPPORTED, "operation not supported"),
};

static struct Known look_up(Status code) {
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i].code == code)
      return known[i];
  return (struct Known){code, NULL, NULL};
}

const char *status_name(Status code) { return look_up(code).name; }

Status failure(Status code, const char *format, ...) {
  int length = snprintf(latest_text, sizeof latest_text, "%s: ", look_up(code).summary);
  va_list values;
  va_start(values, format);
  vsnprintf(latest_text + length, sizeof latest_text - length, format, values);
  va_end(values);
  return latest_code = code;
}

const char *failure_details(void) { return latest_code == STATUS_OK ? "" : strchr(latest_text, ':') + 2; }

const char *describe_status(Status code) {
  return code != STATUS_OK && code == latest_code ? latest_text : look_up(code).summary;
}
