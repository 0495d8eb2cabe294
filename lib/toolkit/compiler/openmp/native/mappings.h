// Prepares a directive's items where libomptarget would abort or move the wrong data. A part of calls.c.
#pragma once
#include "checks.h"

// libomptarget aborts if the device has no memory for an item, so the allocations are tried first.
// If one fails, the new items are dropped. Those that are mapped already remain, since a `target data` unmaps them.
static bool check_room(const Directive *directive, int count, Items items) {
  int device = directive->device;
  void *trials[count + 1];
  size_t needed = 0;
  bool has_room = true;
  for (int i = 0; i < count; i++) {
    bool is_new =
        items.types[i] & MAP_PRIVATE || (is_mapping(items, i) && !omp_target_is_present(items.pointers[i], device));
    for (int earlier = 0; is_new && earlier < i; earlier++)
      is_new = !(is_mapping(items, earlier) && holds(range_of(items, earlier), range_of(items, i)));
    is_new &= items.sizes[i] > 0;
    trials[i] = is_new && has_room ? omp_target_alloc(items.sizes[i], device) : NULL;
    has_room &= !is_new || trials[i];
    needed += is_new ? items.sizes[i] : 0;
  }
  for (int i = 0; i < count; i++) {
    if (trials[i])
      omp_target_free(trials[i], device);
    if (!has_room && !(is_mapping(items, i) && omp_target_is_present(items.pointers[i], device)))
      items.types[i] = MAP_LITERAL;
  }
  return has_room || fail(directive, "it maps %zu bytes, and device %d is out of memory", needed, device);
}

// Whether two items name the same memory, as when one array is given for two parameters.
// The members of a struct overlap an item for the whole, and libomptarget knows of that.
static bool are_aliases(Items items, int i, int j) {
  bool is_member = (items.types[i] & MAP_MEMBER_OF && !(items.types[i] & MAP_POINTER_AND_OBJECT)) ||
                   (items.types[j] & MAP_MEMBER_OF && !(items.types[j] & MAP_POINTER_AND_OBJECT));
  return i != j && !is_member && is_mapping(items, i) && is_mapping(items, j) &&
         overlap(range_of(items, i), range_of(items, j));
}

// OpenMP counts one reference for a directive, and libomptarget 22 one for each item. So of several aliases it copies
// only for the one that maps or unmaps the memory. Memory that is new here must be copied for each of them.
static void copy_new_aliases(const Directive *directive, int count, Items items) {
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++)
      if (are_aliases(items, i, j) && !omp_target_is_present(items.pointers[i], directive->device))
        items.types[i] |= MAP_ALWAYS;
}

// Nothing tells which alias will unmap the memory, if any. So each of them is made to copy the section that is wanted.
static void copy_back_aliases(const Directive *directive, int count, Items items) {
  bool is_wanted[count + 1];
  for (int i = 0; i < count; i++)
    is_wanted[i] = items.types[i] & MAP_FROM;
  for (int i = 0; i < count; i++) {
    int wanted = -1;
    for (int j = 0; j < count && !is_wanted[i]; j++) {
      if (!is_wanted[j] || !are_aliases(items, i, j))
        continue;
      if (wanted < 0 || holds(range_of(items, j), range_of(items, wanted)))
        wanted = j;
      else if (!holds(range_of(items, wanted), range_of(items, j)))
        fail(directive, "it maps two sections back from an array that it also maps as a whole; map that `tofrom`");
    }
    if (wanted < 0)
      continue;
    items.pointers[i] = items.pointers[wanted];
    items.sizes[i] = items.sizes[wanted];
    items.types[i] = (items.types[i] & ~MAP_ALWAYS) | MAP_FROM;
  }
}
