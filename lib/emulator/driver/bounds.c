// The checker's test of each access against the object that it belongs to.
#include "checker.h"
#include "services.h"

typedef struct {
  Runner *runner;
  uintptr_t address, base;
  size_t size;
  const Site *site;
} Access;

static _Noreturn void refuse(Access access, CUresult code, const char *problem, Phrase where) {
  SiteKind kind = access.site->kind;
  const char *verb = kind == SITE_READ ? "read" : kind == SITE_WRITE ? "write" : "atomic operation";
  fail_thread(access.runner, code, access.site, "%s: %s of %zu bytes at 0x%zx, %s", problem, verb, access.size,
              access.address, where.text);
}

static _Noreturn void refuse_bounds(Access access, Phrase where) {
  refuse(access, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds", where);
}

Phrase name_shared(const Runner *runner, unsigned index, uintptr_t address) {
  const Variable *variable = &runner->manifest->variables[index];
  size_t size = shared_size_of(runner, variable);
  Phrase thing = variable->space == SPACE_SHARED
                     ? phrase("the shared variable %s of %zu bytes", variable->name, size)
                     : phrase("the %zu bytes of dynamic shared memory (%s)", size, variable->name);
  return name_position(address, runner->group->shared[index], size, thing.text);
}

static size_t distance_from(uintptr_t address, const void *start, size_t size) {
  uintptr_t offset = address - (uintptr_t)start;
  return address < (uintptr_t)start ? -offset : offset < size ? 0 : offset - size + 1;
}

// Judging by the base pointer catches an access that jumps clean over the gap into a neighbour.
static void check_shared(Access access, uintptr_t anchor) {
  Runner *runner = access.runner;
  const Kernel *kernel = runner->grid->kernel;
  unsigned nearest = 0;
  size_t least = SIZE_MAX;
  for (unsigned i = 0; i < kernel->shared_count && least > 0; i++) {
    unsigned index = kernel->shared[i];
    size_t size = shared_size_of(runner, &runner->manifest->variables[index]);
    size_t distance = distance_from(anchor, runner->group->shared[index], size);
    nearest = distance < least ? index : nearest;
    least = distance < least ? distance : least;
  }
  size_t size = shared_size_of(runner, &runner->manifest->variables[nearest]);
  if (!range_holds(runner->group->shared[nearest], size, access.address, access.size))
    refuse_bounds(access, name_shared(runner, nearest, access.address));
  check_for_race(runner, access.address, access.size, access.site, nearest);
}

static void check_global_variable(Access access, const Manifest *manifest, uintptr_t anchor) {
  const Variable *nearest = NULL;
  size_t least = SIZE_MAX;
  for (const Variable *each = manifest->variables; each < manifest->variables + manifest->variable_count; each++) {
    size_t distance = each->address ? distance_from(anchor, each->address, each->size) : SIZE_MAX;
    nearest = distance < least ? each : nearest;
    least = distance < least ? distance : least;
  }
  if (!nearest)
    refuse_bounds(access, phrase("in a program's code"));
  bool fits = range_holds(nearest->address, nearest->size, access.address, access.size);
  if (fits && (nearest->space != SPACE_CONSTANT || access.site->kind == SITE_READ))
    return;
  Phrase thing = phrase("the global variable %s of %zu bytes", nearest->name, (size_t)nearest->size);
  refuse(access, CUDA_ERROR_ILLEGAL_ADDRESS, fits ? "constant memory is read-only" : "out of bounds",
         name_position(access.address, nearest->address, nearest->size, thing.text));
}

static void check_allocation(Access access) {
  Allocation *allocation = allocation_near(access.base);
  bool has_base = allocation && range_holds(allocation->start, allocation->size, access.base, 0);
  if (!has_base)
    allocation = allocation_near(access.address);
  if (!allocation || allocation->kind == MEMORY_SCRATCH)
    refuse(access, CUDA_ERROR_ILLEGAL_ADDRESS, "invalid address", name_address(access.address));
  bool fits = range_holds(allocation->start, allocation->size, access.address, access.size);
  bool reachable = is_reachable_from(allocation, access.runner->grid->function->module->device);
  Module *module = allocation->module;
  if (allocation->live && reachable && module)
    check_global_variable(access, module->manifest, has_base ? access.base : access.address);
  else if (!allocation->live || !reachable || !fits)
    refuse(access, CUDA_ERROR_ILLEGAL_ADDRESS,
           !allocation->live ? "use after free"
           : !reachable      ? "another device's memory"
                             : "out of bounds",
           name_position(access.address, allocation->start, allocation->size, name_allocation(allocation).text));
}

void check_access(uintptr_t address, size_t size, uintptr_t base, size_t local_size, const Site *site) {
  Access access = {current_runner(), address, base, size, site};
  const Grid *grid = access.runner->grid;
  settle_checks(access.runner);
  if (size == 0)
    return;
  if (local_size > 0) {
    if (!range_holds((void *)base, local_size, address, size))
      refuse_bounds(access, name_position(address, (void *)base, local_size,
                                          phrase("a local variable of %zu bytes", local_size).text));
    return;
  }
  if (is_local(address) || range_holds(grid->arguments, grid->kernel->argument_bytes, address, size))
    return;
  if (is_shared(base) || is_shared(address))
    check_shared(access, is_shared(base) ? base : address);
  else
    check_allocation(access);
  if (address % site->alignment != 0)
    refuse(access, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned", phrase("which is no multiple of %u", site->alignment));
  // Only now, since an atomic orders what follows it, and may itself race with a plain access.
  if (site->kind == SITE_ATOMIC || site->kind == SITE_ATOMIC_READ)
    note_atomic(access.runner);
}
