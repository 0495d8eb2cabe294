// The checker's test for data races, on shared and on global memory, within one launch.
//
// Each byte remembers its last plain write, its last atomic write and two of its reads. Two accesses race if they come
// from different threads, one is a write, not both are atomic, and nothing has ordered them. That does not depend on
// the order in which the emulator happens to run the threads.
#include "checks.h"
#include <stdlib.h>
#include <string.h>

// Plain and atomic writes are kept apart, or a thread's own atomic would hide its plain write from others' atomics.
typedef enum { LAST_WRITE, LAST_ATOMIC_WRITE, FIRST_READ, SECOND_READ, ROLE_COUNT } Role;

enum { WORD_BYTES = 4, PAGE_BYTES = 1 << 10, REGION_BYTES = 1 << 20 };

// The touches of a page: one for each word in each role that has been used, or for each byte once the page is split.
typedef struct {
  Touch *touches[ROLE_COUNT];
  bool is_split;
} Page;

typedef struct Region {
  uintptr_t number;
  struct Region *next;
  Page pages[REGION_BYTES / PAGE_BYTES];
} Region;

static Page *page_at(LaunchChecks *launch, uintptr_t address) {
  uintptr_t number = address / REGION_BYTES;
  Region **link = &launch->regions[number % (sizeof launch->regions / sizeof *launch->regions)];
  while (*link && (*link)->number != number)
    link = &(*link)->next;
  if (!*link)
    (*link = grow(NULL, 0, sizeof(Region)))->number = number;
  return &(*link)->pages[address % REGION_BYTES / PAGE_BYTES];
}

void free_regions(LaunchChecks *launch) {
  for (size_t i = 0; i < sizeof launch->regions / sizeof *launch->regions; i++) {
    for (Region *region = launch->regions[i], *next; region; region = next) {
      for (Page *page = region->pages; page < region->pages + REGION_BYTES / PAGE_BYTES; page++)
        for (Role role = 0; role < ROLE_COUNT; role++)
          free(page->touches[role]);
      next = region->next;
      free(region);
    }
  }
}

static size_t unit_of(const Page *page) { return page->is_split ? 1 : WORD_BYTES; }

static size_t index_in(const Page *page, uintptr_t address) {
  return page->is_split ? address % PAGE_BYTES : address % PAGE_BYTES / WORD_BYTES;
}

static void split(Page *page) {
  for (Role role = 0; role < ROLE_COUNT; role++) {
    if (!page->touches[role])
      continue;
    size_t bytes = PAGE_BYTES * sizeof(Touch);
    Touch *touches = page->touches[role] = grow(page->touches[role], bytes / WORD_BYTES, bytes);
    for (size_t byte = PAGE_BYTES; byte-- > 0;)
      touches[byte] = touches[byte / WORD_BYTES];
  }
  page->is_split = true;
}

static Touch recall(const Page *page, Role role, uintptr_t address) {
  return page->touches[role] ? page->touches[role][index_in(page, address)] : (Touch){0};
}

static void remember(Page *page, Role role, uintptr_t address, Touch touch) {
  if (!page->touches[role])
    page->touches[role] = grow(NULL, 0, PAGE_BYTES / unit_of(page) * sizeof(Touch));
  page->touches[role][index_in(page, address)] = touch;
}

void forget_accesses(Runner *runner, const void *start, size_t size) {
  settle_overwrite(runner);
  for (uintptr_t address = (uintptr_t)start; address < (uintptr_t)start + size; address++) {
    Page *page = page_at(runner->checker->launch, address);
    for (Role role = 0; role < ROLE_COUNT; role++)
      if (page->touches[role])
        remember(page, role, address, (Touch){0});
  }
}

bool was_written_by_group(Checker *checker, uintptr_t address) {
  const Page *page = page_at(checker->launch, address);
  Touch plain = recall(page, LAST_WRITE, address), atomic = recall(page, LAST_ATOMIC_WRITE, address);
  return (plain.time && plain.group == checker->group) || (atomic.time && atomic.group == checker->group);
}

// The access that is being judged, with what follows from it for all of its bytes.
typedef struct {
  const Access *access;
  Checker *checker;
  Touch touch;
  bool is_atomic;
} Judged;

static const Site *site_of(const Runner *runner, Touch touch) {
  return (const Site *)((const char *)runner->manifest + touch.site);
}

// PTX gives a volatile access the meaning of a relaxed atomic. In shared memory, though, volatile is mostly a sign of
// code that expects a warp's lanes to move together, which GPUs no longer promise.
static bool is_atomic(const Site *site, bool is_shared) {
  return site->flags & (is_shared ? ACCESS_ATOMIC : ACCESS_ATOMIC | ACCESS_VOLATILE);
}

