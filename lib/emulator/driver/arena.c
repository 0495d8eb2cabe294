// All that a kernel is given lies in one reserved range of addresses, with wide empty margins, so that a stray
// access faults or hits other device memory, and not Node's heap.
//
// The range is cut into slabs, and each slab into equal slots, whose size is a power of two. An allocation sits
// in a slot with a gap on both sides. So an address leads to its allocation by arithmetic alone.
#include "arena.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  LARGEST_ARENA_BITS = 41,
  SMALLEST_ARENA_BITS = 28,
  GRANULE_BITS = 24,
  SMALLEST_SLOT_BITS = 10,
  // Slots of this size and more have their own pages, which are inaccessible around an allocation and after it.
  PAGED_SLOT_BITS = 18,
  // Each guarded allocation costs two of the 65,530 mappings that Linux allows a process.
  MOST_GUARDED = 8192,
  // A freed slot waits behind this many others, so that a use after free finds it still free.
  SMALL_QUARANTINE = 256,
  PAGED_QUARANTINE = 2,
};
#define GRANULE ((size_t)1 << GRANULE_BITS)
#define HUGE_PAGE ((size_t)2 << 20)
// Past these sizes fresh memory is not written but mapped, which costs nothing until a page is touched.
#define LARGEST_FILLED ((size_t)128 << 20)
#define MOST_FILLED_BYTES ((size_t)1 << 30)

typedef struct {
  char *start;
  unsigned slot_bits;
  size_t slot_count, used;
  Allocation slots[];
} Slab;

typedef struct {
  Slab *newest;
  Allocation *first_free, *last_free;
  size_t free_count;
} SizeClass;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *arena;
static size_t arena_bytes, next_offset, end_offset, page_bytes;
static Slab *_Atomic slab_of_granule[1 << (LARGEST_ARENA_BITS - GRANULE_BITS)];
static SizeClass classes[LARGEST_ARENA_BITS + 1];
static atomic_size_t guarded_count, filled_bytes;
static int fresh_file = -1;

static void *map_inaccessible(void *start, size_t size) {
  return mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
}

bool reserve_arena(void) {
  page_bytes = sysconf(_SC_PAGESIZE);
  for (int bits = LARGEST_ARENA_BITS; bits >= SMALLEST_ARENA_BITS; bits--) {
    arena_bytes = (size_t)1 << bits;
    char *start = map_inaccessible(NULL, arena_bytes + GRANULE);
    if (start == MAP_FAILED)
      continue;
    arena = (char *)round_up((uintptr_t)start, GRANULE);
    next_offset = arena_bytes / 8;
    end_offset = arena_bytes - arena_bytes / 8;
    return true;
  }
  return false;
}

bool in_arena(uintptr_t address) { return address - (uintptr_t)arena < arena_bytes; }

static Slab *slab_at(uintptr_t address) {
  return in_arena(address) ? slab_of_granule[(address - (uintptr_t)arena) >> GRANULE_BITS] : NULL;
}

Allocation *allocation_near(uintptr_t address) {
  Slab *slab = slab_at(address);
  if (!slab)
    return NULL;
  Allocation *allocation = &slab->slots[(address - (uintptr_t)slab->start) >> slab->slot_bits];
  return allocation->start ? allocation : NULL;
}

static Slab *add_slab(unsigned slot_bits) {
  size_t bytes = round_up((size_t)1 << slot_bits, GRANULE);
  // An empty stretch after each slab makes a long overrun fault.
  size_t span = bytes + (arena_bytes >> 14 < GRANULE ? 0 : arena_bytes >> 14);
  if (span > end_offset - next_offset)
    return NULL;
  Slab *slab = calloc(1, sizeof(Slab) + (bytes >> slot_bits) * sizeof(Allocation));
  if (!slab)
    return NULL;
  *slab = (Slab){.start = arena + next_offset, .slot_bits = slot_bits, .slot_count = bytes >> slot_bits};
  for (size_t offset = 0; offset < bytes; offset += GRANULE)
    slab_of_granule[(next_offset + offset) >> GRANULE_BITS] = slab;
  next_offset += span;
  return slab;
}

static Allocation *new_slot(SizeClass *class, unsigned slot_bits) {
  if (!class->newest || class->newest->used == class->newest->slot_count)
    class->newest = add_slab(slot_bits);
  Slab *slab = class->newest;
  if (!slab)
    return NULL;
  size_t slot_bytes = (size_t)1 << slot_bits, offset = slab->used * slot_bytes;
  size_t step = (size_t)1 << PAGED_SLOT_BITS;
  if (slot_bits < PAGED_SLOT_BITS && offset % step == 0 && mprotect(slab->start + offset, step, PROT_READ | PROT_WRITE))
    return NULL;
  Allocation *allocation = &slab->slots[slab->used++];
  allocation->start = slab->start + offset + slot_bytes / 4;
  return allocation;
}

