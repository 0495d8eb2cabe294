#pragma once
#include "errors.h"

// The driver's function that an image calls by this name, or null.
void *find_service(const char *name);
// Whether an address is in the running group's shared memory, and whether it is in the running thread's own.
bool is_shared(uintptr_t address);
bool is_local(uintptr_t address);
