#pragma once
#include "api.h"

// The driver's function that an image calls by this name, or null.
void *find_service(const char *name);
bool is_shared(uintptr_t address);
bool is_local(uintptr_t address);
// CUDA's vprintf: the values lie packed, each at its own alignment.
int print_formatted(const char *format, const char *values);