static bool is_ordered(const Judged *now, Touch earlier) {
  const Checker *checker = now->checker;
  unsigned thread = now->touch.thread, other = earlier.thread;
  if (earlier.time == 0)
    return true;
  if (earlier.group != checker->group) {
    // A runner's shared memory serves one group after another.
    if (is_in_shared_memory(now->access))
      return true;
    if (earlier.time >= checker->acquired[thread])
      return false;
    const uint64_t *published = checker->launch->groups[earlier.group].published;
    return published && earlier.time < published[other / WARP_SIZE];
  }
  return earlier.time < checker->barrier_time || other == thread ||
         earlier.time < checker->warps[thread / WARP_SIZE].of_warp[other / WARP_SIZE] ||
         (other / WARP_SIZE == thread / WARP_SIZE && earlier.time < checker->seen[thread][other % WARP_SIZE]) ||
         (earlier.time < checker->fenced[other] && earlier.time < checker->acquired[thread]);
}

static bool conflicts(const Judged *now, Touch earlier) {
  return !is_ordered(now, earlier) &&
         !(now->is_atomic && is_atomic(site_of(now->access->runner, earlier), is_in_shared_memory(now->access)));
}

static const char *verb_for(const Site *site) {
  bool atomic = site->flags & ACCESS_ATOMIC;
  return site->kind == SITE_READ ? (atomic ? "atomically reads" : "reads") : atomic ? "atomically writes" : "writes";
}

static _Noreturn void report_race(const Access *access, Touch earlier, uintptr_t address) {
  Runner *runner = access->runner;
  const Site *site = site_of(runner, earlier);
  const uint32_t *id = runner->checker->launch->groups[earlier.group].id;
  bool is_same_group = earlier.group == runner->checker->group;
  Phrase group = is_same_group ? (Phrase){""} : phrase(" of group (%u, %u, %u)", id[0], id[1], id[2]);
  fail_thread(runner, ERROR_LAUNCH_FAILED, access->site, "race on %s memory: it %s %s, which %s%s %s%s, %s",
              is_in_shared_memory(access) ? "shared" : "global", verb_for(access->site),
              name_within(access->object, address).text, name_thread(runner, earlier.thread).text, group.text,
              verb_for(site), name_place(site).text,
              is_same_group ? "with no barrier between them" : "and nothing orders the two groups");
}

void settle_overwrite(Runner *runner) {
  __auto_type overwrite = &runner->checker->overwrite;
  if (!overwrite->access.site)
    return;
  Access access = overwrite->access;
  overwrite->access.site = NULL;
  if (memcmp(overwrite->before, (void *)access.address, access.size) == 0)
    return;
  runner->threads.current = overwrite->thread;
  report_race(&access, overwrite->earlier, access.address);
}

// Notes the bytes of a store that another thread has written too, so that settle_overwrite can see if they change.
static void defer_overwrite(const Judged *now, Touch earlier, uintptr_t address, size_t size) {
  __auto_type overwrite = &now->checker->overwrite;
  if (!overwrite->access.site) {
    overwrite->access = *now->access;
    overwrite->access.address = address;
    overwrite->earlier = earlier;
    overwrite->thread = now->touch.thread;
  }
  size_t offset = address - overwrite->access.address;
  // Of a long copy, the first bytes decide.
  if (offset + size > sizeof overwrite->before)
    return;
  overwrite->access.size = offset + size;
  memcpy(overwrite->before, (void *)overwrite->access.address, offset + size);
}

static void check_unit(const Judged *now, Page *page, uintptr_t address) {
  SiteKind kind = now->access->site->kind;
  uint64_t *acquired = &now->checker->acquired[now->touch.thread];
  Touch written = recall(page, LAST_WRITE, address), updated = recall(page, LAST_ATOMIC_WRITE, address);
  // An atomic write that the thread has learnt of needs no fence to be ordered before it.
  if (!now->is_atomic && updated.time > *acquired && conflicts(now, updated))
    written = updated;
  bool overwrites = conflicts(now, written);
  if (overwrites && kind != SITE_WRITE)
    report_race(now->access, written, address);
  if (overwrites)
    defer_overwrite(now, written, address, unit_of(page));
  if (kind == SITE_READ) {
    remember(page, is_ordered(now, recall(page, FIRST_READ, address)) ? FIRST_READ : SECOND_READ, address, now->touch);
  } else {
    for (Role role = FIRST_READ; role <= SECOND_READ; role++) {
      Touch read = recall(page, role, address);
      if (!conflicts(now, read))
        continue;
      // A thread that read back the value which all of them store would have read the same after this store.
      if (!overwrites || read.time < written.time)
        report_race(now->access, read, address);
      remember(page, role, address, (Touch){0});
    }
    remember(page, now->is_atomic ? LAST_ATOMIC_WRITE : LAST_WRITE, address, now->touch);
  }
  // Only now, since an atomic orders what follows it, and may itself race with a plain access.
  bool is_own = updated.group == now->touch.group && updated.thread == now->touch.thread;
  if (now->is_atomic && kind != SITE_WRITE && !is_own && updated.time > *acquired)
    *acquired = updated.time;
}

