// The threads that do the devices' work. One is made only when a job finds none free, and spare ones end.
#include "workers.h"
#include "devices.h"
#include "faults.h"
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum { POLL_NANOSECONDS = 50000, SPARE_SECONDS = 2 };

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
static Job *_Atomic first;
static Job *last;
// A searcher is a worker without a job that is starting, waking or polling. It will look at the list of jobs before it
// sleeps, so posting a job needs to wake nobody while there is one.
static unsigned workers, searchers, sleepers, wake_ups;

uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

bool poll_briefly(bool (*ready)(const void *), const void *argument) {
  for (uint64_t start = nanoseconds(); !ready(argument); sched_yield())
    if (nanoseconds() - start > POLL_NANOSECONDS)
      return false;
  return true;
}

static void *work(void *);

static bool start_worker(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
  pthread_attr_setguardsize(&attributes, WORKER_GUARD_BYTES);
  // The process's signals are for Node's threads; the new thread unblocks those that it can cause itself.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  bool made = pthread_create(&thread, &attributes, work, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return made;
}

// One searcher at a time, each calling up the next, keeps a burst of short jobs from making a thread each.
// If the system has no thread to give, the job waits for a busy worker or for the next attempt.
static void ensure_searcher(void) {
  if (!first || searchers > 0)
    return;
  if (sleepers > 0) {
    sleepers--;
    wake_ups++;
    searchers++;
    pthread_cond_signal(&wake);
  } else if (start_worker()) {
    workers++;
    searchers++;
  }
}

static bool has_job(const void *unused) {
  (void)unused;
  return first != NULL;
}

// Returns false if the worker is spare and should end.
static bool sleep_until_called(void) {
  searchers--;
  sleepers++;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += SPARE_SECONDS;
  while (wake_ups == 0) {
    if (workers <= core_count()) {
      pthread_cond_wait(&wake, &lock);
    } else if (pthread_cond_timedwait(&wake, &lock, &deadline) == ETIMEDOUT && wake_ups == 0 &&
               workers > core_count()) {
      sleepers--;
      workers--;
      return false;
    }
  }
  wake_ups--;
  return true;
}

// The catcher marks the top of the stack, so the address sanitizer must not move it elsewhere.
__attribute__((no_sanitize("address"))) static void *work(void *unused) {
  (void)unused;
  pthread_setname_np(pthread_self(), "gpu emulator");
  FaultCatcher catcher;
  start_catching_faults(&catcher);
  pthread_mutex_lock(&lock);
  do {
    for (;;) {
      if (!first && searchers <= core_count()) {
        pthread_mutex_unlock(&lock);
        poll_briefly(has_job, NULL);
        pthread_mutex_lock(&lock);
      }
      Job *job = first;
      if (!job)
        break;
      first = job->next;
      searchers--;
      ensure_searcher();
      pthread_mutex_unlock(&lock);
      job->run(job);
      pthread_mutex_lock(&lock);
      searchers++;
    }
  } while (sleep_until_called());
  pthread_mutex_unlock(&lock);
  stop_catching_faults(&catcher);
  return NULL;
}

void post_job(Job *job) {
  pthread_mutex_lock(&lock);
  job->next = NULL;
  if (first)
    last->next = job;
  else
    first = job;
  last = job;
  ensure_searcher();
  pthread_mutex_unlock(&lock);
}

bool withdraw_job(Job *job) {
  pthread_mutex_lock(&lock);
  Job *before = NULL, *each = first;
  for (; each && each != job; each = each->next)
    before = each;
  if (each) {
    if (before)
      before->next = job->next;
    else
      first = job->next;
    if (last == job)
      last = before;
  }
  pthread_mutex_unlock(&lock);
  return each != NULL;
}
