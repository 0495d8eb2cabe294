// Start-up, error codes, and the processors' properties.
#include "api.h"
#include "signals.h"
#include <stdio.h>
#include <string.h>

// The architecture is one whose waves have 32 lanes, like the core's warps. label.ts names it in each image.
#define ARCHITECTURE "gfx1100"
static const char isa_name[] = "amdgcn-amd-amdhsa--" ARCHITECTURE;

// As much as an MI200 has. From this size on, LLVM's plugin keeps large freed blocks for itself.
const size_t device_memory_bytes = (size_t)64 << 30;

static const Agent agents[] = {{HOST}, {0}, {1}};

enum { NANOSECONDS_PER_SECOND = 1000000000 };

HsaStatus hsa_status(Status status) {
  switch (status) {
  case STATUS_OK:
    return HSA_STATUS_SUCCESS;
  case ERROR_INVALID_VALUE:
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  case ERROR_OUT_OF_MEMORY:
  case ERROR_LAUNCH_OUT_OF_RESOURCES:
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  case ERROR_NOT_INITIALIZED:
    return HSA_STATUS_ERROR_NOT_INITIALIZED;
  case ERROR_INVALID_IMAGE:
  case ERROR_NO_BINARY_FOR_GPU:
    return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  case ERROR_NOT_FOUND:
    return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  case ERROR_NOT_SUPPORTED:
    return HSA_STATUS_ERROR;
  default:
    return HSA_STATUS_ERROR_EXCEPTION;
  }
}

