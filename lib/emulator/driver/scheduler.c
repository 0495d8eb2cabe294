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
  // After this many, lanes that wait for the rest of their warp to leave a loop are taken to wait for ever.
  STALLED_TURNS = 1 << 13,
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

// Masks of a warp's lanes: those that have not ended, and those that wait at each kind of site but the group's barrier.
typedef struct {
  uint32_t alive, masked, converging, rejoining, yielding, named;
} Lanes;

static Lanes sort_lanes(const Runner *runner, unsigned first) {
  Lanes lanes = {0};
  for (unsigned lane = 0; lane < WARP_SIZE && first + lane < runner->grid->thread_count; lane++) {
    SiteKind kind = kind_at(runner, first + lane);
    lanes.alive |= (uint32_t)(kind != SITE_END) << lane;
    lanes.masked |= (uint32_t)(kind >= SITE_WARP_SYNC && kind < SITE_CONVERGE) << lane;
    lanes.converging |= (uint32_t)(kind == SITE_CONVERGE) << lane;
    lanes.rejoining |= (uint32_t)(kind == SITE_REJOIN) << lane;
    lanes.named |= (uint32_t)(kind == SITE_NAMED_SYNC || kind == SITE_NAMED_ARRIVE) << lane;
    lanes.yielding |= (uint32_t)(kind == SITE_YIELD || kind == SITE_STRIDE) << lane;
  }
  return lanes;
}

static void complete_operation(Runner *runner, unsigned first, uint32_t lanes, SiteKind kind) {
  if (kind == SITE_MATRIX)
    run_matrix_operation(runner, first, lanes);
  else
    exchange_in_warp(&runner->threads, first, lanes, kind);
}

static _Noreturn void fail_at_site(Runner *runner, unsigned thread, Phrase problem) {
  runner->threads.current = thread;
  fail_thread(runner, ERROR_LAUNCH_FAILED, &runner->grid->kernel->sites[runner->threads.state[thread]], "%s",
              problem.text);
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
    complete_operation(runner, first, alike, kind);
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

// A lane goes on from the end of a loop once none of those that are `moving` is behind it in the code.
static uint32_t complete_rejoining(Runner *runner, unsigned first, uint32_t rejoining, uint32_t moving) {
  const int32_t *states = &runner->threads.state[first];
  uint32_t released = rejoining;
  EACH_LANE(lane, rejoining) {
    EACH_LANE(other, moving) { released &= ~((uint32_t)(states[other] < states[lane]) << lane); }
  }
  runner->stalled_turns = released ? 0 : runner->stalled_turns + 1;
  if (runner->stalled_turns > STALLED_TURNS)
    fail_at_site(runner, first + __builtin_ctz(rejoining),
                 phrase("deadlock: on AMD's GPUs it cannot go on from a loop until its whole warp has left that, and "
                        "lane %u keeps waiting there, as for a lock that another lane holds",
                        __builtin_ctz(moving)));
  return released;
}

// Returns true once every lane is at a barrier or has ended.
static bool advance_warp(Runner *runner, unsigned first, bool impatient) {
  for (unsigned step = 0; step < STEPS_PER_TURN; step++, impatient = false) {
    Lanes lanes = sort_lanes(runner, first);
    if (!(lanes.masked | lanes.converging | lanes.rejoining | lanes.yielding))
      return true;
    uint32_t released = complete_masked(runner, first, lanes) | lanes.yielding;
    for (uint32_t left = lanes.converging; left && (!released || impatient); left &= ~released)
      released |= complete_earliest(runner, first, left);
    if (lanes.rejoining)
      released |= complete_rejoining(runner, first, lanes.rejoining, released);
    if (!released) {
      unsigned thread = first + __builtin_ctz(lanes.masked);
      fail_at_site(runner, thread,
                   phrase("deadlock: a warp operation with the mask 0x%08x waits for lanes that wait elsewhere",
                          runner->threads.mask[thread]));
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

// For a warp whose lanes are all at barriers. If that is one named barrier, the warp arrives there and counts as 32
// threads, however many have ended. Returns the warps that have gone on because of it.
static uint32_t arrive_at_named_barrier(Runner *runner, unsigned warp) {
  Threads *threads = &runner->threads;
  unsigned first = warp * WARP_SIZE;
  Lanes lanes = sort_lanes(runner, first);
  if (!lanes.named || lanes.named != lanes.alive)
    return 0;
  unsigned leader = first + __builtin_ctz(lanes.named), number = threads->operand[leader];
  uint32_t count = threads->segment[leader], waits = kind_at(runner, leader) == SITE_NAMED_SYNC;
  if (number >= NAMED_BARRIER_COUNT || count % WARP_SIZE != 0 || count == 0)
    fail_at_site(
        runner, leader,
        phrase("barrier %u for %u threads: the number must be below 16, and the count whole warps", number, count));
  NamedBarrier *barrier = &runner->named_barriers[number];
  EACH_LANE(lane, lanes.named) {
    if (threads->operand[first + lane] != number)
      fail_at_site(runner, first + lane, phrase("deadlock: the lanes of its warp wait at different barriers"));
    barrier->votes += threads->value[first + lane];
  }
  barrier->waiting |= waits << warp;
  bool opens = (barrier->arrived_threads += WARP_SIZE) >= count;
  if (runner->checker)
    order_warps(runner, number, warp, opens, barrier->waiting);
  uint32_t votes = barrier->votes, going = (opens ? barrier->waiting : 0) | (uint32_t)!waits << warp;
  if (opens)
    *barrier = (NamedBarrier){0};
  EACH_LANE(other, going) {
    uint32_t alive = sort_lanes(runner, other * WARP_SIZE).alive;
    EACH_LANE(lane, alive) { threads->value[other * WARP_SIZE + lane] = votes; }
    resume_lanes(runner, other * WARP_SIZE, alive);
  }
  return going;
}

static void advance_to_barrier(Runner *runner) {
  unsigned warp_count = (runner->grid->thread_count + WARP_SIZE - 1) / WARP_SIZE;
  uint32_t unsettled = UINT32_MAX >> (32 - warp_count);
  for (unsigned round = 1; unsettled; round++) {
    EACH_LANE(warp, unsettled) {
      if (advance_warp(runner, warp * WARP_SIZE, round % SPINNING_ROUNDS == 0))
        unsettled = (unsettled & ~(1u << warp)) | arrive_at_named_barrier(runner, warp);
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
    if (kind == SITE_NAMED_SYNC || kind == SITE_NAMED_ARRIVE)
      fail_at_site(runner, thread,
                   phrase("deadlock: barrier %u waits for %u threads, and the others have ended or wait elsewhere",
                          threads->operand[thread], threads->segment[thread]));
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
    complete_operation(runner, first, UINT32_MAX >> missing, kind);
  }
  return true;
}

void run_group(Runner *runner) {
  const Site *sites = runner->grid->kernel->sites;
  memset(runner->named_barriers, 0, sizeof runner->named_barriers);
  runner->stalled_turns = 0;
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
