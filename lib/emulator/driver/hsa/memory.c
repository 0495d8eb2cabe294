// Memory pools, locked host memory, copies and fills.
#include "../memory.h"
#include "../copies.h"
#include "signals.h"
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENT_GLOBAL = 0, SEGMENT_GROUP = 3 };
enum { FOR_ARGUMENTS = 1, FINE_GRAINED = 2, COARSE_GRAINED = 4 };
// AMD's runtime gives whole pages. The arena keeps only this much alignment, so that it can tell small overruns.
enum { ALIGNMENT = 256 };

typedef struct {
  int device;
  uint32_t segment, flags;
} Pool;

// The plugin takes both pinned and managed memory from the host's first pool. A group pool only tells a size.
static const Pool pools[] = {
    {HOST, SEGMENT_GLOBAL, FINE_GRAINED}, {HOST, SEGMENT_GLOBAL, FINE_GRAINED | FOR_ARGUMENTS},
    {0, SEGMENT_GLOBAL, COARSE_GRAINED},  {0, SEGMENT_GROUP, 0},
    {1, SEGMENT_GLOBAL, COARSE_GRAINED},  {1, SEGMENT_GROUP, 0},
};

EXPORT HsaStatus hsa_amd_agent_iterate_memory_pools(const Agent *agent, HsaStatus (*visit)(const Pool *, void *),
                                                    void *data) {
  HSA_REQUIRE(agent && visit);
  HsaStatus status = HSA_STATUS_SUCCESS;
  for (size_t i = 0; i < sizeof pools / sizeof *pools && status == HSA_STATUS_SUCCESS; i++)
    if (pools[i].device == agent->device)
      status = visit(&pools[i], data);
  return status;
}

// The cases are the numbers of hsa_amd_memory_pool_info_t.
EXPORT HsaStatus hsa_amd_memory_pool_get_info(const Pool *pool, unsigned attribute, void *value) {
  HSA_REQUIRE(pool && value);
  bool is_global = pool->segment == SEGMENT_GLOBAL;
  // clang-format off
  switch (attribute) {
  case 0:  /* SEGMENT */                 ANSWER(uint32_t, pool->segment);
  case 1:  /* GLOBAL_FLAGS */            ANSWER(uint32_t, pool->flags);
  case 2:  /* SIZE */                    ANSWER(size_t, is_global ? device_memory_bytes : MAX_SHARED_BYTES);
  case 5:  /* RUNTIME_ALLOC_ALLOWED */   ANSWER(bool, is_global);
  case 6:  /* RUNTIME_ALLOC_GRANULE */
  case 7:  /* RUNTIME_ALLOC_ALIGNMENT */ ANSWER(size_t, is_global ? ALIGNMENT : 0);
  case 15: /* ACCESSIBLE_BY_ALL */       ANSWER(bool, pool->device == HOST);
  }
  // clang-format on
  NO_ANSWER();
}

// The devices are not peers, so that neither's kernels may touch the other's memory. Copies between them work.
static bool may_access(const Agent *agent, int owner) { return owner == HOST || owner == agent->device; }

EXPORT HsaStatus hsa_amd_agent_memory_pool_get_info(const Agent *agent, const Pool *pool, unsigned attribute,
                                                    void *value) {
  enum { ACCESS };
  HSA_REQUIRE(agent && pool && value);
  if (attribute == ACCESS)
    ANSWER(uint32_t, may_access(agent, pool->device));
  NO_ANSWER();
}

