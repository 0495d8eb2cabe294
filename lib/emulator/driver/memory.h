#pragma once
#include "arena.h"

// Counts against the device's memory, or the host's for pinned memory.
Status allocate_memory(size_t size, MemoryKind kind, int device, void **start);
// False if it was already free.
bool free_memory(Allocation *allocation);
void free_device_memory(int device);
size_t free_bytes_of(int device);
const char *memory_kind_name(MemoryKind kind);
// The live allocation that holds all of the range.
Status find_range(uintptr_t address, size_t length, Allocation **allocation);
