// What the addon's files share.
#pragma once
#define _GNU_SOURCE
#include <elf.h>
#include <stdatomic.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

// In addon.c.
EXPORT void llvm_offload_store_time(_Atomic uint64_t *nanoseconds);
Elf64_Ehdr empty_library(void);

// In addon-openmp.c.
void end_tasks(void);
