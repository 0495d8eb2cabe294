// LLVM's plugins pass on nothing of a failure but the driver's text for its code, so that text carries the whole
// report.
#include "errors.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local Status latest_code;
static _Thread_local char latest_text[REPORT_BYTES + 128];

// Callers recognise a failure by these words, which are the ones that NVIDIA's driver uses.
static const char *summary_of(Status code) {
  static const struct {
    Status code;
    const char *text;
  } summaries[] = {
      {STATUS_OK, "no error"},
      {ERROR_INVALID_VALUE, "invalid argument"},
      {ERROR_OUT_OF_MEMORY, "out of memory"},
      {ERROR_NOT_INITIALIZED, "initialization error"},
      {ERROR_INVALID_DEVICE, "invalid device ordinal"},
      {ERROR_INVALID_IMAGE, "device kernel image is invalid"},
      {ERROR_INVALID_CONTEXT, "invalid device context"},
      {ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"},
      {ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture"},
      {ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"},
      {ERROR_INVALID_HANDLE, "invalid resource handle"},
      {ERROR_NOT_FOUND, "named symbol not found"},
      {ERROR_NOT_READY, "device not ready"},
      {ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
      {ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"},
      {ERROR_ASSERT, "device-side assert triggered"},
      {ERROR_HARDWARE_STACK_ERROR, "hardware stack error"},
      {ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"},
      {ERROR_MISALIGNED_ADDRESS, "misaligned address"},
      {ERROR_LAUNCH_FAILED, "unspecified launch failure"},
      {ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"},
      {ERROR_NOT_SUPPORTED, "operation not supported"},
  };
  for (size_t i = 0; i < sizeof summaries / sizeof *summaries; i++)
    if (summaries[i].code == code)
      return summaries[i].text;
  return NULL;
}

Status failure(Status code, const char *format, ...) {
  int length = snprintf(latest_text, sizeof latest_text, "%s: ", summary_of(code));
  va_list values;
  va_start(values, format);
  vsnprintf(latest_text + length, sizeof latest_text - length, format, values);
  va_end(values);
  return latest_code = code;
}

const char *failure_details(void) { return latest_code == STATUS_OK ? "" : strchr(latest_text, ':') + 2; }

const char *describe_status(Status code) {
  return code != STATUS_OK && code == latest_code ? latest_text : summary_of(code);
}