EXPORT HsaStatus hsa_amd_agents_allow_access(uint32_t agent_count, const Agent **agents, const uint32_t *flags,
                                             const void *start) {
  HSA_REQUIRE(agent_count > 0 && agents && !flags && start);
  int owner = is_on_device(start) ? allocation_near((uintptr_t)start)->device : HOST;
  for (uint32_t i = 0; i < agent_count; i++)
    HSA_REQUIRE(may_access(agents[i], owner));
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_amd_memory_pool_allocate(const Pool *pool, size_t size, uint32_t flags, void **start) {
  HSA_REQUIRE(pool && pool->segment == SEGMENT_GLOBAL && size > 0 && flags == 0 && start);
  if (size > device_memory_bytes) {
    failure(ERROR_OUT_OF_MEMORY, "%zu bytes were asked for, and the whole pool has %zu", size, device_memory_bytes);
    return HSA_STATUS_ERROR_INVALID_ALLOCATION;
  }
  if (pool->device != HOST)
    return hsa_status(allocate_memory(size, MEMORY_DEVICE, pool->device, start));
  if (!(pool->flags & FOR_ARGUMENTS))
    return hsa_status(allocate_memory(size, MEMORY_PINNED, 0, start));
  // No kernel is given the address of these, so they need not lie in the arena.
  if (!(*start = aligned_alloc(ALIGNMENT, round_up(size, ALIGNMENT))))
    return hsa_status(failure(ERROR_OUT_OF_MEMORY, "the host has no memory left for a launch's arguments"));
  count(LIVE_ARGUMENT_BLOCKS, 1);
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_amd_memory_pool_free(void *start) {
  if (start && !in_arena((uintptr_t)start)) {
    count(LIVE_ARGUMENT_BLOCKS, -1);
    // At exit, packets that are still queued keep their arguments.
    if (!is_exiting())
      free(start);
  } else if (start) {
    Allocation *allocation;
    HSA_TRY(find_range((uintptr_t)start, 1, &allocation));
    HSA_REQUIRE(allocation->start == start && allocation->kind != MEMORY_MODULE && free_memory(allocation));
  }
  return HSA_STATUS_SUCCESS;
}

// Host memory that has been locked, as often as `count`, in a tree by its start.
typedef struct {
  char *start;
  size_t size, count;
} Locked;

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;
static void *locked_tree;

static int compare_starts(const void *first, const void *second) {
  const char *a = ((const Locked *)first)->start, *b = ((const Locked *)second)->start;
  return (a > b) - (a < b);
}

static int compare_with_range(const void *key, const void *node) {
  const Locked *range = node;
  return range_holds(range->start, range->size, (uintptr_t)((const Locked *)key)->start, 1) ? 0
                                                                                            : compare_starts(key, node);
}

EXPORT HsaStatus hsa_amd_memory_lock(void *start, size_t size, const Agent **agents, int agent_count,
                                     void **for_device) {
  HSA_REQUIRE(start && size > 0 && !agents == !agent_count && for_device);
  Locked *fresh = malloc(sizeof *fresh);
  if (fresh)
    *fresh = (Locked){start, size, 0};
  pthread_mutex_lock(&tree_lock);
  // This gives the entry that is there already, or else adds the fresh one.
  Locked **found = fresh ? tsearch(fresh, &locked_tree, compare_starts) : NULL;
  if (!found || (*found)->count++ > 0)
    free(fresh);
  pthread_mutex_unlock(&tree_lock);
  *for_device = start;
  return hsa_status(found ? STATUS_OK : failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to lock memory"));
}

EXPORT HsaStatus hsa_amd_memory_unlock(void *start) {
  pthread_mutex_lock(&tree_lock);
  Locked **found = tfind(&(Locked){.start = start}, &locked_tree, compare_starts), *range = found ? *found : NULL;
  if (range && --range->count == 0) {
    tdelete(range, &locked_tree, compare_starts);
    free(range);
  }
  pthread_mutex_unlock(&tree_lock);
  return hsa_status(found ? STATUS_OK : failure(ERROR_INVALID_VALUE, "%p is not the start of locked memory", start));
}

typedef struct {
  uint32_t struct_bytes;
  enum { POINTER_UNKNOWN, POINTER_ALLOCATED, POINTER_LOCKED } type;
  void *for_device, *for_host;
  size_t size;
} PointerInfo;

// It lists no agents, which the plugin asks for only under OpenMP's unified shared memory.
EXPORT HsaStatus hsa_amd_pointer_info(char *address, PointerInfo *info, void *(*allocate)(size_t),
                                      uint32_t *agent_count) {
  (void)allocate;
  HSA_REQUIRE(address && info && info->struct_bytes >= sizeof *info);
  if (agent_count)
    *agent_count = 0;
  Allocation *own;
  if (find_range((uintptr_t)address, 1, &own) == STATUS_OK) {
    *info = (PointerInfo){sizeof *info, POINTER_ALLOCATED, own->start, own->start, own->size};
    return HSA_STATUS_SUCCESS;
  }
  pthread_mutex_lock(&tree_lock);
  Locked **found = tfind(&(Locked){.start = address}, &locked_tree, compare_with_range);
  Locked range = found ? **found : (Locked){0};
  pthread_mutex_unlock(&tree_lock);
  *info = (PointerInfo){sizeof *info, found ? POINTER_LOCKED : POINTER_UNKNOWN, range.start, range.start, range.size};
  return HSA_STATUS_SUCCESS;
}

// A copy is in no queue. It starts when each of its dependences is zero.
typedef struct {
  Watch watch;
  Copy copy;
  Signal *completion;
  uint32_t waiting_count;
  Signal *dependences[];
} PendingCopy;

static bool must_wait(PendingCopy *pending) {
  while (pending->waiting_count > 0)
    if (watch_signal(pending->dependences[--pending->waiting_count], &pending->watch))
      return true;
  return false;
}

static void run_copy(Job *job) {
  PendingCopy *pending = (PendingCopy *)job;
  if (must_wait(pending))
    return;
  uint64_t start = nanoseconds();
  // A memory fault ends the process, under AMD's runtime and LLVM's handler for it alike.
  if (run_queued(copy_bytes, &pending->copy, "copy") != STATUS_OK && !is_exiting()) {
    fprintf(stderr, "llvm-offload emulator: %s\n", describe_status(ERROR_ILLEGAL_ADDRESS));
    abort();
  }
  complete_signal(pending->completion, start);
  free(pending);
}

// LLVM's handler only says where the fault was and aborts, which the emulator does itself, with a fuller report.
EXPORT HsaStatus hsa_amd_register_system_event_handler(void *handler) {
  HSA_REQUIRE(handler);
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_amd_memory_async_copy(void *destination, const Agent *destination_agent, const void *source,
                                           const Agent *source_agent, size_t size, uint32_t dependence_count,
                                           Signal **dependences, Signal *completion) {
  HSA_REQUIRE(destination_agent && source_agent && (dependence_count == 0 || dependences) && completion);
  Copy copy = {destination, source, size};
  HSA_TRY(accept_copy(copy));
  PendingCopy *pending = malloc(sizeof *pending + dependence_count * sizeof(Signal *));
  if (!pending)
    return hsa_status(failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to queue work in"));
  *pending = (PendingCopy){{.job.run = run_copy}, copy, completion, dependence_count};
  for (uint32_t i = 0; i < dependence_count; i++)
    pending->dependences[i] = dependences[i];
  if (!must_wait(pending))
    post_job(&pending->watch.job);
  return HSA_STATUS_SUCCESS;
}

// It blocks, and takes only whole, aligned 32-bit words.
EXPORT HsaStatus hsa_amd_memory_fill(void *destination, uint32_t value, size_t word_count) {
  Fill fill = {destination, 0, sizeof value, word_count, 1, value};
  HSA_TRY(check_fill(fill));
  fill_rows(&fill);
  return HSA_STATUS_SUCCESS;
}
