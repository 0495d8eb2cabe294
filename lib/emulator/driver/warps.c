// What shuffles, votes, matches and reductions give each lane, as the PTX ISA defines them.
#include "runner.h"
#include <string.h>

unsigned shuffle_source(const Threads *threads, unsigned thread, SiteKind kind) {
  uint32_t segment = threads->segment[thread];
  int lane = thread % WARP_SIZE, offset = threads->operand[thread] & 31, clamp = segment & 31,
      segment_mask = segment >> 8 & 31;
  int lowest = lane & segment_mask, bound = lowest | (clamp & ~segment_mask);
  if (kind == SITE_SHUFFLE_UP)
    return lane - offset >= bound ? lane - offset : lane;
  int source = kind == SITE_SHUFFLE_DOWN  ? lane + offset
               : kind == SITE_SHUFFLE_XOR ? lane ^ offset
                                          : lowest | (offset & ~segment_mask);
  return source <= bound ? source : lane;
}

static uint32_t lanes_equal_to(unsigned model, uint32_t lanes, const uint32_t *low, const uint32_t *high) {
  uint32_t equal = 0;
  EACH_LANE(lane, lanes) { equal |= (uint32_t)(low[lane] == low[model] && high[lane] == high[model]) << lane; }
  return equal;
}

// For the operations that give every lane the same.
static uint32_t common_result(SiteKind kind, uint32_t lanes, const uint32_t *values, const uint32_t *operands) {
  if (kind == SITE_WARP_SYNC || kind == SITE_CONVERGE)
    return lanes;
  unsigned leader = __builtin_ctz(lanes);
  if (kind == SITE_MATCH_ALL)
    return lanes_equal_to(leader, lanes, values, operands) == lanes ? lanes : 0;
  if (kind >= SITE_REDUCE_ADD) {
    uint32_t total = values[leader];
    EACH_LANE(lane, lanes & (lanes - 1)) {
      total = combine(kind - SITE_REDUCE_ADD, (int32_t)total, (int32_t)values[lane]);
    }
    return total;
  }
  uint32_t ballot = 0;
  EACH_LANE(lane, lanes) { ballot |= (uint32_t)(values[lane] != 0) << lane; }
  return kind == SITE_VOTE_ALL       ? ballot == lanes
         : kind == SITE_VOTE_ANY     ? ballot != 0
         : kind == SITE_VOTE_UNIFORM ? ballot == 0 || ballot == lanes
                                     : ballot;
}

void exchange_in_warp(Threads *threads, unsigned first, uint32_t lanes, SiteKind kind) {
  uint32_t values[WARP_SIZE], *results = &threads->value[first];
  const uint32_t *operands = &threads->operand[first];
  memcpy(values, results, sizeof values);
  if (is_shuffle(kind)) {
    EACH_LANE(lane, lanes) {
      unsigned source = shuffle_source(threads, first + lane, kind);
      // PTX leaves the value of a lane that takes no part undefined.
      results[lane] = lanes >> source & 1 ? values[source] : 0;
    }
  } else if (kind == SITE_MATCH_ANY) {
    EACH_LANE(lane, lanes) { results[lane] = lanes_equal_to(lane, lanes, values, operands); }
  } else {
    uint32_t result = common_result(kind, lanes, values, operands);
    EACH_LANE(lane, lanes) { results[lane] = result; }
  }
}
