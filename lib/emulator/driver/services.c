// What a running kernel asks of the driver.
#include "services.h"
#include "checker.h"
#include "memory.h"
#include "workers.h"
#include <string.h>

bool is_shared(uintptr_t address) {
  const Runner *runner = current_runner();
  return runner->shared_bytes > 0 && range_holds(runner->shared->start, runner->shared_bytes, address, 1);
}

bool is_local(uintptr_t address) {
  const Allocation *frames = current_runner()->frames;
  return on_worker_stack(address) || (frames && range_holds(frames->start, frames->size, address, 1));
}

static uint32_t space_of(uintptr_t address) {
  const Manifest *manifest = current_runner()->manifest;
  for (const Variable *each = manifest->variables; each < manifest->variables + manifest->variable_count; each++)
    if (each->address && range_holds(each->address, each->size, address, 1))
      return each->space;
  return is_shared(address) ? SPACE_SHARED : is_local(address) ? SPACE_LOCAL : SPACE_GLOBAL;
}

// A function that could not be inlined into its kernel finds out through these where it runs.
static const Group *current_group(void) { return current_runner()->group; }

static uint32_t current_thread(void) { return current_runner()->threads.current; }

static void trap(const Site *site) { fail_thread(current_runner(), CUDA_ERROR_LAUNCH_FAILED, site, "trap"); }

static void fail_assertion(const char *condition, const char *file, unsigned line, const char *function) {
  (void)function;
  Phrase place = phrase("%s:%u", file, line);
  fail_thread(current_runner(), CUDA_ERROR_ASSERT, &(Site){.place = place.text}, "assertion failed: %s", condition);
}

static void *heap_allocate(size_t size) {
  void *start;
  int device = current_runner()->grid->function->module->device;
  return size > 0 && allocate_memory(size, MEMORY_HEAP, device, &start) == CUDA_SUCCESS ? start : NULL;
}

static void heap_free(char *start) {
  Allocation *allocation = allocation_near((uintptr_t)start);
  if (start &&
      !(allocation && allocation->kind == MEMORY_HEAP && allocation->start == start && free_memory(allocation)))
    fail_thread(current_runner(), CUDA_ERROR_ILLEGAL_ADDRESS, NULL, "free of %p, which is no live block from malloc",
                (void *)start);
}

void *find_service(const char *name) {
  static const struct {
    const char *name;
    void *function;
  } services[] = {
      {"emulator.group", current_group},
      {"emulator.thread", current_thread},
      {"emulator.space", space_of},
      {"emulator.clock", nanoseconds},
      {"emulator.trap", trap},
      {"emulator.access", check_access},
      {"emulator.fence", note_fence},
      {"emulator.return", note_return},
      {"emulator.vprintf", print_formatted},
      {"emulator.malloc", heap_allocate},
      {"emulator.free", heap_free},
      {"emulator.__assertfail", fail_assertion},
  };
  for (size_t i = 0; i < sizeof services / sizeof *services; i++)
    if (strcmp(services[i].name, name) == 0)
      return services[i].function;
  return NULL;
}
