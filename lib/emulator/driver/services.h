#pragma once
#include "errors.h"

// The driver's function that an image calls by this name, or null.
void *find_service(const char *name);
bool is_shared(uintptr_t address);
bool is_local(uintptr_t address);
