// The checker's test of each access against the object that it belongs to.
#include "checks.h"

Phrase name_access(const Access *access) {
  SiteKind kind = access->site->kind;
  const char *verb = access->site->flags & ACCESS_ATOMIC ? "atomic operation" : kind == SITE_READ ? "read" : "write";
  return phrase("%s of %zu bytes at 0x%zx", verb, access->size, access->address);
}

static Phrase name_object(Object object) {
  const Variable *variable = object.variable;
  if (!variable)
    return object.allocation ? name_allocation(object.allocation)
                             : phrase("a local variable of %zu bytes", object.size);
  if (variable->space == SPACE_DYNAMIC_SHARED)
    return phrase("the %zu bytes of dynamic shared memory (%s)", object.size, variable->name);
  return phrase("the %s variable %s of %zu bytes", variable->space == SPACE_SHARED ? "shared" : "global",
                variable->name, object.size);
}

Phrase name_within(Object object, uintptr_t address) {
  return name_position(address, object.start, object.size, name_object(object).text);
}

static _Noreturn void refuse(const Access *access, const char *problem, Phrase where) {
  fail_thread(access->runner, ERROR_ILLEGAL_ADDRESS, access->site, "%s: %s, %s", problem, name_access(access).text,
              where.text);
}

static size_t distance_from(uintptr_t address, Object object) {
  uintptr_t offset = address - (uintptr_t)object.start;
  return address < (uintptr_t)object.start ? -offset : offset < object.size ? 0 : offset - object.size + 1;
}

static Object nearer(uintptr_t address, Object best, Object candidate) {
  return !best.start || distance_from(address, candidate) < distance_from(address, best) ? candidate : best;
}

static Object nearest_shared_variable(const Runner *runner, uintptr_t address) {
  const Kernel *kernel = runner->grid->kernel;
  Object nearest = {0};
  for (unsigned i = 0; i < kernel->shared_count; i++) {
    const Variable *variable = &runner->manifest->variables[kernel->shared[i]];
    Object object = {runner->group->shared[kernel->shared[i]], shared_size_of(runner, variable), variable, NULL};
    nearest = nearer(address, nearest, object);
  }
  return nearest;
}

static Object nearest_global_variable(const Allocation *program, const Manifest *manifest, uintptr_t address) {
  Object nearest = {0};
  for (const Variable *each = manifest->variables; each < manifest->variables + manifest->variable_count; each++)
    if (each->address)
      nearest = nearer(address, nearest, (Object){each->address, each->size, each, program});
  return nearest;
}

// Judging by the base pointer catches an access that jumps clean over the gap into a neighbour.
static Object find_object(const Access *access, uintptr_t base) {
  if (access->runner->checker->has_displaced_pointers && allocation_near(access->address))
    base = access->address;
  if (is_shared(access->runner, base) || is_shared(access->runner, access->address))
    return nearest_shared_variable(access->runner, is_shared(access->runner, base) ? base : access->address);
  Allocation *allocation = allocation_near(base);
  if (!allocation || !range_holds(allocation->start, allocation->size, base, 0))
    allocation = allocation_near(base = access->address);
  if (!allocation || allocation->kind == MEMORY_SCRATCH)
    refuse(access, "invalid address", name_address(access->address));
  Object whole = {allocation->start, allocation->size, NULL, allocation};
  if (!allocation->live)
    refuse(access, "use after free", name_within(whole, access->address));
  if (!is_reachable_from(allocation, access->runner->grid->function->module->device))
    refuse(access, "another device's memory", name_within(whole, access->address));
  const Module *module = allocation->module;
  Object object = module ? nearest_global_variable(allocation, module->manifest, base) : whole;
  if (!object.start)
    refuse(access, "out of bounds", phrase("in a program's code"));
  return object;
}

// An access through a parameter must stay in the array that was passed for it, which may be part of an allocation.
static void check_view(const Access *access) {
  const Grid *grid = access->runner->grid;
  int32_t index = access->site->parameter;
  if (!grid->views || index < 0 || (uint32_t)index >= grid->views->count)
    return;
  const char *start = (const char *)grid->views->of_parameter[index].start;
  size_t size = grid->views->of_parameter[index].size;
  // Views that were declared for a launch which never reached the driver describe other arguments.
  const char *argument = *(const char **)((const char *)grid->arguments + grid->kernel->parameters[index].offset);
  if (!start || start != argument || range_holds(start, size, access->address, access->size))
    return;
  Phrase view = phrase("argument %d, a view of %zu bytes that starts %s", index, size,
                       name_within(access->object, (uintptr_t)start).text);
  refuse(access, "out of bounds", name_position(access->address, start, size, view.text));
}

void check_bounds(Access *access, uintptr_t base) {
  Object object = access->object = find_object(access, base);
  if (!range_holds(object.start, object.size, access->address, access->size))
    refuse(access, "out of bounds", name_within(object, access->address));
  if (object.variable && object.variable->space == SPACE_CONSTANT && access->site->kind != SITE_READ)
    refuse(access, "constant memory is read-only", name_within(object, access->address));
  check_view(access);
  if (access->address & (access->site->alignment - 1))
    fail_thread(access->runner, ERROR_MISALIGNED_ADDRESS, access->site, "misaligned: %s, which is no multiple of %u",
                name_access(access).text, access->site->alignment);
}
