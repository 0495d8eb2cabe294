// The checker's tests of how a group's threads work together: races on shared memory, and divergent barriers.
//
// Each byte of shared memory remembers its last write, its last atomic update and two of its reads. Two accesses
// conflict if they come from different threads, one is a write, not both are atomic, and nothing has ordered them.
#include "checker.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
  const Site *site;
  uint64_t time : 48, thread : 16;
} Touch;

typedef struct {
  // Kept apart, or a thread's own atomic would hide its plain write from the atomics of others.
  Touch write, update, reads[2];
} Shadow;

typedef struct Checker {
  // Counts the group's synchronising steps. A touch from before phase_start has a barrier behind it.
  uint64_t clock, phase_start;
  // Up to when each lane of its warp is ordered before the thread.
  uint64_t seen[MAX_GROUP_THREADS][WARP_SIZE];
  // A fence, then an atomic that another thread's atomic follows, is how a lock or a flag hands memory over.
  uint64_t fenced[MAX_GROUP_THREADS], acquired[MAX_GROUP_THREADS];
  bool returned[MAX_GROUP_THREADS];
  // Two threads may write the same value, so a second write is judged once it has been made.
  struct {
    uintptr_t address;
    size_t size;
    unsigned variable;
    Touch earlier, later;
    char before[16];
  } overwrite;
  Shadow shadows[];
} Checker;

Checker *new_checker(size_t shared_bytes) { return calloc(1, sizeof(Checker) + shared_bytes * sizeof(Shadow)); }

void begin_checking_group(Runner *runner) {
  Checker *checker = runner->checker;
  checker->phase_start = ++checker->clock;
  memset(checker->returned, 0, sizeof checker->returned);
}

static bool is_atomic(Touch touch) { return touch.site->kind == SITE_ATOMIC || touch.site->kind == SITE_ATOMIC_READ; }

static bool is_write(Touch touch) { return touch.site->kind == SITE_WRITE || touch.site->kind == SITE_ATOMIC; }

static bool is_ordered(const Checker *checker, Touch earlier, unsigned thread) {
  unsigned other = earlier.thread;
  return earlier.time < checker->phase_start || other == thread ||
         (other / WARP_SIZE == thread / WARP_SIZE && earlier.time < checker->seen[thread][other % WARP_SIZE]) ||
         (earlier.time < checker->fenced[other] && earlier.time < checker->acquired[thread]);
}

static bool conflicts(const Checker *checker, Touch earlier, Touch later) {
  return !is_ordered(checker, earlier, later.thread) && !(is_atomic(earlier) && is_atomic(later));
}

static _Noreturn void report_race(Runner *runner, Touch earlier, Touch later, unsigned variable, uintptr_t address) {
  runner->threads.current = later.thread;
  fail_thread(runner, CUDA_ERROR_LAUNCH_FAILED, later.site,
              "race on shared memory: it %s %s, which %s %s%s, with no barrier between them",
              is_write(later) ? "writes" : "reads", name_shared(runner, variable, address).text,
              name_thread(runner, earlier.thread).text, is_write(earlier) ? "writes" : "reads",
              name_place(earlier.site).text);
}

void settle_checks(Runner *runner) {
  __auto_type overwrite = &runner->checker->overwrite;
  size_t size = overwrite->size;
  overwrite->size = 0;
  if (size > 0 && memcmp(overwrite->before, (void *)overwrite->address, size) != 0)
    report_race(runner, overwrite->earlier, overwrite->later, overwrite->variable, overwrite->address);
}

void check_for_race(Runner *runner, uintptr_t address, size_t size, const Site *site, unsigned variable) {
  Checker *checker = runner->checker;
  Touch touch = {site, checker->clock, runner->threads.current};
  Shadow *shadows = &checker->shadows[address - (uintptr_t)runner->shared->start];
  for (size_t i = 0; i < size; i++) {
    Shadow *shadow = &shadows[i];
    Touch earlier = conflicts(checker, shadow->update, touch) ? shadow->update : shadow->write;
    if (conflicts(checker, earlier, touch)) {
      if (site->kind != SITE_WRITE || size > sizeof checker->overwrite.before)
        report_race(runner, earlier, touch, variable, address + i);
      checker->overwrite = (__typeof__(checker->overwrite)){address, size, variable, earlier, touch, {0}};
      memcpy(checker->overwrite.before, (void *)address, size);
    }
    if (is_write(touch)) {
      for (int read = 0; read < 2; read++)
        if (conflicts(checker, shadow->reads[read], touch))
          report_race(runner, shadow->reads[read], touch, variable, address + i);
      *(is_atomic(touch) ? &shadow->update : &shadow->write) = touch;
    } else {
      shadow->reads[!is_ordered(checker, shadow->reads[0], touch.thread)] = touch;
    }
  }
}

void note_fence(void) {
  Runner *runner = current_runner();
  Checker *checker = runner->checker;
  checker->fenced[runner->threads.current] = ++checker->clock;
}

void note_atomic(Runner *runner) { runner->checker->acquired[runner->threads.current] = ++runner->checker->clock; }

void note_return(void) {
  Runner *runner = current_runner();
  runner->checker->returned[runner->threads.current] = true;
}

void check_warp_operation(Runner *runner, unsigned first, uint32_t lanes) {
  Checker *checker = runner->checker;
  uint64_t seen[WARP_SIZE] = {0}, now = ++checker->clock;
  EACH_LANE(lane, lanes) {
    unsigned thread = runner->threads.current = first + lane;
    if (!(runner->threads.mask[thread] >> lane & 1))
      fail_thread(runner, CUDA_ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[runner->threads.state[thread]],
                  "lane %u is not in the mask 0x%08x of its warp operation", lane, runner->threads.mask[thread]);
    for (unsigned other = 0; other < WARP_SIZE; other++)
      seen[other] = checker->seen[thread][other] > seen[other] ? checker->seen[thread][other] : seen[other];
    seen[lane] = now;
  }
  EACH_LANE(lane, lanes) { memcpy(checker->seen[first + lane], seen, sizeof seen); }
}

// A thread that has left by a return statement counts as arrived, as it does on hardware. One that has run past the
// barrier to the end of the kernel, or waits at another, shows that the barrier is under a divergent condition.
void check_barrier(Runner *runner) {
  const int32_t *states = runner->threads.state;
  const Site *sites = runner->grid->kernel->sites;
  unsigned waiting = 0;
  while (states[waiting] == STATE_END)
    waiting++;
  for (unsigned thread = 0; thread < runner->grid->thread_count; thread++) {
    if (states[thread] == states[waiting] || (states[thread] == STATE_END && runner->checker->returned[thread]))
      continue;
    runner->threads.current = waiting;
    Phrase instead = states[thread] == STATE_END
                         ? phrase("runs past it to the end of the kernel")
                         : phrase("waits at another%s", name_place(&sites[states[thread]]).text);
    fail_thread(runner, CUDA_ERROR_LAUNCH_FAILED, &sites[states[waiting]],
                "divergent barrier: only part of the group reaches it, and %s %s", name_thread(runner, thread).text,
                instead.text);
  }
  for (unsigned thread = 0; thread < runner->grid->thread_count; thread++)
    runner->checker->returned[thread] &= states[thread] == STATE_END;
  runner->checker->phase_start = ++runner->checker->clock;
}
