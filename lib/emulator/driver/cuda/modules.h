#pragma once
#include "../modules.h"
#include "contexts.h"

Status check_function(CUfunction function);
// The dynamic shared memory that a launch may ask for: what is left of 48 KiB, unless the function has opted in to
// more.
unsigned dynamic_shared_limit(const Function *function);
// How many such groups one multiprocessor holds at once.
unsigned resident_groups_per_core(const Function *function, unsigned group_size, size_t dynamic_shared_bytes);
