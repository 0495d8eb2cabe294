// The plugin passes on nothing of a failure but cuGetErrorString's text, so that text carries the whole report.
#include "errors.h"
#include <stdarg.h>
#include <stdio.h>

static _Thread_local CUresult latest_code;
static _Thread_local char latest_text[REPORT_BYTES + 128];

// Callers recognise a failure by these words, which are the ones that NVIDIA's driver uses.
static const char *summary_of(CUresult code) {
  static const struct {
    CUresult code;
    const char *text;
  } summaries[] = {
      {CUDA_SUCCESS, "no error"},
      {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
      {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
      {CUDA_ERROR_NOT_INITIALIZED, "initialization error"},
      {CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"},
      {CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"},
      {CUDA_ERROR_INVALID_CONTEXT, "invalid device context"},
      {CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"},
      {CUDA_ERROR_UNSUPPORTED_LIMIT, "limit is not supported on this architecture"},
      {CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported between these two devices"},
      {CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"},
      {CUDA_ERROR_NOT_FOUND, "named symbol not found"},
      {CUDA_ERROR_NOT_READY, "device not ready"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
      {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"},
      {CUDA_ERROR_ASSERT, "device-side assert triggered"},
      {CUDA_ERROR_HARDWARE_STACK_ERROR, "hardware stack error"},
      {CUDA_ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"},
      {CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"},
      {CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"},
      {CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"},
      {CUDA_ERROR_NOT_SUPPORTED, "operation not supported"},
  };
  for (size_t i = 0; i < sizeof summaries / sizeof *summaries; i++)
    if (summaries[i].code == code)
      return summaries[i].text;
  return NULL;
}

CUresult failure(CUresult code, const char *format, ...) {
  int length = snprintf(latest_text, sizeof latest_text, "%s: ", summary_of(code));
  va_list values;
  va_start(values, format);
  vsnprintf(latest_text + length, sizeof latest_text - length, format, values);
  va_end(values);
  return latest_code = code;
}

EXPORT CUresult cuGetErrorString(CUresult code, const char **text) {
  if (!text)
    return CUDA_ERROR_INVALID_VALUE;
  *text = code != CUDA_SUCCESS && code == latest_code ? latest_text : summary_of(code);
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