// AMD's runtime gives the code's name, a colon and a fixed sentence. Here the details take the sentence's place.
EXPORT HsaStatus hsa_status_string(HsaStatus status, const char **text) {
#define NAMED(code)                                                                                                    \
  {                                                                                                                    \
    code, #code                                                                                                        \
  }
  static const struct {
    HsaStatus code;
    const char *name;
  } names[] = {
      NAMED(HSA_STATUS_SUCCESS),
      NAMED(HSA_STATUS_ERROR),
      NAMED(HSA_STATUS_ERROR_INVALID_ARGUMENT),
      NAMED(HSA_STATUS_ERROR_INVALID_ALLOCATION),
      NAMED(HSA_STATUS_ERROR_OUT_OF_RESOURCES),
      NAMED(HSA_STATUS_ERROR_NOT_INITIALIZED),
      NAMED(HSA_STATUS_ERROR_INVALID_CODE_OBJECT),
      NAMED(HSA_STATUS_ERROR_INVALID_SYMBOL_NAME),
      NAMED(HSA_STATUS_ERROR_EXCEPTION),
  };
  static _Thread_local char line[REPORT_BYTES + 128];
  for (size_t i = 0; text && i < sizeof names / sizeof *names; i++) {
    if (names[i].code == status) {
      snprintf(line, sizeof line, "%s: %s", names[i].name, failure_details());
      *text = line;
      return HSA_STATUS_SUCCESS;
    }
  }
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

EXPORT HsaStatus hsa_init(void) { return hsa_status(start_devices(wake_signal_waiters)); }

EXPORT HsaStatus hsa_shut_down(void) { return hsa_status(check_started()); }

EXPORT HsaStatus hsa_system_get_info(unsigned attribute, void *value) {
  enum { VERSION_MAJOR, VERSION_MINOR, TIMESTAMP_FREQUENCY = 3 };
  if (attribute == VERSION_MAJOR || attribute == VERSION_MINOR)
    ANSWER(uint16_t, 1);
  if (attribute == TIMESTAMP_FREQUENCY)
    ANSWER(uint64_t, NANOSECONDS_PER_SECOND);
  NO_ANSWER();
}

EXPORT HsaStatus hsa_iterate_agents(HsaStatus (*visit)(const Agent *, void *), void *data) {
  HSA_TRY(check_started());
  HsaStatus status = HSA_STATUS_SUCCESS;
  for (size_t i = 0; i < sizeof agents / sizeof *agents && status == HSA_STATUS_SUCCESS; i++)
    status = visit(&agents[i], data);
  return status;
}

// The cases are the numbers of hsa_agent_info_t and hsa_amd_agent_info_t.
EXPORT HsaStatus hsa_agent_get_info(const Agent *agent, unsigned attribute, void *value) {
  HSA_REQUIRE(agent && value);
  bool is_gpu = agent->device != HOST;
  // clang-format off
  switch (attribute) {
  case 0:      /* NAME */                 ANSWER_TEXT(is_gpu ? ARCHITECTURE : "host");
  case 1:      /* VENDOR_NAME */          ANSWER_TEXT(is_gpu ? "AMD" : "CPU");
  case 2:      /* FEATURE: runs kernels */ ANSWER(uint32_t, is_gpu);
  case 3:      /* MACHINE_MODEL: large */ ANSWER(uint32_t, 1);
  case 6:      /* WAVEFRONT_SIZE */       ANSWER(uint32_t, WARP_SIZE);
  case 7:      /* WORKGROUP_MAX_DIM */    ANSWER(uint16_t, MAX_GROUP_THREADS, MAX_GROUP_THREADS, MAX_GROUP_THREADS);
  case 8:      /* WORKGROUP_MAX_SIZE */   ANSWER(uint32_t, MAX_GROUP_THREADS);
  case 9:      /* GRID_MAX_DIM */         ANSWER(uint32_t, INT32_MAX, UINT16_MAX, UINT16_MAX);
  case 10:     /* GRID_MAX_SIZE */        ANSWER(uint32_t, UINT32_MAX);
  case 12:     /* QUEUES_MAX */           ANSWER(uint32_t, 128);
  case 13:     /* QUEUE_MIN_SIZE */       ANSWER(uint32_t, SMALLEST_QUEUE);
  case 14:     /* QUEUE_MAX_SIZE */       ANSWER(uint32_t, LARGEST_QUEUE);
  case 16:     /* NODE */                 ANSWER(uint32_t, agent - agents);
  case 17:     /* DEVICE: CPU or GPU */   ANSWER(uint32_t, is_gpu);
  case 0xa002: /* COMPUTE_UNIT_COUNT */   ANSWER(uint32_t, core_count());
  case 0xa003: /* MAX_CLOCK_FREQUENCY */  ANSWER(uint32_t, 1000);
  case 0xa008: /* MEMORY_MAX_FREQUENCY */ ANSWER(uint32_t, 1000);
  case 0xa009: /* PRODUCT_NAME */         ANSWER_TEXT("llvm-offload emulator %d", agent->device);
  case 0xa00a: /* MAX_WAVES_PER_CU */     ANSWER(uint32_t, MAX_GROUP_THREADS / WARP_SIZE);
  case 0xa011: /* UUID */                 ANSWER_TEXT("GPU-%016x", (unsigned)(agent - agents));
  case 0xa016: /* TIMESTAMP_FREQUENCY */  ANSWER(uint64_t, NANOSECONDS_PER_SECOND);
  }
  // clang-format on
  NO_ANSWER();
}

EXPORT HsaStatus hsa_agent_iterate_isas(const Agent *agent, HsaStatus (*visit)(const char *, void *), void *data) {
  HSA_REQUIRE(agent && visit);
  return agent->device == HOST ? HSA_STATUS_SUCCESS : visit(isa_name, data);
}

EXPORT HsaStatus hsa_isa_get_info_alt(const char *isa, unsigned attribute, void *value) {
  enum { NAME_LENGTH, NAME };
  if (attribute == NAME_LENGTH)
    ANSWER(uint32_t, strlen(isa) + 1);
  if (attribute == NAME)
    ANSWER_TEXT("%s", isa);
  NO_ANSWER();
}

// The plugin finds no devices unless these exist. They belong to an older way of loading code, to chosen copy engines
// and to virtual memory management, none of which this package reaches.
#define UNSUPPORTED(name)                                                                                              \
  EXPORT HsaStatus name(void) { return hsa_status(failure(ERROR_NOT_SUPPORTED, "the emulator has no " #name)); }
UNSUPPORTED(hsa_code_object_deserialize)
UNSUPPORTED(hsa_code_object_destroy)
UNSUPPORTED(hsa_executable_create)
UNSUPPORTED(hsa_executable_load_code_object)
UNSUPPORTED(hsa_executable_iterate_symbols)
UNSUPPORTED(hsa_memory_copy)
UNSUPPORTED(hsa_amd_memory_async_copy_on_engine)
UNSUPPORTED(hsa_amd_vmem_address_reserve)
UNSUPPORTED(hsa_amd_vmem_address_free)
UNSUPPORTED(hsa_amd_vmem_handle_create)
UNSUPPORTED(hsa_amd_vmem_handle_release)
UNSUPPORTED(hsa_amd_vmem_map)
UNSUPPORTED(hsa_amd_vmem_unmap)
UNSUPPORTED(hsa_amd_vmem_set_access)
