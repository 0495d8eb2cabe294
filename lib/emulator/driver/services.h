#pragma once
#include "errors.h"

// The driver's function that an image calls by this name, or null.
void *find_service(const char *name);
