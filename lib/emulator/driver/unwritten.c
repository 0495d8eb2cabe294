// The checker's test for reads of memory that nothing has written.
//
// Each byte of device memory has a mark, which a kernel's store, a copy or a fill sets. Pinned and managed memory has
// none, since the host's stores cannot be seen. In shared memory, the touches that races.c keeps serve as marks.
#include "checks.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// The marks are mapped a chunk at a time. The arena is one range, so the low bits of an address tell its chunks apart.
enum { CHUNK_BYTES = 1 << 24, CHUNK_COUNT = 1 << 17, RELEASED_BYTES = 1 << 16 };

static char *_Atomic chunks[CHUNK_COUNT];
static atomic_bool tracking;

static void read_setting(void) {
  const char *setting = getenv("LLVM_OFFLOAD_CHECK");
  tracking = setting && strcmp(setting, "1") == 0;
}

static bool is_tracking(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_setting);
  return tracking;
}

// Once a write may have gone unmarked, as an unchecked image's do, a missing mark proves nothing.
void stop_tracking_writes(void) {
  if (is_tracking())
    tracking = false;
}

static bool has_marks(const Allocation *allocation) {
  return allocation && (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_HEAP) && is_tracking();
}

// Returns the mark of a byte, and shortens `*size` to the marks that follow it in its chunk. Null if memory has run
// out.
static char *marks_at(uintptr_t address, size_t *size) {
  char *_Atomic *chunk = &chunks[address / CHUNK_BYTES % CHUNK_COUNT];
  if (!*chunk) {
    char *marks = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (marks == MAP_FAILED) {
      stop_tracking_writes();
      return NULL;
    }
    if (!atomic_compare_exchange_strong(chunk, &(char *){NULL}, marks))
      munmap(marks, CHUNK_BYTES);
  }
  size_t offset = address % CHUNK_BYTES;
  *size = *size < CHUNK_BYTES - offset ? *size : CHUNK_BYTES - offset;
  return *chunk + offset;
}

// Zeroes marks, and gives their whole pages back to the system.
static void clear_marks(char *marks, size_t size) {
  char *first = (char *)round_up((uintptr_t)marks, RELEASED_BYTES), *end = marks + size;
  size_t released = first < end ? (size_t)(end - first) / RELEASED_BYTES * RELEASED_BYTES : 0;
  if (released == 0 || madvise(first, released, MADV_DONTNEED) != 0) {
    memset(marks, 0, size);
    return;
  }
  memset(marks, 0, first - marks);
  memset(first + released, 0, end - (first + released));
}

static void set_marks(uintptr_t address, size_t size, bool written) {
  char *marks;
  for (size_t piece = size; size > 0 && (marks = marks_at(address, &piece)); address += piece, piece = size -= piece) {
    if (written)
      memset(marks, true, piece);
    else
      clear_marks(marks, piece);
  }
}

void note_written(const void *start, size_t size) {
  if (is_tracking() && has_marks(allocation_near((uintptr_t)start)))
    set_marks((uintptr_t)start, size, true);
}

void note_freed(const void *start, size_t size) {
  if (is_tracking() && has_marks(allocation_near((uintptr_t)start)))
    set_marks((uintptr_t)start, size, false);
}

// A copy of unwritten memory is no fault, but what it makes is unwritten too.
void note_copied(const void *destination, const void *source, size_t size) {
  uintptr_t to = (uintptr_t)destination, from = (uintptr_t)source;
  if (!is_tracking() || !has_marks(allocation_near(from)) || !has_marks(allocation_near(to))) {
    note_written(destination, size);
    return;
  }
  for (size_t piece = size; size > 0; to += piece, from += piece, piece = size -= piece) {
    char *to_marks = marks_at(to, &piece), *from_marks = marks_at(from, &piece);
    if (to_marks && from_marks)
      memmove(to_marks, from_marks, piece);
  }
}

// The C library's functions, such as sincosf, store without a check, so a byte that has changed counts as written.
static bool is_unwritten(const Access *access, uintptr_t address) {
  if (*(const unsigned char *)address != FRESH_BYTE)
    return false;
  if (is_in_shared_memory(access))
    return !was_written_by_group(access->runner->checker, address);
  const char *mark = marks_at(address, &(size_t){1});
  return mark && !*mark;
}

static bool reads_unwritten(const Access *access) {
  unsigned flags = access->site->flags;
  // A struct's padding follows a member, and a small atomic is made of a larger one that takes in its neighbours.
  bool needs_all = flags & (ACCESS_COPY | ACCESS_ATOMIC);
  uintptr_t first = access->address - (flags & ACCESS_COPY && access->address > (uintptr_t)access->object.start);
  for (uintptr_t address = first; address < access->address + access->size; address++)
    if (is_unwritten(access, address) != needs_all)
      return !needs_all;
  return needs_all;
}

void check_written(const Access *access) {
  bool is_marked = has_marks(access->object.allocation);
  if (!is_marked && !is_in_shared_memory(access))
    return;
  const Site *site = access->site;
  Phrase *finding = &access->runner->checker->launch->unwritten_read;
  if (site->kind != SITE_WRITE && !(site->flags & ACCESS_BLIND) && !*finding->text && reads_unwritten(access))
    *finding = phrase("%s: uninitialized memory: %s, %s, which nothing has written",
                      name_current_thread(access->runner, site).text, name_access(access).text,
                      name_within(access->object, access->address).text);
  if (is_marked && site->kind != SITE_READ)
    set_marks(access->address, access->size, true);
}