void check_for_race(const Access *access) {
  if (access->object.variable && access->object.variable->space == SPACE_CONSTANT)
    return;
  Runner *runner = access->runner;
  Checker *checker = runner->checker;
  int32_t site = (const char *)access->site - (const char *)runner->manifest;
  Touch touch = {site, checker->group, ++checker->launch->clock, runner->threads.current};
  Judged now = {access, checker, touch, is_atomic(access->site, is_in_shared_memory(access))};
  for (uintptr_t address = access->address; address < access->address + access->size;) {
    Page *page = page_at(checker->launch, address);
    if (!page->is_split && (access->address | access->size) % WORD_BYTES != 0)
      split(page);
    do {
      check_unit(&now, page, address);
      address += unit_of(page);
    } while (address < access->address + access->size && address % PAGE_BYTES != 0);
  }
}

static void raise_to(uint64_t *time, uint64_t least) { *time = *time > least ? *time : least; }

// A fence publishes the thread's own accesses, and those that are already ordered before it.
void note_fence(uint32_t reaches_other_groups) {
  Runner *runner = current_runner();
  Checker *checker = runner->checker;
  unsigned thread = runner->threads.current, first = thread / WARP_SIZE * WARP_SIZE;
  for (unsigned lane = 0; lane < WARP_SIZE; lane++)
    raise_to(&checker->fenced[first + lane], checker->seen[thread][lane]);
  checker->fenced[thread] = ++checker->launch->clock;
  if (!reaches_other_groups)
    return;
  unsigned warp_count = (runner->grid->thread_count + WARP_SIZE - 1) / WARP_SIZE;
  GroupRecord *group = &checker->launch->groups[checker->group];
  if (!group->published)
    group->published = grow(NULL, 0, warp_count * sizeof *group->published);
  for (unsigned warp = 0; warp < warp_count; warp++) {
    raise_to(&group->published[warp], checker->barrier_time);
    raise_to(&group->published[warp], checker->acquired[thread]);
    raise_to(&group->published[warp], checker->warps[thread / WARP_SIZE].of_warp[warp]);
  }
  group->published[thread / WARP_SIZE] = checker->fenced[thread];
}

void order_lanes(Runner *runner, unsigned first, uint32_t lanes) {
  Checker *checker = runner->checker;
  uint64_t seen[WARP_SIZE] = {0}, acquired = 0, now = ++checker->launch->clock;
  // Lanes that are not here may have been ordered before one that is.
  EACH_LANE(lane, lanes) {
    EACH_LANE(absent, ~lanes) { raise_to(&seen[absent], checker->seen[first + lane][absent]); }
    seen[lane] = now;
    raise_to(&acquired, checker->acquired[first + lane]);
  }
  EACH_LANE(lane, lanes) {
    memcpy(checker->seen[first + lane], seen, sizeof seen);
    checker->acquired[first + lane] = acquired;
  }
}

void order_warps(Runner *runner, unsigned barrier, unsigned warp, bool opens, uint32_t waiting) {
  Checker *checker = runner->checker;
  Knowledge *gathered = &checker->named_barriers[barrier];
  for (unsigned other = 0; other < MAX_GROUP_WARPS; other++)
    raise_to(&gathered->of_warp[other], other == warp ? ++checker->launch->clock : checker->warps[warp].of_warp[other]);
  for (unsigned lane = 0; lane < WARP_SIZE; lane++)
    raise_to(&gathered->acquired, checker->acquired[warp * WARP_SIZE + lane]);
  if (!opens)
    return;
  EACH_LANE(other, waiting) {
    checker->warps[other] = *gathered;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
      checker->acquired[other * WARP_SIZE + lane] = gathered->acquired;
  }
  *gathered = (Knowledge){0};
}

void order_group(Runner *runner) {
  Checker *checker = runner->checker;
  uint64_t acquired = 0;
  for (unsigned thread = 0; thread < runner->grid->thread_count; thread++)
    raise_to(&acquired, checker->acquired[thread]);
  for (unsigned thread = 0; thread < runner->grid->thread_count; thread++)
    checker->acquired[thread] = acquired;
  checker->barrier_time = ++checker->launch->clock;
}
