// The calls that load programs, and ask about their kernels and globals.
#include "executables.h"
#include "api.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The plugin loads one code object into each executable.
typedef struct {
  Module *module;
} Executable;

// A symbol's handle is the address of a Function, or that of a Variable with this bit set.
enum { VARIABLE_BIT = 1 };
// The plugin writes this many bytes about the launch after a kernel's own arguments.
enum { IMPLICIT_ARGUMENT_BYTES = 256 };

// A reader is the image itself, which the plugin keeps until it has been loaded.
EXPORT HsaStatus hsa_code_object_reader_create_from_memory(const void *image, size_t size, const void **reader) {
  HSA_REQUIRE(image && size > 0 && reader);
  *reader = image;
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_code_object_reader_destroy(const void *reader) {
  HSA_REQUIRE(reader);
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_executable_create_alt(unsigned profile, unsigned rounding, const char *options,
                                           Executable **executable) {
  (void)options;
  HSA_REQUIRE(profile <= 1 && rounding <= 2 && executable);
  *executable = calloc(1, sizeof(Executable));
  return hsa_status(*executable ? STATUS_OK
                                : failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for a program"));
}

EXPORT HsaStatus hsa_executable_load_agent_code_object(Executable *executable, const Agent *agent, const void *reader,
                                                       const char *options, Module **loaded) {
  (void)options;
  HSA_REQUIRE(executable && !executable->module && agent && agent->device != HOST && reader);
  HSA_TRY(load_module(reader, agent->device, &executable->module));
  if (loaded)
    *loaded = executable->module;
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_executable_freeze(Executable *executable) {
  HSA_REQUIRE(executable && executable->module);
  return HSA_STATUS_SUCCESS;
}

// Loading has checked all that there is to check.
EXPORT HsaStatus hsa_executable_validate(Executable *executable, uint32_t *problem_count) {
  HSA_REQUIRE(executable && problem_count);
  *problem_count = 0;
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_executable_destroy(Executable *executable) {
  HSA_REQUIRE(executable);
  if (executable->module)
    release_module(executable->module);
  free(executable);
  return HSA_STATUS_SUCCESS;
}

// A kernel is found by the name of its descriptor, which is its own with ".kd" after it.
EXPORT HsaStatus hsa_executable_get_symbol_by_name(Executable *executable, const char *name, const Agent **agent,
                                                   uintptr_t *symbol) {
  HSA_REQUIRE(executable && executable->module && name && agent && symbol);
  const char *suffix = strrchr(name, '.');
  if (suffix && strcmp(suffix, ".kd") == 0) {
    char *kernel_name = strndup(name, suffix - name);
    *symbol = kernel_name ? (uintptr_t)find_function(executable->module, kernel_name) : 0;
    free(kernel_name);
  } else {
    const Variable *variable = find_global(executable->module, name);
    *symbol = variable ? (uintptr_t)variable | VARIABLE_BIT : 0;
  }
  return hsa_status(*symbol ? STATUS_OK : failure(ERROR_NOT_FOUND, "the program has no symbol %s", name));
}

// The cases are the numbers of hsa_executable_symbol_info_t.
static HsaStatus describe_variable(const Variable *variable, unsigned attribute, void *value) {
  // clang-format off
  switch (attribute) {
  case 0:  /* TYPE: a variable */ ANSWER(uint32_t, 0);
  case 9:  /* VARIABLE_SIZE */    ANSWER(uint32_t, variable->size);
  case 21: /* VARIABLE_ADDRESS */ ANSWER(char *, variable->address);
  }
  // clang-format on
  NO_ANSWER();
}

static HsaStatus describe_kernel(const Function *function, unsigned attribute, void *value) {
  uint32_t argument_bytes = round_up(function->kernel->argument_bytes, 8) + IMPLICIT_ARGUMENT_BYTES;
  // clang-format off
  switch (attribute) {
  case 0:  /* TYPE: a kernel */              ANSWER(uint32_t, 1);
  case 11: /* KERNEL_KERNARG_SEGMENT_SIZE */ ANSWER(uint32_t, argument_bytes);
  case 13: /* KERNEL_GROUP_SEGMENT_SIZE */   ANSWER(uint32_t, function->static_shared_bytes);
  case 14: /* KERNEL_PRIVATE_SEGMENT_SIZE */ ANSWER(uint32_t, function->kernel->frame_bytes);
  case 15: /* KERNEL_DYNAMIC_CALLSTACK */    ANSWER(bool, false);
  case 22: /* KERNEL_OBJECT */               ANSWER(const Function *, function);
  }
  // clang-format on
  NO_ANSWER();
}

EXPORT HsaStatus hsa_executable_symbol_get_info(uintptr_t symbol, unsigned attribute, void *value) {
  HSA_REQUIRE(symbol && value);
  return symbol & VARIABLE_BIT ? describe_variable((const Variable *)(symbol - VARIABLE_BIT), attribute, value)
                               : describe_kernel((const Function *)symbol, attribute, value);
}

// A `struct __offload_report_block`, in the compiler's llvm-offload/reports.h.
typedef struct {
  atomic_uint state, failed_elsewhere;
  uint32_t place[7];
  char text[2048];
} ReportBlock;

enum { REPORT_EMPTY, REPORT_CLAIMED, REPORT_OF_KERNEL, REPORT_OF_DRIVER };

bool leave_report(const Module *module, Status status) {
  const Variable *pointer = find_global(module, "__offload_reports");
  ReportBlock *block = pointer ? *(ReportBlock **)pointer->address : NULL;
  if (!block || (status != ERROR_ASSERT && !module->manifest->checked))
    return false;
  // A failed check has normally written its own report by now, and only stops through the driver.
  if (atomic_compare_exchange_strong(&block->state, &(unsigned){REPORT_EMPTY}, REPORT_CLAIMED)) {
    snprintf(block->text, sizeof block->text, "%s", describe_status(status));
    block->state = REPORT_OF_DRIVER;
  } else if (status != ERROR_ASSERT) {
    block->failed_elsewhere = true;
  }
  return true;
}
