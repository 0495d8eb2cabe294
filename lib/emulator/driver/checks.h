// What the parts of the checker share: bounds.c, races.c, unwritten.c and convergence.c, with checker.c above them.
#pragma once
#include "checker.h"
#include <pthread.h>

// The part of an allocation that each of a kernel's parameters was given. The start is 0 where that is not known.
typedef struct Views {
  uint32_t count;
  struct {
    uint64_t start, size;
  } of_parameter[];
} Views;

// The variable or the allocation that an access belongs to. A global variable has both.
typedef struct {
  const char *start;
  size_t size;
  const Variable *variable;
  const Allocation *allocation;
} Object;

// One read or write by the running thread.
typedef struct {
  Runner *runner;
  uintptr_t address;
  size_t size;
  const Site *site;
  Object object;
} Access;

// A remembered access. The site is an offset from the manifest, and the group an index into LaunchChecks.groups.
// A time of 0 means that there was none.
typedef struct {
  int32_t site;
  uint32_t group;
  uint64_t time : 48, thread : 16;
} Touch;

typedef struct {
  uint32_t id[3];
  // For each warp, the time before which a fence has published its accesses to other groups. Null before any fence.
  uint64_t *published;
} GroupRecord;

// The checker's state for a launch. Only the runner whose turn it is uses it.
typedef struct LaunchChecks {
  pthread_mutex_t lock;
  pthread_cond_t turn_changed;
  uint64_t next_ticket, turn;
  // Counts accesses and synchronising steps.
  uint64_t clock;
  // The groups, in the order in which they started.
  GroupRecord *groups;
  size_t group_count, group_capacity;
  // A hash table of the touches of all memory. Its length is prime, since allocations start at powers of two.
  struct Region *regions[251];
  // The first read of unwritten memory. It is reported last, since a race or a divergent barrier may be its cause.
  Phrase unwritten_read;
} LaunchChecks;

// What a thread is doing, for convergence.c. Functions are bits, as in note_entry.
typedef struct {
  uint64_t inside, returned_from;
  uint32_t round, taint;
} Progress;

enum { MAX_GROUP_WARPS = MAX_GROUP_THREADS / WARP_SIZE };

// What a warp or a named barrier has learnt of: each warp's accesses up to a time, and atomic writes up to a time.
typedef struct {
  uint64_t of_warp[MAX_GROUP_WARPS], acquired;
} Knowledge;

// The checker's state for the group that a runner is running.
typedef struct Checker {
  LaunchChecks *launch;
  uint32_t group;
  uint64_t access_count;
  bool has_displaced_pointers;
  // The time of the group's last barrier, or of its start.
  uint64_t barrier_time;
  // For each thread and each lane of its warp, the time before which warp operations have ordered that lane's accesses.
  uint64_t seen[MAX_GROUP_THREADS][WARP_SIZE];
  Knowledge warps[MAX_GROUP_WARPS], named_barriers[NAMED_BARRIER_COUNT];
  // For each 4 bytes of shared memory, the asynchronous copy that is on its way there. Null before the group's first.
  const Site **awaited;
  // A lock or a flag hands memory over: one thread fences and writes it atomically, and another reads that atomically.
  // These are the times of each thread's last fence, and of the latest atomic write that it has learnt of.
  uint64_t fenced[MAX_GROUP_THREADS], acquired[MAX_GROUP_THREADS];
  Progress progress[MAX_GROUP_THREADS];
  // Threads may all store the same value, so a store over another thread's is judged once it has been made.
  struct {
    Access access;
    Touch earlier;
    unsigned thread;
    char before[16];
  } overwrite;
} Checker;

// bounds.c. Finds the access's object, or fails the launch. `base` is the pointer that the address was computed from.
void check_bounds(Access *access, uintptr_t base);
// "8 bytes into the shared variable tile of 256 bytes"
Phrase name_within(Object object, uintptr_t address);
// "read of 4 bytes at 0x7e0e1a00010c"
Phrase name_access(const Access *access);

// races.c
void check_for_race(const Access *access);
void order_group(Runner *runner);
void order_lanes(Runner *runner, unsigned first, uint32_t lanes);
bool was_written_by_group(Checker *checker, uintptr_t address);
void free_regions(LaunchChecks *launch);

// unwritten.c
void check_written(const Access *access);
void stop_tracking_writes(void);

// checker.c. Resizes a block as realloc does, zeroes what is new, and fails the launch if memory has run out.
void *grow(void *block, size_t old_size, size_t size);

static inline bool is_in_shared_memory(const Access *access) { return !access->object.allocation; }
