// Cheap atomics on global memory, for histograms and counters.
//
// Where a kernel only accumulates into an array (image/atomics.ts says when), each runner does so with plain operations
// in a private copy, and merges that into the array at the end. Nothing in the launch can tell the difference.
#include "runner.h"
#include <string.h>

// A copy is cleared and scanned by each runner, so it must be small, or small beside the work.
enum { ALWAYS_COPIED_BYTES = 16 << 10, MOST_COPIED_BYTES = 4 << 20 };

static uintptr_t pointer_argument(const Grid *grid, unsigned index) {
  uintptr_t address;
  memcpy(&address, (const char *)grid->arguments + grid->kernel->parameters[index].offset, sizeof address);
  return address;
}

// The allocation that an accumulator's argument points into, or null if it cannot be copied or is not worth copying.
static const Allocation *array_to_copy(const Grid *grid, Accumulator accumulator) {
  uintptr_t address = pointer_argument(grid, accumulator.parameter);
  const Allocation *array = allocation_near(address);
  if (!array || !array->live || array->kind != MEMORY_DEVICE || address % accumulator.size != 0)
    return NULL;
  if (!range_holds(array->start, array->size, address, 0) || has_displaced_pointers(grid->kernel))
    return NULL;
  for (unsigned i = 0; i < grid->kernel->parameter_count; i++)
    if (i != accumulator.parameter && grid->kernel->parameters[i].is_pointer &&
        allocation_near(pointer_argument(grid, i)) == array)
      return NULL;
  bool is_small_beside_work = array->size / grid->thread_count <= grid->group_count;
  return array->size <= (is_small_beside_work ? MOST_COPIED_BYTES : ALWAYS_COPIED_BYTES) ? array : NULL;
}

// The value that leaves any other unchanged.
static uint64_t identity_of(Accumulator accumulator) {
  uint64_t sign = UINT64_C(1) << (8 * accumulator.size - 1);
  switch (accumulator.combination) {
  case COMBINE_AND:
  case COMBINE_UMIN:
    return -1;
  case COMBINE_MIN:
    return sign - 1;
  case COMBINE_MAX:
    return sign;
  default:
    return 0;
  }
}

#define DEFINE_FOR_WIDTH(bits)                                                                                         \
  static void clear##bits(uint##bits##_t *copy, size_t length, uint##bits##_t identity) {                              \
    for (size_t i = 0; i < length; i++)                                                                                \
      copy[i] = identity;                                                                                              \
  }                                                                                                                    \
  static void merge##bits(uint##bits##_t *array, const uint##bits##_t *copy, size_t length, Accumulator accumulator) { \
    uint##bits##_t identity = identity_of(accumulator);                                                                \
    for (size_t i = 0; i < length; i++) {                                                                              \
      if (copy[i] == identity)                                                                                         \
        continue;                                                                                                      \
      uint##bits##_t old = __atomic_load_n(&array[i], __ATOMIC_RELAXED), merged;                                       \
      do                                                                                                               \
        merged = combine(accumulator.combination, (int##bits##_t)old, (int##bits##_t)copy[i]);                         \
      while (!__atomic_compare_exchange_n(&array[i], &old, merged, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));         \
    }                                                                                                                  \
  }
DEFINE_FOR_WIDTH(32)
DEFINE_FOR_WIDTH(64)

bool make_private_copies(Runner *runner) {
  const Kernel *kernel = runner->grid->kernel;
  for (unsigned i = 0; i < kernel->accumulator_count; i++) {
    Accumulator accumulator = kernel->accumulators[i];
    const Allocation *array = runner->accumulated[i] = array_to_copy(runner->grid, accumulator);
    if (!array || !reserve_scratch(&runner->private_copies[i], array->size))
      return false;
    void *copy = runner->private_copies[i]->start;
    runner->group->private_distances[i] = (uintptr_t)copy - (uintptr_t)array->start;
    if (accumulator.size == 4)
      clear32(copy, array->size / 4, identity_of(accumulator));
    else
      clear64(copy, array->size / 8, identity_of(accumulator));
  }
  return kernel->accumulator_count > 0;
}

void merge_private_copies(Runner *runner) {
  const Kernel *kernel = runner->grid->kernel;
  for (unsigned i = 0; i < kernel->accumulator_count; i++) {
    const Allocation *array = runner->accumulated[i];
    void *to = array->start, *from = runner->private_copies[i]->start;
    if (kernel->accumulators[i].size == 4)
      merge32(to, from, array->size / 4, kernel->accumulators[i]);
    else
      merge64(to, from, array->size / 8, kernel->accumulators[i]);
  }
}
