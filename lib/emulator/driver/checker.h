// The checker, which LLVM_OFFLOAD_CHECK turns on, as the rest of the driver sees it.
#pragma once
#include "reports.h"

// For memory, copies and fills, so that the checker knows which bytes have been written. They take any address, and do
// nothing while the checker is off.
void note_written(const void *start, size_t size);
void note_copied(const void *destination, const void *source, size_t size);
void note_freed(const void *start, size_t size);

// The bounds that this thread has declared for the arrays of its next launch, or null. The caller frees them.
struct Views *take_views(void);
// Before a launch's first group runs, and after its last. The second may fail the launch.
void begin_checking_launch(Grid *grid);
void end_checking_launch(Grid *grid);

// For a runner. Starting waits for its turn, since a checked launch runs one group at a time, and returns false if
// memory has run out. Stopping a runner that has no checker does nothing.
bool start_checker(Runner *runner);
void stop_checker(Runner *runner);

// For the scheduler.
void begin_checking_group(Runner *runner);
void let_other_groups_run(Runner *runner);
void check_barrier(Runner *runner);
void check_warp_operation(Runner *runner, unsigned first, uint32_t lanes, SiteKind kind);
// A warp has come to a named barrier. If that `opens`, the `waiting` warps learn of all that have come.
void order_warps(Runner *runner, unsigned barrier, unsigned warp, bool opens, uint32_t waiting);
// Judges the last store, if it overwrote another thread's. Call it before anything else can change the memory.
void settle_overwrite(Runner *runner);

// For the code that image/instrument.ts and image/convergence.ts add to a kernel, where each is described.
void check_access(uintptr_t address, size_t size, uintptr_t base, size_t local_size, const Site *site);
void note_fence(uint32_t reaches_other_groups);
uint64_t note_entry(uint64_t function);
void note_exit(uint64_t callers);
void note_return(uint64_t function);
void note_round(uint32_t round);
uint32_t swap_taint(uint32_t taint);
void check_taint(uint32_t taint, const Site *use);

// The write of an asynchronous copy may come at any time, so it is checked when the copy starts and when it arrives.
void check_copy(Runner *runner, uintptr_t destination, size_t size, const Site *site, bool is_starting);

// For a kernel's free: whoever gets the block next does not race with those who had it.
void forget_accesses(Runner *runner, const void *start, size_t size);