static Allocation *take_slot(unsigned slot_bits) {
  SizeClass *class = &classes[slot_bits];
  pthread_mutex_lock(&lock);
  size_t quarantine = slot_bits < PAGED_SLOT_BITS ? SMALL_QUARANTINE : PAGED_QUARANTINE;
  Allocation *allocation = class->free_count > quarantine ? NULL : new_slot(class, slot_bits);
  if (!allocation && class->free_count > 0) {
    allocation = class->first_free;
    class->first_free = allocation->next_free;
    class->free_count--;
  }
  pthread_mutex_unlock(&lock);
  return allocation;
}

static void make_fresh_file(void) {
  int file = memfd_create("llvm-offload fresh memory", MFD_CLOEXEC);
  if (file < 0)
    return;
  void *bytes = ftruncate(file, GRANULE) ? MAP_FAILED : mmap(NULL, GRANULE, PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED) {
    close(file);
    return;
  }
  memset(bytes, FRESH_BYTE, GRANULE);
  munmap(bytes, GRANULE);
  fresh_file = file;
}

static bool map_fresh(char *start, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_fresh_file);
  for (size_t offset = 0; offset < size; offset += GRANULE) {
    size_t length = size - offset < GRANULE ? size - offset : GRANULE;
    if (mmap(start + offset, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fresh_file, 0) ==
        MAP_FAILED)
      return false;
  }
  return true;
}

static bool open_pages(Allocation *allocation, size_t slot_bytes) {
  char *start = allocation->start;
  size_t size = round_up(allocation->size, page_bytes);
  allocation->guarded = guarded_count < MOST_GUARDED;
  guarded_count += allocation->guarded;
  if (allocation->guarded ? mprotect(start, size, PROT_READ | PROT_WRITE)
                          : mprotect(start - slot_bytes / 4, slot_bytes, PROT_READ | PROT_WRITE))
    return false;
  if (allocation->kind == MEMORY_MODULE || allocation->kind == MEMORY_SCRATCH)
    return true;
  if (size > LARGEST_FILLED || (allocation->guarded && filled_bytes + size > MOST_FILLED_BYTES))
    return map_fresh(start, size);
  if (size >= HUGE_PAGE)
    madvise(start, size, MADV_HUGEPAGE);
  memset(start, FRESH_BYTE, size);
  allocation->filled = true;
  filled_bytes += size;
  return true;
}

Allocation *arena_allocate(size_t size, MemoryKind kind, int device) {
  if (size > arena_bytes / 4)
    return NULL;
  // An allocation starts a quarter of the way into its slot and ends by seven eighths.
  unsigned slot_bits = kind == MEMORY_MODULE || kind == MEMORY_SCRATCH ? PAGED_SLOT_BITS : SMALLEST_SLOT_BITS;
  while (size > ((size_t)5 << slot_bits) / 8)
    slot_bits++;
  Allocation *allocation = take_slot(slot_bits);
  if (!allocation)
    return NULL;
  allocation->size = size;
  allocation->kind = kind;
  allocation->device = device;
  allocation->module = NULL;
  if (slot_bits < PAGED_SLOT_BITS) {
    memset(allocation->start, FRESH_BYTE, size);
  } else if (!open_pages(allocation, (size_t)1 << slot_bits)) {
    arena_free(allocation);
    return NULL;
  }
  allocation->live = true;
  return allocation;
}

void arena_free(Allocation *allocation) {
  unsigned slot_bits = slab_at((uintptr_t)allocation->start)->slot_bits;
  size_t slot_bytes = (size_t)1 << slot_bits;
  allocation->live = false;
  if (slot_bits >= PAGED_SLOT_BITS) {
    map_inaccessible(allocation->start - slot_bytes / 4, slot_bytes);
    guarded_count -= allocation->guarded;
    filled_bytes -= allocation->filled ? round_up(allocation->size, page_bytes) : 0;
    allocation->filled = false;
  }
  SizeClass *class = &classes[slot_bits];
  pthread_mutex_lock(&lock);
  if (class->free_count++ == 0)
    class->first_free = allocation;
  else
    class->last_free->next_free = allocation;
  class->last_free = allocation;
  pthread_mutex_unlock(&lock);
}

void each_live_allocation(void (*visit)(Allocation *, int), int argument) {
  for (size_t offset = 0; offset < arena_bytes; offset += GRANULE) {
    Slab *slab = slab_of_granule[offset >> GRANULE_BITS];
    if (!slab || slab->start != arena + offset)
      continue;
    for (size_t i = 0; i < slab->slot_count && slab->slots[i].start; i++)
      if (slab->slots[i].live)
        visit(&slab->slots[i], argument);
  }
}
