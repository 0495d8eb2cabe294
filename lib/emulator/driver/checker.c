// The checker's life cycle, and the check of one access, which it passes to each of the checker's parts.
//
// The runners of a checked launch take turns, so that nothing comes between an access and its check. A runner keeps its
// turn until it has no group left, or until its group seems to be waiting for another.
#include "checks.h"
#include "errors.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A group that makes this many accesses may be in a loop that waits for another group, or that never ends.
enum { ACCESSES_PER_TURN = 1 << 24 };

static _Thread_local Views *declared_views;

EXPORT void emulator_declare_views(const uint64_t *bounds, uint32_t count) {
  size_t bytes = count * sizeof *declared_views->of_parameter;
  free(declared_views);
  if (!(declared_views = malloc(sizeof(Views) + bytes)))
    return;
  declared_views->count = count;
  if (count > 0)
    memcpy(declared_views->of_parameter, bounds, bytes);
}

Views *take_views(void) {
  Views *views = declared_views;
  declared_views = NULL;
  return views;
}

void *grow(void *block, size_t old_size, size_t size) {
  char *grown = block ? realloc(block, size) : calloc(1, size);
  if (!grown)
    fail_thread(current_runner(), ERROR_LAUNCH_OUT_OF_RESOURCES, NULL, "the checker has run out of memory");
  if (block)
    memset(grown + old_size, 0, size - old_size);
  return grown;
}

void begin_checking_launch(Grid *grid) {
  if (!grid->function->module->manifest->checked)
    stop_tracking_writes();
  else if ((grid->checks = malloc(sizeof(LaunchChecks))))
    *grid->checks = (LaunchChecks){.lock = PTHREAD_MUTEX_INITIALIZER, .turn_changed = PTHREAD_COND_INITIALIZER};
}

void end_checking_launch(Grid *grid) {
  LaunchChecks *launch = grid->checks;
  if (!launch)
    return;
  const char *unwritten_read = launch->unwritten_read.text;
  if (*unwritten_read && grid->result == ERROR_ILLEGAL_ADDRESS) {
    size_t length = strlen(grid->report);
    snprintf(grid->report + length, REPORT_BYTES - length, "\nBefore that: %s", unwritten_read);
  } else if (*unwritten_read) {
    report(grid, ERROR_LAUNCH_FAILED, "%s", unwritten_read);
  }
  for (size_t i = 0; i < launch->group_count; i++)
    free(launch->groups[i].published);
  free(launch->groups);
  free_regions(launch);
  pthread_cond_destroy(&launch->turn_changed);
  pthread_mutex_destroy(&launch->lock);
  free(launch);
}

static void wait_for_turn(LaunchChecks *launch) {
  pthread_mutex_lock(&launch->lock);
  for (uint64_t ticket = launch->next_ticket++; launch->turn != ticket;)
    pthread_cond_wait(&launch->turn_changed, &launch->lock);
  pthread_mutex_unlock(&launch->lock);
}

static void end_turn(LaunchChecks *launch) {
  pthread_mutex_lock(&launch->lock);
  launch->turn++;
  pthread_cond_broadcast(&launch->turn_changed);
  pthread_mutex_unlock(&launch->lock);
}

bool start_checker(Runner *runner) {
  if (!runner->grid->checks || !(runner->checker = calloc(1, sizeof(Checker))))
    return false;
  runner->checker->has_displaced_pointers = has_displaced_pointers(runner->grid->kernel);
  wait_for_turn(runner->checker->launch = runner->grid->checks);
  return true;
}

void stop_checker(Runner *runner) {
  if (!runner->checker)
    return;
  end_turn(runner->checker->launch);
  free(runner->checker->awaited);
  free(runner->checker);
  runner->checker = NULL;
}

void let_other_groups_run(Runner *runner) {
  end_turn(runner->checker->launch);
  wait_for_turn(runner->checker->launch);
  stop_if_abandoned(runner);
}

