// Loaded programs.
#include "modules.h"
#include "loader.h"
#include <stdlib.h>
#include <string.h>

static unsigned static_shared_bytes(const Manifest *manifest, const Kernel *kernel) {
  size_t bytes = 0;
  for (unsigned i = 0; i < kernel->shared_count; i++) {
    const Variable *variable = &manifest->variables[kernel->shared[i]];
    if (variable->space == SPACE_SHARED)
      bytes = round_up(bytes, variable->alignment) + variable->size;
  }
  return bytes;
}

Status load_module(const void *image, int device, Module **result) {
  Allocation *memory;
  const Manifest *manifest;
  TRY(load_image(image, device, &memory, &manifest));
  Module *module = malloc(sizeof(Module) + manifest->kernel_count * sizeof(Function));
  if (!module) {
    arena_free(memory);
    return failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for a program");
  }
  *module = (Module){1, device, memory, manifest};
  for (unsigned i = 0; i < manifest->kernel_count; i++) {
    const Kernel *kernel = &manifest->kernels[i];
    module->functions[i] = (Function){module, kernel, static_shared_bytes(manifest, kernel), -1};
  }
  *result = memory->module = module;
  return STATUS_OK;
}

void release_module(Module *module) {
  if (--module->references > 0)
    return;
  module->memory->module = NULL;
  arena_free(module->memory);
  free(module);
}

Function *find_function(Module *module, const char *symbol) {
  for (unsigned i = 0; i < module->manifest->kernel_count; i++)
    if (strcmp(module->manifest->kernels[i].symbol, symbol) == 0)
      return &module->functions[i];
  return NULL;
}

const Variable *find_global(const Module *module, const char *symbol) {
  const Manifest *manifest = module->manifest;
  for (const Variable *each = manifest->variables; each < manifest->variables + manifest->variable_count; each++)
    if (each->address && strcmp(each->symbol, symbol) == 0)
      return each;
  return NULL;
}
