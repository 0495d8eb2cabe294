// Decides which of a group's threads go on next. While all stop at the same site they are resumed in one sweep.
// Otherwise each warp is advanced as far as it can go, and the barrier opens when all have arrived or ended.
#include "checker.h"
#include "reports.h"
#include "runner.h"
#include <sched.h>

enum {
  // How many steps a warp takes before the other warps get a turn.
  STEPS_PER_TURN = 4096,
  // After this many turns, a warp is taken to be spinning: lanes that wait only to converge with it are let go.
  SPINNING_ROUNDS = 64,
};

static SiteKind kind_at(const Runner *runner, unsigned thread) {
  return runner->grid->kernel->sites[runner->threads.state[thread]].kind;
}

static bool is_barrier(SiteKind kind) { return kind >= SITE_BARRIER && kind <= SITE_BARRIER_OR; }

// Resumes consecutive threads that are all in one state, and returns the state that they reach.
static int32_t resume(Runner *runner, int32_t state, unsigned first, unsigned count) {
  const Grid *grid = runner->grid;
  unsigned width = grid->group_size[0], height = grid->group_size[1], x = first, y = 0, z = 0;
  if (x >= width) {
    x = first % width;
    y = first / width % height;
    z = first / width / height;
  }
  char *frames = runner->frames ? runner->frames->start : NULL;
  int32_t common = STATE_START;
  runner->had_effects |= runner->has_effects = runner->code->has_effects[state];
  for (unsigned end = first + count, length, rows; first < end; first += length * rows) {
    length = runner->singly ? 1 : width - x < end - first ? width - x : end - first;
    for (rows = 1; length == width && !runner->singly && y + rows < height && (rows + 1) * width <= end - first;)
      rows++;
    runner->threads.current = first;
    int32_t next = runner->code->run(grid->arguments, runner->group, &runner->threads, frames, state, first, length,
                                     rows, x, y, z);
    common = common == STATE_START || common == next ? next : STATE_MIXED;
    if ((x += length) == width) {
      x = 0;
      z += (y += rows) == height;
      y = y == height ? 0 : y;
    }
  }
  if (runner->checker)
    settle_overwrite(runner);
  return common;
}

static void resume_lanes(Runner *runner, unsigned first, uint32_t lanes) {
  const int32_t *states = &runner->threads.state[first];
  while (lanes) {
    unsigned start = __builtin_ctz(lanes), end = start + 1;
    while (end < WARP_SIZE && lanes >> end & 1 && states[end] == states[start])
      end++;
    resume(runner, states[start], first + start, end - start);
    lanes = end < WARP_SIZE ? lanes >> end << end : 0;
  }
}

// Masks of a warp's lanes: those that have not ended, and those that wait at each kind of site but a barrier.
typedef struct {
  uint32_t alive, masked, converging, yielding;
} Lanes;

static Lanes sort_lanes(const Runner *runner, unsigned first) {
  Lanes lanes = {0};
  for (unsigned lane = 0; lane < WARP_SIZE && first + lane < runner->grid->thread_count; lane++) {
    SiteKind kind = kind_at(runner, first + lane);
    lanes.alive |= (uint32_t)(kind != SITE_END) << lane;
    lanes.masked |= (uint32_t)(kind >= SITE_WARP_SYNC && kind < SITE_CONVERGE) << lane;
    lanes.converging |= (uint32_t)(kind == SITE_CONVERGE) << lane;
    lanes.yielding |= (uint32_t)(kind == SITE_YIELD || kind == SITE_STRIDE) << lane;
  }
  return lanes;
}

// An operation completes when every lane in its mask that has not ended waits at the same kind with the same mask.
static uint32_t complete_masked(Runner *runner, unsigned first, Lanes lanes) {
  const uint32_t *masks = &runner->threads.mask[first];
  uint32_t released = 0;
  for (uint32_t waiting = lanes.masked; waiting;) {
    unsigned leader = __builtin_ctz(waiting);
    SiteKind kind = kind_at(runner, first + leader);
    uint32_t alike = 0;
    EACH_LANE(lane, waiting) {
      alike |= (uint32_t)(masks[lane] == masks[leader] && kind_at(runner, first + lane) == kind) << lane;
    }
    waiting &= ~alike;
    if (masks[leader] & lanes.alive & ~alike)
      continue;
    if (runner->checker)
      check_warp_operation(runner, first, alike, kind);
    exchange_in_warp(&runner->threads, first, alike, kind);
    released |= alike;
  }
  return released;
}

// States are numbered in the order of the code, so letting the earliest go first makes branches meet again.
static uint32_t complete_earliest(Runner *runner, unsigned first, uint32_t converging) {
  const int32_t *states = &runner->threads.state[first];
  int32_t earliest = INT32_MAX;
  uint32_t together = 0;
  EACH_LANE(lane, converging) { earliest = states[lane] < earliest ? states[lane] : earliest; }
  EACH_LANE(lane, converging) { together |= (uint32_t)(states[lane] == earliest) << lane; }
  exchange_in_warp(&runner->threads, first, together, SITE_CONVERGE);
  return together;
}

