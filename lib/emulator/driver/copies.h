// Copies and fills, whoever orders them.
#pragma once
#include "errors.h"

typedef struct {
  char *destination;
  const char *source;
  size_t size;
} Copy;

// `height` rows of `width` elements, whose starts are `pitch` bytes apart.
typedef struct {
  char *destination;
  size_t pitch, element_bytes, width, height;
  uint32_t value;
} Fill;

// Whether the address is in device or managed memory, and not in pinned or ordinary host memory.
bool is_on_device(const void *address);
// Checks that each side which lies in the driver's memory fits its allocation, and counts the copy.
Status accept_copy(Copy copy);
Status check_fill(Fill fill);

// These take a Copy and a Fill, and run on any thread.
void copy_bytes(void *copy);
void fill_rows(void *fill);
// Runs one of those on a worker, where it fails if its memory has been freed since it was queued.
Status run_queued(void (*action)(void *), void *argument, const char *what);
