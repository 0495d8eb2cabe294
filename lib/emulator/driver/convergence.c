// The checker's tests that threads meet as they must at barriers and warp operations. image/convergence.ts adds the
// calls by which a kernel tells where each thread is.
#include "checks.h"

// A taint says why a value is undefined: the shuffle's state, whether the lane that it read was in its mask, and that
// lane. It is 0 for a good value.
enum { TAINT_IN_MASK = WARP_SIZE, TAINT_STATE_SHIFT = 6 };

// The lowest bit stands for the kernel that an exit leaves, wherever in it the exit is.
enum { WHOLE_KERNEL = 1 };

static Progress *own_progress(void) {
  Runner *runner = current_runner();
  return &runner->checker->progress[runner->threads.current];
}

uint64_t note_entry(uint64_t function) {
  uint64_t callers = own_progress()->inside;
  own_progress()->inside |= function;
  return callers;
}

void note_exit(uint64_t callers) { own_progress()->inside = callers; }

void note_return(uint64_t function) { own_progress()->returned_from |= function; }

void note_round(uint32_t round) { own_progress()->round = round; }

// Returns true, and says how, if a thread fails to meet one that waits at a barrier.
// A thread counts as arrived, as it does on hardware, if it ended by returning from a function that holds the barrier.
static bool explain_absence(const Runner *runner, unsigned thread, unsigned waiting, Phrase *absence) {
  const int32_t *states = runner->threads.state;
  const Progress *progress = runner->checker->progress;
  if (states[thread] == STATE_END && !(progress[thread].returned_from & (progress[waiting].inside | WHOLE_KERNEL)))
    *absence = phrase("runs past it to the end of the kernel");
  else if (states[thread] != STATE_END && states[thread] != states[waiting])
    *absence = phrase("waits at another%s", name_place(&runner->grid->kernel->sites[states[thread]]).text);
  else if (states[thread] != STATE_END && progress[thread].round != progress[waiting].round)
    *absence = phrase("comes to it in another round of the loop");
  else
    return false;
  return true;
}

void check_barrier(Runner *runner) {
  const int32_t *states = runner->threads.state;
  unsigned waiting = 0;
  while (states[waiting] == STATE_END)
    waiting++;
  for (unsigned thread = 0; thread < runner->grid->thread_count; thread++) {
    Phrase absence;
    if (explain_absence(runner, thread, waiting, &absence)) {
      runner->threads.current = waiting;
      fail_thread(runner, ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[states[waiting]],
                  "divergent barrier: only part of the group reaches it, and %s %s", name_thread(runner, thread).text,
                  absence.text);
    }
    if (states[thread] != STATE_END)
      runner->checker->progress[thread].returned_from = 0;
  }
  order_group(runner);
}

// Correct code often shuffles from an absent lane and drops the value, so the fault is to use it.
static void shuffle_taints(Runner *runner, unsigned first, uint32_t lanes, SiteKind kind) {
  const Threads *threads = &runner->threads;
  Progress *progress = &runner->checker->progress[first];
  uint32_t offered[WARP_SIZE];
  EACH_LANE(lane, lanes) { offered[lane] = progress[lane].taint; }
  EACH_LANE(lane, lanes) {
    unsigned source = shuffle_source(threads, first + lane, kind);
    uint32_t in_mask = threads->mask[first + lane] >> source & 1 ? TAINT_IN_MASK : 0;
    uint32_t undefined = threads->state[first + lane] << TAINT_STATE_SHIFT | in_mask | source;
    progress[lane].taint = lanes >> source & 1 ? offered[source] : undefined;
  }
}

uint32_t swap_taint(uint32_t taint) {
  uint32_t earlier = own_progress()->taint;
  own_progress()->taint = taint;
  return earlier;
}

void check_taint(uint32_t taint, const Site *use) {
  if (taint == 0)
    return;
  Runner *runner = current_runner();
  fail_thread(runner, ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[taint >> TAINT_STATE_SHIFT],
              "shuffle from an inactive lane: lane %u %s, and the undefined value is used%s", taint % WARP_SIZE,
              taint & TAINT_IN_MASK ? "has exited or does not exist" : "is not in the mask", name_place(use).text);
}

void check_warp_operation(Runner *runner, unsigned first, uint32_t lanes, SiteKind kind) {
  EACH_LANE(lane, lanes) {
    unsigned thread = runner->threads.current = first + lane;
    if (!(runner->threads.mask[thread] >> lane & 1))
      fail_thread(runner, ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[runner->threads.state[thread]],
                  "lane %u is not in the mask 0x%08x of its warp operation", lane, runner->threads.mask[thread]);
  }
  if (is_shuffle(kind))
    shuffle_taints(runner, first, lanes, kind);
  order_lanes(runner, first, lanes);
}
