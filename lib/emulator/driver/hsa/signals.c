#include "signals.h"
#include <pthread.h>
#include <stdlib.h>

// A real runtime has no fixed number, but slows down and then fails as signals pile up. A limit makes a leak fail a
// test.
enum { MOST_SIGNALS = 1 << 16 };
// The plugin waits for nothing but a value's being equal to another.
enum { CONDITION_EQUAL = 0 };

// A function to call on the host when a signal has a value.
typedef struct {
  Watch watch;
  Signal *signal;
  bool (*function)(int64_t value, void *argument);
  void *argument;
} Handler;

// One lock for all, so that whoever sees a signal change may destroy it at once.
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_uint signal_count;

EXPORT HsaStatus hsa_signal_create(int64_t value, uint32_t consumer_count, const Agent *consumers, Signal **signal) {
  HSA_REQUIRE(signal && (consumer_count == 0 || consumers));
  if (signal_count >= MOST_SIGNALS || !(*signal = malloc(sizeof(Signal))))
    return hsa_status(failure(ERROR_OUT_OF_MEMORY, "the process has %u signals, and can have no more", signal_count));
  **signal = (Signal){.value = value};
  signal_count++;
  count(LIVE_SIGNALS, 1);
  return HSA_STATUS_SUCCESS;
}

EXPORT HsaStatus hsa_amd_signal_create(int64_t value, uint32_t consumer_count, const Agent *consumers,
                                       uint64_t attributes, Signal **signal) {
  HSA_REQUIRE(attributes == 0);
  return hsa_signal_create(value, consumer_count, consumers, signal);
}

EXPORT HsaStatus hsa_signal_destroy(Signal *signal) {
  HSA_REQUIRE(signal);
  signal_count--;
  count(LIVE_SIGNALS, -1);
  // At exit, work that is still running keeps its signal.
  if (!is_exiting())
    free(signal);
  return HSA_STATUS_SUCCESS;
}

// With the lock held, which it releases. The store is its last use of the signal.
static void store_and_unlock(Signal *signal, int64_t value) {
  Watch *due = NULL;
  for (Watch **link = &signal->watches, *watch; (watch = *link);) {
    if (watch->value != value) {
      link = &watch->next;
    } else {
      *link = watch->next;
      watch->next = due;
      due = watch;
    }
  }
  signal->value = value;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  for (Watch *next; due && !is_exiting(); due = next) {
    next = due->next;
    post_job(&due->job);
  }
}

EXPORT void hsa_signal_store_screlease(Signal *signal, int64_t value) {
  if (signal->ring) {
    signal->ring(signal, value);
    return;
  }
  pthread_mutex_lock(&lock);
  store_and_unlock(signal, value);
}

EXPORT void hsa_signal_store_relaxed(Signal *signal, int64_t value) { hsa_signal_store_screlease(signal, value); }

EXPORT void hsa_signal_subtract_screlease(Signal *signal, int64_t amount) {
  pthread_mutex_lock(&lock);
  store_and_unlock(signal, signal->value - amount);
}

EXPORT int64_t hsa_signal_load_scacquire(Signal *signal) { return signal->value; }

void complete_signal(Signal *signal, uint64_t start_nanoseconds) {
  if (!signal)
    return;
  signal->times[0] = start_nanoseconds;
  signal->times[1] = nanoseconds();
  hsa_signal_subtract_screlease(signal, 1);
}

EXPORT HsaStatus hsa_amd_profiling_get_dispatch_time(const Agent *agent, Signal *signal, uint64_t times[2]) {
  HSA_REQUIRE(agent && signal && times);
  times[0] = signal->times[0];
  times[1] = signal->times[1];
  return HSA_STATUS_SUCCESS;
}

bool watch_signal(Signal *signal, Watch *watch) {
  pthread_mutex_lock(&lock);
  bool must_wait = signal->value != watch->value;
  if (must_wait) {
    watch->next = signal->watches;
    signal->watches = watch;
  }
  pthread_mutex_unlock(&lock);
  return must_wait;
}

typedef struct {
  const Signal *signal;
  int64_t value;
} Expectation;

static bool is_met(const void *argument) {
  const Expectation *expectation = argument;
  return expectation->signal->value == expectation->value || is_exiting();
}

// The timeout and the way of waiting are only hints. A wait for another condition returns early, as HSA allows.
EXPORT int64_t hsa_signal_wait_scacquire(Signal *signal, unsigned condition, int64_t value) {
  Expectation expectation = {signal, value};
  if (condition != CONDITION_EQUAL)
    return signal->value;
  count(BLOCKING_CALLS, !is_met(&expectation));
  if (!poll_briefly(is_met, &expectation)) {
    pthread_mutex_lock(&lock);
    while (!is_met(&expectation))
      pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
  }
  return value;
}

void wake_signal_waiters(void) {
  pthread_mutex_lock(&lock);
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

// AMD's runtime calls all handlers on one thread, so a slow one holds up those of every queue.
static void run_handler(Job *job) {
  static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
  Handler *handler = (Handler *)job;
  pthread_mutex_lock(&one_at_a_time);
  bool again = handler->function(handler->watch.value, handler->argument);
  pthread_mutex_unlock(&one_at_a_time);
  if (!again)
    free(handler);
  else if (!watch_signal(handler->signal, &handler->watch))
    post_job(job);
}

EXPORT HsaStatus hsa_amd_signal_async_handler(Signal *signal, unsigned condition, int64_t value,
                                              bool (*function)(int64_t, void *), void *argument) {
  HSA_REQUIRE(signal && condition == CONDITION_EQUAL && function);
  Handler *handler = malloc(sizeof *handler);
  if (!handler)
    return hsa_status(failure(ERROR_OUT_OF_MEMORY, "the host has no memory left to queue work in"));
  *handler = (Handler){{.job.run = run_handler, .value = value}, signal, function, argument};
  count(HOST_FUNCTIONS, 1);
  if (!watch_signal(signal, &handler->watch))
    post_job(&handler->watch.job);
  return HSA_STATUS_SUCCESS;
}
