// Tests a directive's clauses for what would abort libomptarget, or overrun an argument. A part of calls.c.
#pragma once
#include "call.h"
#include <omp.h>

static bool holds(Range outer, Range inner) {
  size_t offset = (uintptr_t)inner.start - (uintptr_t)outer.start;
  return offset <= outer.size && inner.size <= outer.size - offset;
}

// The argument that holds the whole item, or else one in which the item's object begins. Arguments may overlap.
static Array array_of(const char *base, Range item) {
  Array found = {.kind = NO_ARRAY};
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    for (const Array *array = call->arrays; array < call->arrays + call->array_count; array++) {
      bool is_candidate =
          found.kind == NO_ARRAY && (array->range.start == base || holds(array->range, (Range){base, 1}));
      if (array->kind != MAPPED_PART && (is_candidate || holds(array->range, item)))
        found = *array;
    }
  }
  pthread_mutex_unlock(&lock);
  return found;
}

static bool is_partly_mapped(Range item, int device) {
  char *first = omp_get_mapped_ptr(item.start, device), *last = omp_get_mapped_ptr(item.start + item.size - 1, device);
  if (first || last)
    return (uintptr_t)last - (uintptr_t)first != item.size - 1;
  for (size_t i = 0; own_call && i < own_call->array_count; i++) {
    Array part = own_call->arrays[i];
    if (part.kind == MAPPED_PART && holds(item, part.range) && omp_target_is_present(part.range.start, device))
      return true;
  }
  return false;
}

static Range range_of(Items items, int i) { return (Range){items.pointers[i], items.sizes[i]}; }

static bool overlap(Range one, Range other) {
  return holds(one, (Range){other.start, 1}) || holds(other, (Range){one.start, 1});
}

// Whether the item maps memory, as opposed to passing a value or attaching a pointer.
static bool is_mapping(Items items, int i) {
  return items.sizes[i] > 0 && !(items.types[i] & (MAP_LITERAL | MAP_PRIVATE | MAP_ATTACH | MAP_STRIDED));
}

// Whether mapping the directive's earlier items would leave this one partly mapped.
static bool extends_earlier_item(Items items, int i) {
  Range item = range_of(items, i);
  bool overlaps = false;
  while (i-- > 0) {
    if (is_mapping(items, i) && holds(range_of(items, i), item))
      return false;
    overlaps |= is_mapping(items, i) && overlap(range_of(items, i), item);
  }
  return overlaps;
}

// `is_device_ptr` passes a pointer as a plain value. A GPU would fault on one into a typed array.
static bool check_value(const Directive *directive, char *value) {
  Array array = array_of(value, (Range){value, 1});
  if (array.kind != TYPED_ARRAY || array.range.size == 0 || directive->device == omp_get_initial_device())
    return true;
  return fail(directive, "it takes a typed array for device memory; give a DeviceArray, or map the array");
}

static bool check_item(const Directive *directive, Items items, int i) {
  enum { NULL_RANGE = 4096 };
  int64_t type = items.types[i];
  if (type == (MAP_LITERAL | MAP_PARAMETER))
    return check_value(directive, items.bases[i]);
  if (type & (MAP_LITERAL | MAP_ATTACH | MAP_STRIDED))
    return true;
  char *base = type & MAP_POINTER_AND_OBJECT ? *(char **)items.bases[i] : items.bases[i];
  Range item = range_of(items, i);
  if (items.sizes[i] < 0)
    return fail(directive, "it maps a section whose length is negative");
  if (item.size > 0 && (!base || (uintptr_t)item.start < NULL_RANGE))
    return fail(directive, "it maps %zu bytes of a null pointer, or of an empty array", item.size);
  Array array = array_of(base, item);
  if (item.size > 0 && array.kind != NO_ARRAY && !holds(array.range, item))
    return fail(directive, "it maps %zu bytes from byte %td of an array argument that has %zu bytes", item.size,
                item.start - array.range.start, array.range.size);
  // A DeviceArray is on the device already, so there is nothing to map, and its address is passed as a plain value.
  if (array.kind == DEVICE_ARRAY) {
    if (type & MAP_PARAMETER)
      items.bases[i] = base;
    items.types[i] = MAP_LITERAL | (type & MAP_PARAMETER);
    return true;
  }
  if (item.size == 0)
    return true;
  if (type & MAP_PRESENT && !omp_target_is_present(item.start, directive->device))
    return fail(directive, "%zu bytes that must be present are not mapped on device %d", item.size,
                (int)directive->device);
  if (type & (MAP_IMPLICIT | MAP_PRIVATE))
    return true;
  if (is_partly_mapped(item, directive->device))
    return fail(directive, "it maps %zu bytes of which only a part is mapped already", item.size);
  if (extends_earlier_item(items, i) && !omp_target_is_present(item.start, directive->device))
    return fail(directive, "it maps two arrays that partly overlap; map all of their memory first");
  return true;
}

static Directive directive_of(const char *name, const Location *location, int64_t device) {
  return (Directive){name, location, device == -1 ? omp_get_default_device() : device};
}

// It may change the items' types and sizes, which clang keeps in constant memory. So it first moves them to `copies`.
static bool check(const Directive *directive, int count, Items *items, int64_t copies[2 * count]) {
  int host = omp_get_initial_device();
  if (count > 0) {
    items->types = memcpy(copies, items->types, count * sizeof *copies);
    items->sizes = memcpy(copies + count, items->sizes, count * sizeof *copies);
  }
  if (directive->device < 0 || directive->device > host)
    return fail(directive, "there is no device %ld; the devices are 0 to %d", (long)directive->device, host - 1);
  for (int i = 0; i < count; i++)
    if (!check_item(directive, *items, i))
      return false;
  return true;
}
