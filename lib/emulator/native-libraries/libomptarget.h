// What clang's code and libomptarget pass each other, as LLVM 22 and later lay it out.
#pragma once
#include <stddef.h>
#include <stdint.h>

// A target region, or a `declare target` variable if it has a size.
typedef struct {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  void *address;
  char *symbol;
  uint64_t size, data;
  void *extra;
} Entry;

// A library's device code for one kind of device.
typedef struct {
  const char *start, *end;
  Entry *entries, *entries_end;
} Image;

// What a library's constructor registers. libomptarget merges descriptors that have the same `entries`.
typedef struct {
  int32_t image_count;
  Image *images;
  Entry *entries, *entries_end;
} Descriptor;

// Where a directive stands. The text is ";file;function;line;column;;".
typedef struct {
  int32_t reserved[4];
  const char *text;
} Location;

// Bits of a list item's type.
enum : int64_t {
  MAP_TO = 0x1,
  MAP_FROM = 0x2,
  MAP_ALWAYS = 0x4,
  MAP_POINTER_AND_OBJECT = 0x10,
  MAP_PARAMETER = 0x20,
  MAP_PRIVATE = 0x80,
  MAP_LITERAL = 0x100,
  MAP_IMPLICIT = 0x200,
  MAP_PRESENT = 0x1000,
  MAP_ATTACH = 0x4000,
  MAP_STRIDED = 0x100000000000,
  MAP_MEMBER_OF = -0x1000000000000,
};

// The items of a directive's clauses. Item i is `sizes[i]` bytes at `pointers[i]`, within the object at `bases[i]`.
typedef struct {
  void **bases, **pointers;
  int64_t *sizes, *types;
  void **names, **mappers;
} Items;

enum { REGION_NOWAIT = 0x1 };

typedef struct {
  uint32_t version, count;
  Items items;
  uint64_t trip_count, flags;
  uint32_t teams[3], threads[3], shared_bytes;
} RegionArguments;

#define DATA_PARAMETERS                                                                                                \
  Location *location, int64_t device, int32_t count, void **bases, void **pointers, int64_t *sizes, int64_t *types,    \
      void **names, void **mappers
#define SPREAD(items) (items).bases, (items).pointers, (items).sizes, (items).types, (items).names, (items).mappers

// `target enter data`, `target exit data` or `target update`.
typedef void MoveData(DATA_PARAMETERS);

// `target`. Unless it returns 0, the caller runs the region on the host.
typedef int RunRegion(Location *location, int64_t device, int32_t teams, int32_t threads, void *region,
                      RegionArguments *arguments);
