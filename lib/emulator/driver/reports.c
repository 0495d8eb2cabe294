// The wording of a kernel's failure.
#include "reports.h"
#include "errors.h"
#include "memory.h"
#include <stdarg.h>
#include <stdio.h>

// An address this close to zero is taken for an index into a null pointer.
enum { NULL_RANGE = 1 << 20 };

Phrase phrase(const char *format, ...) {
  Phrase result;
  va_list values;
  va_start(values, format);
  vsnprintf(result.text, sizeof result.text, format, values);
  va_end(values);
  return result;
}

Phrase name_thread(const Runner *runner, unsigned thread) {
  const uint32_t *size = runner->grid->group_size;
  return phrase("thread (%u, %u, %u)", thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]);
}

Phrase name_place(const Site *site) { return site && *site->place ? phrase(" at %s", site->place) : (Phrase){""}; }

Phrase name_position(uintptr_t address, const void *start, size_t size, const char *thing) {
  uintptr_t offset = address - (uintptr_t)start;
  if (address < (uintptr_t)start)
    return phrase("%zu bytes before the start of %s", -offset, thing);
  if (offset >= size)
    return phrase("%zu bytes past the end of %s", offset - size, thing);
  return phrase("%zu bytes into %s", offset, thing);
}

Phrase name_allocation(const Allocation *allocation) {
  return phrase("a %s%s allocation of %zu bytes at %p", allocation->live ? "" : "freed ",
                memory_kind_name(allocation->kind), allocation->size, (void *)allocation->start);
}

Phrase name_address(uintptr_t address) {
  const Allocation *allocation = allocation_near(address);
  if (allocation && allocation->kind == MEMORY_SCRATCH)
    return phrase("outside the group's shared and local memory");
  if (allocation)
    return name_position(address, allocation->start, allocation->size, name_allocation(allocation).text);
  return phrase(address + NULL_RANGE < 2 * NULL_RANGE ? "through a null pointer" : "in no allocation");
}

void report(Grid *grid, Status code, const char *format, ...) {
  if (!atomic_compare_exchange_strong(&grid->result, &(Status){STATUS_OK}, code))
    return;
  va_list values;
  va_start(values, format);
  vsnprintf(grid->report, REPORT_BYTES, format, values);
  va_end(values);
}

static Phrase name_in_group(const Runner *runner, const char *who, const Site *site) {
  const uint32_t *id = runner->group->id;
  return phrase("kernel %s, %s of group (%u, %u, %u)%s", runner->grid->kernel->name, who, id[0], id[1], id[2],
                name_place(site).text);
}

Phrase name_current_thread(const Runner *runner, const Site *site) {
  return name_in_group(runner, name_thread(runner, runner->threads.current).text, site);
}

static void report_in_group(Runner *runner, Status code, const char *who, const Site *site, const char *what) {
  report(runner->grid, code, "%s: %s", name_in_group(runner, who, site).text, what);
}

void fail_thread(Runner *runner, Status code, const Site *site, const char *format, ...) {
  char what[REPORT_BYTES];
  va_list values;
  va_start(values, format);
  vsnprintf(what, sizeof what, format, values);
  va_end(values);
  report_in_group(runner, code, name_thread(runner, runner->threads.current).text, site, what);
  escape();
}

void report_signal(Runner *runner, Ending ending, Certainty certainty) {
  Phrase thread = name_thread(runner, runner->threads.current);
  Phrase who = certainty == THREAD_KNOWN       ? thread
               : certainty == THREAD_SUSPECTED ? phrase("perhaps %s", thread.text)
                                               : phrase("a thread");
  const char *advice = runner->checker ? "" : "; set LLVM_OFFLOAD_CHECK=1 to see the source line";
  bool is_beside_locals = ending.has_address && allocation_near(ending.address) == runner->locals;
  if (ending.overflowed_stack || (is_beside_locals && ending.address < (uintptr_t)runner->locals->start)) {
    report_in_group(runner, ERROR_HARDWARE_STACK_ERROR, who.text, NULL, "stack overflow");
  } else if (is_beside_locals) {
    report_in_group(runner, ERROR_ILLEGAL_ADDRESS, who.text, NULL, "access far past the end of a local array");
  } else if (ending.signal == SIGFPE) {
    report_in_group(runner, ERROR_LAUNCH_FAILED, who.text, NULL, "integer division by zero, or one that overflows");
  } else if (ending.signal == SIGILL || ending.signal == SIGTRAP) {
    report_in_group(runner, ERROR_ILLEGAL_INSTRUCTION, who.text, NULL, "trap: it reached unreachable code");
  } else {
    Phrase what = ending.has_address ? phrase("access to unmapped memory at 0x%zx, %s%s", ending.address,
                                              name_address(ending.address).text, advice)
                                     : phrase("access to an invalid or misaligned address%s", advice);
    report_in_group(runner, ERROR_ILLEGAL_ADDRESS, who.text, NULL, what.text);
  }
}
