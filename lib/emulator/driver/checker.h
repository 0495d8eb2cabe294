#pragma once
#include "reports.h"

// One block from calloc; null if there is no memory.
struct Checker *new_checker(size_t shared_bytes);

// The scheduler's side. A phase is a group's work between two barriers.
void begin_checking_group(Runner *runner);
void check_barrier(Runner *runner);
void check_warp_operation(Runner *runner, unsigned first, uint32_t lanes);
void settle_checks(Runner *runner);

void note_atomic(Runner *runner);
void check_for_race(Runner *runner, uintptr_t address, size_t size, const Site *site, unsigned variable);

// Called by an image that was built for checking. `base` is the pointer that the address was computed from, and
// `local_size` its size if it is one of the thread's own variables.
void check_access(uintptr_t address, size_t size, uintptr_t base, size_t local_size, const Site *site);
void note_fence(void);
void note_return(void);

Phrase name_shared(const Runner *runner, unsigned variable, uintptr_t address);