void begin_checking_group(Runner *runner) {
  Checker *checker = runner->checker;
  LaunchChecks *launch = checker->launch;
  if (launch->group_count == launch->group_capacity) {
    size_t bytes = launch->group_capacity * sizeof(GroupRecord);
    launch->groups = grow(launch->groups, bytes, 2 * bytes + sizeof(GroupRecord));
    launch->group_capacity = 2 * launch->group_capacity + 1;
  }
  checker->group = launch->group_count++;
  memcpy(launch->groups[checker->group].id, runner->group->id, sizeof runner->group->id);
  checker->barrier_time = ++launch->clock;
  checker->access_count = 0;
  free(checker->awaited);
  checker->awaited = NULL;
  unsigned thread_count = runner->grid->thread_count;
  memset(checker->progress, 0, thread_count * sizeof *checker->progress);
  memset(checker->acquired, 0, thread_count * sizeof *checker->acquired);
}

static const Site **awaited_at(const Runner *runner, uintptr_t address) {
  return &runner->checker->awaited[(address - (uintptr_t)runner->shared->start) / 4];
}

void check_copy(Runner *runner, uintptr_t destination, size_t size, const Site *site, bool is_starting) {
  if (!is_shared(runner, destination))
    fail_thread(runner, ERROR_ILLEGAL_ADDRESS, site, "out of bounds: an asynchronous copy to outside shared memory");
  check_access(destination, size, destination, 0, site);
  if (!runner->checker->awaited)
    runner->checker->awaited = grow(NULL, 0, (runner->shared_bytes / 4 + 1) * sizeof(Site *));
  for (uintptr_t address = destination; address < destination + size; address += 4)
    *awaited_at(runner, address) = is_starting ? site : NULL;
}

static void check_not_awaited(const Access *access) {
  Runner *runner = access->runner;
  if (!runner->checker->awaited || !is_in_shared_memory(access) || access->site->flags & ACCESS_ASYNCHRONOUS)
    return;
  for (uintptr_t address = access->address; address < access->address + access->size; address += 4)
    if (*awaited_at(runner, address))
      fail_thread(runner, ERROR_LAUNCH_FAILED, access->site,
                  "race on shared memory: %s, %s, which cp.async%s writes, with no wait for that asynchronous copy",
                  name_access(access).text, name_within(access->object, address).text,
                  name_place(*awaited_at(runner, address)).text);
}

void check_access(uintptr_t address, size_t size, uintptr_t base, size_t local_size, const Site *site) {
  Runner *runner = current_runner();
  Checker *checker = runner->checker;
  const Grid *grid = runner->grid;
  Access access = {.runner = runner, .address = address, .size = size, .site = site};
  settle_overwrite(runner);
  if (size == 0)
    return;
  if (local_size > 0) {
    if (!range_holds((void *)base, local_size, address, size))
      fail_thread(runner, ERROR_ILLEGAL_ADDRESS, site, "out of bounds: %s, %s", name_access(&access).text,
                  name_within((Object){(char *)base, local_size, NULL, NULL}, address).text);
    return;
  }
  if (is_local(runner, address) || range_holds(grid->arguments, grid->kernel->argument_bytes, address, size))
    return;
  if (++checker->access_count % ACCESSES_PER_TURN == 0) {
    // A bound or a flag that nothing wrote may be why the group does not end.
    if (*checker->launch->unwritten_read.text)
      report(runner->grid, ERROR_LAUNCH_FAILED, "%s", checker->launch->unwritten_read.text);
    let_other_groups_run(runner);
  }
  // A thread that works on after a helper's return statement has not left the kernel by it.
  Progress *progress = &checker->progress[runner->threads.current];
  progress->returned_from &= progress->inside;
  check_bounds(&access, base);
  check_not_awaited(&access);
  check_written(&access);
  check_for_race(&access);
}
