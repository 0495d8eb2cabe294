#pragma once
#include "arena.h"

// Counts against the device's memory, or the host's for pinned memory.
CUresult allocate_memory(size_t size, MemoryKind kind, int device, void **start);
// False if it was already free.
bool free_memory(Allocation *allocation);
void free_device_memory(int device);
const char *memory_kind_name(MemoryKind kind);
// The live allocation that holds all of the range.
CUresult find_range(uintptr_t address, size_t length, Allocation **allocation);
