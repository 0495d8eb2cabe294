// The one reserved range of addresses that holds all of the devices' memory.
#pragma once
#include "errors.h"
#include <stdatomic.h>

// Fresh memory holds this in every byte: NaN as a float, -1 as an integer, and no valid pointer.
enum { FRESH_BYTE = 0xff };

typedef enum {
  MEMORY_DEVICE,
  MEMORY_MANAGED,
  MEMORY_PINNED,
  MEMORY_HEAP,    // from a kernel's malloc
  MEMORY_MODULE,  // a loaded image, with its globals
  MEMORY_SCRATCH, // a worker's shared memory and suspended threads
} MemoryKind;

// A record stays in place after its memory is freed, so that a report can describe what was there.
// Its fields are atomic because they are read without a lock, through pointers that may be stale.
typedef struct Allocation {
  char *_Atomic start;
  atomic_size_t size;
  _Atomic MemoryKind kind;
  atomic_int device;
  atomic_bool live;
  struct Module *_Atomic module;
  bool guarded, filled;
  struct Allocation *next_free;
} Allocation;

bool reserve_arena(void);
// Null when the address space or the system's memory has run out.
Allocation *arena_allocate(size_t size, MemoryKind kind, int device);
void arena_free(Allocation *allocation);
// The allocation, live or freed, that holds the address or lies next to it; else null. Takes no lock.
Allocation *allocation_near(uintptr_t address);
bool in_arena(uintptr_t address);
void each_live_allocation(void (*visit)(Allocation *, int), int argument);

static inline bool range_holds(const void *start, size_t size, uintptr_t address, size_t length) {
  uintptr_t offset = address - (uintptr_t)start;
  return offset <= size && length <= size - offset;
}

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
