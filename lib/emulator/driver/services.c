// What a running kernel asks of the driver.
#include "services.h"
#include "arithmetic.h"
#include "checker.h"
#include "memory.h"
#include "print.h"
#include "workers.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint32_t space_of(uintptr_t address) {
  const Runner *runner = current_runner();
  const Manifest *manifest = runner->manifest;
  for (const Variable *each = manifest->variables; each < manifest->variables + manifest->variable_count; each++)
    if (each->address && range_holds(each->address, each->size, address, 1))
      return each->space;
  return is_shared(runner, address) ? SPACE_SHARED : is_local(runner, address) ? SPACE_LOCAL : SPACE_GLOBAL;
}

// A function that could not be inlined into its kernel finds out through these where it runs.
static const Group *current_group(void) { return current_runner()->group; }

static uint32_t current_thread(void) { return current_runner()->threads.current; }

// LLVM's SafeStack keeps each array that might be overrun on this second stack, away from return addresses and saved
// registers. Overwriting those could make the driver itself loop for ever.
static char **locals_stack_pointer(void) { return &current_runner()->locals_top; }

static Threads *current_threads(void) { return &current_runner()->threads; }

static void call_pure_virtual(void) {
  fail_thread(current_runner(), ERROR_LAUNCH_FAILED, NULL, "call of a pure virtual function");
}

static void trap(const Site *site) { fail_thread(current_runner(), ERROR_LAUNCH_FAILED, site, "trap"); }

static void fail_assertion(const char *condition, const char *file, unsigned line, const char *function) {
  (void)function;
  Phrase place = phrase("%s:%u", file, line);
  fail_thread(current_runner(), ERROR_ASSERT, &(Site){.place = place.text}, "assertion failed: %s", condition);
}

// The fewest digits that read back as the number.
static Phrase name_double(double value) {
  if (!isfinite(value))
    return phrase(isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
  Phrase name = phrase("%.15g", value);
  for (int digits = 16; strtod(name.text, NULL) != value; digits++)
    name = phrase("%.*g", digits, value);
  return name;
}

// `__offload_fail_with`, of the compiler's llvm-offload/reports.h.
static void fail_check(const char *problem, const char *file, unsigned line, const char *function, int index_kind,
                       int64_t index, int64_t length) {
  enum { NO_INDEX, INTEGER_INDEX };
  if (index_kind == NO_INDEX)
    fail_assertion(problem, file, line, function);
  double as_double;
  memcpy(&as_double, &index, sizeof index);
  Phrase name = index_kind == INTEGER_INDEX ? phrase("%" PRId64, index) : name_double(as_double);
  Phrase whole = phrase("index %s is out of range for %s, whose length is %" PRId64, name.text, problem, length);
  fail_assertion(whole.text, file, line, function);
}

static void *heap_allocate(size_t size) {
  void *start;
  int device = current_runner()->grid->function->module->device;
  return size > 0 && allocate_memory(size, MEMORY_HEAP, device, &start) == STATUS_OK ? start : NULL;
}

static void heap_free(char *start) {
  if (!start)
    return;
  Runner *runner = current_runner();
  Allocation *allocation = allocation_near((uintptr_t)start);
  bool is_block = allocation && allocation->kind == MEMORY_HEAP && allocation->start == start;
  if (is_block && runner->checker)
    forget_accesses(runner, start, allocation->size);
  if (!is_block || !free_memory(allocation))
    fail_thread(runner, ERROR_ILLEGAL_ADDRESS, NULL, "free of %p, which is no live block from malloc", (void *)start);
}

void *find_service(const char *name) {
  static const struct {
    const char *name;
    void *function;
  } services[] = {
      {"emulator.group", current_group},
      {"emulator.thread", current_thread},
      {"emulator.threads", current_threads},
      {"emulator.copies.start", start_copy},
      {"emulator.copies.commit", commit_copies},
      {"emulator.copies.wait", wait_for_copies},
      {"emulator.matrix.check", check_matrix_address},
      {"emulator.space", space_of},
      {"emulator.clock", nanoseconds},
      {"emulator.trap", trap},
      {"emulator.access", check_access},
      {"emulator.fence", note_fence},
      {"emulator.enter", note_entry},
      {"emulator.exit", note_exit},
      {"emulator.return", note_return},
      {"emulator.round", note_round},
      {"emulator.taint", swap_taint},
      {"emulator.use", check_taint},
      {"emulator.vprintf", print_formatted},
      {"emulator.malloc", heap_allocate},
      {"emulator.free", heap_free},
      {"emulator.__assertfail", fail_assertion},
      {"emulator.__offload_fail_with", fail_check},
      {"emulator.__cxa_pure_virtual", call_pure_virtual},
      {"emulator.rounded", compute_rounded},
      {"emulator.narrow", narrow_float},
      {"__safestack_pointer_address", locals_stack_pointer},
      {"__truncsfbf2", float_to_bfloat},
      {"__truncdfbf2", double_to_bfloat},
      {"__truncsfhf2", float_to_half},
      {"__truncdfhf2", double_to_half},
      {"__extendhfsf2", half_to_float},
  };
  for (size_t i = 0; i < sizeof services / sizeof *services; i++)
    if (strcmp(services[i].name, name) == 0)
      return services[i].function;
  return NULL;
}