// Returns true once every lane is at a barrier or has ended.
static bool advance_warp(Runner *runner, unsigned first, bool impatient) {
  for (unsigned step = 0; step < STEPS_PER_TURN; step++, impatient = false) {
    Lanes lanes = sort_lanes(runner, first);
    if (!(lanes.masked | lanes.converging | lanes.yielding))
      return true;
    uint32_t released = complete_masked(runner, first, lanes) | lanes.yielding;
    for (uint32_t left = lanes.converging; left && (!released || impatient); left &= ~released)
      released |= complete_earliest(runner, first, left);
    if (!released) {
      unsigned thread = runner->threads.current = first + __builtin_ctz(lanes.masked);
      uint32_t mask = runner->threads.mask[thread];
      fail_thread(runner, ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[runner->threads.state[thread]],
                  "deadlock: a warp operation with the mask 0x%08x waits for lanes that wait elsewhere", mask);
    }
    resume_lanes(runner, first, released);
    if (lanes.yielding)
      break;
  }
  return false;
}

// What these threads spin on may have been for a failed group to provide.
void stop_if_abandoned(const Runner *runner) {
  if (runner->grid->result != STATUS_OK || is_exiting())
    escape();
}

static void advance_to_barrier(Runner *runner) {
  unsigned warp_count = (runner->grid->thread_count + WARP_SIZE - 1) / WARP_SIZE;
  uint32_t unsettled = UINT32_MAX >> (32 - warp_count);
  for (unsigned round = 1; unsettled; round++) {
    EACH_LANE(warp, unsettled) {
      unsettled &= ~((uint32_t)advance_warp(runner, warp * WARP_SIZE, round % SPINNING_ROUNDS == 0) << warp);
    }
    if (runner->checker && round % SPINNING_ROUNDS == 0)
      let_other_groups_run(runner);
    // A cooperative launch has more groups than cores, and the one that is waited for may need this core.
    if (runner->grid->workspace && unsettled)
      sched_yield();
    stop_if_abandoned(runner);
  }
}

// Returns the state that the threads reach next.
static int32_t open_barrier(Runner *runner) {
  Threads *threads = &runner->threads;
  unsigned thread_count = runner->grid->thread_count, arrived = 0, votes = 0;
  for (unsigned thread = 0; thread < thread_count; thread++) {
    SiteKind kind = kind_at(runner, thread);
    arrived += is_barrier(kind);
    votes += is_barrier(kind) && kind != SITE_BARRIER && threads->value[thread] != 0;
  }
  if (arrived == 0)
    return STATE_END;
  if (runner->checker)
    check_barrier(runner);
  for (unsigned thread = 0; thread < thread_count; thread++) {
    SiteKind kind = kind_at(runner, thread);
    threads->value[thread] = kind == SITE_BARRIER_AND ? votes == arrived : kind == SITE_BARRIER_OR ? votes > 0 : votes;
  }
  int32_t next = STATE_END;
  for (unsigned start = 0, end; start < thread_count; start = end) {
    for (end = start + 1; end < thread_count && threads->state[end] == threads->state[start];)
      end++;
    if (threads->state[start] != STATE_END)
      next = resume(runner, threads->state[start], start, end - start);
    if (end - start < thread_count)
      next = STATE_MIXED;
  }
  return next;
}

// For a group whose threads all wait at one site. Completes it, if that takes no scheduling.
static bool complete_together(Runner *runner, SiteKind kind) {
  if (kind == SITE_BARRIER || kind == SITE_STRIDE)
    return true;
  if (kind < SITE_WARP_SYNC || kind > SITE_CONVERGE)
    return false;
  unsigned thread_count = runner->grid->thread_count;
  uint32_t common_mask = UINT32_MAX;
  for (unsigned thread = 0; kind != SITE_CONVERGE && thread < thread_count; thread++)
    common_mask &= runner->threads.mask[thread];
  if (common_mask != UINT32_MAX)
    return false;
  for (unsigned first = 0; first < thread_count; first += WARP_SIZE) {
    unsigned missing = first + WARP_SIZE > thread_count ? first + WARP_SIZE - thread_count : 0;
    exchange_in_warp(&runner->threads, first, UINT32_MAX >> missing, kind);
  }
  return true;
}

void run_group(Runner *runner) {
  const Site *sites = runner->grid->kernel->sites;
  if (runner->checker)
    begin_checking_group(runner);
  int32_t state = resume(runner, STATE_START, 0, runner->grid->thread_count);
  while (state != STATE_END) {
    stop_if_abandoned(runner);
    if (state != STATE_MIXED && !runner->checker && complete_together(runner, sites[state].kind)) {
      state = resume(runner, state, 0, runner->grid->thread_count);
    } else {
      advance_to_barrier(runner);
      state = open_barrier(runner);
    }
  }
}
