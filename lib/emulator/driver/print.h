// A kernel's printf, and the buffer that holds its text.
#pragma once

// NVIDIA's default size for the buffer that holds a device's output until it is flushed.
enum { PRINT_BUFFER_BYTES = 1 << 20 };

// CUDA's vprintf: the values lie packed, each at its own alignment.
int print_formatted(const char *format, const char *values);
// Writes what the device's kernels have printed to the standard output.
void flush_printed(int device);
