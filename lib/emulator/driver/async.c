// PTX's cp.async. A copy reads its source at once, and its data arrives only when its thread waits for it. That is the
// latest that a GPU could deliver it, so a kernel that lacks a wait goes wrong here as it may there.
#include "checker.h"
#include <stdlib.h>

typedef struct {
  char *destination;
  const Site *site;
  uint32_t size, batch;
  char data[16];
} Copy;

// One thread's copies that have not arrived. A batch is what PTX calls a group.
typedef struct CopyQueue {
  Copy *copies;
  uint32_t count, capacity, committed;
} CopyQueue;

static void *require_memory(Runner *runner, void *block) {
  if (!block)
    fail_thread(runner, ERROR_LAUNCH_OUT_OF_RESOURCES, NULL, "the host has no memory left for asynchronous copies");
  return block;
}

static CopyQueue *own_queue(Runner *runner) {
  if (!runner->copy_queues)
    runner->copy_queues = require_memory(runner, calloc(runner->grid->thread_count, sizeof(CopyQueue)));
  return &runner->copy_queues[runner->threads.current];
}

void start_copy(char *destination, const char *source, uint32_t read_size, uint32_t size, const Site sites[2]) {
  Runner *runner = current_runner();
  CopyQueue *queue = own_queue(runner);
  if (read_size > size)
    fail_thread(runner, ERROR_LAUNCH_FAILED, sites, "an asynchronous copy of %u bytes is to read %u", size, read_size);
  if (queue->count == queue->capacity) {
    queue->copies = require_memory(runner, realloc(queue->copies, (2 * queue->capacity + 8) * sizeof(Copy)));
    queue->capacity = 2 * queue->capacity + 8;
  }
  if (runner->checker) {
    check_access((uintptr_t)source, read_size, (uintptr_t)source, 0, &sites[0]);
    check_copy(runner, (uintptr_t)destination, size, &sites[1], true);
  }
  Copy *copy = &queue->copies[queue->count++];
  *copy = (Copy){destination, &sites[1], size, queue->committed, {0}};
  memcpy(copy->data, source, read_size);
}

void commit_copies(void) { own_queue(current_runner())->committed++; }

void wait_for_copies(uint32_t batches_left) {
  Runner *runner = current_runner();
  CopyQueue *queue = own_queue(runner);
  uint32_t done = 0;
  for (; done < queue->count && queue->committed - queue->copies[done].batch > batches_left; done++) {
    const Copy *copy = &queue->copies[done];
    if (runner->checker)
      check_copy(runner, (uintptr_t)copy->destination, copy->size, copy->site, false);
    memcpy(copy->destination, copy->data, copy->size);
  }
  if (done > 0)
    memmove(queue->copies, queue->copies + done, (queue->count -= done) * sizeof(Copy));
}

void drop_copies(Runner *runner) {
  for (unsigned thread = 0; runner->copy_queues && thread < runner->grid->thread_count; thread++)
    free(runner->copy_queues[thread].copies);
  free(runner->copy_queues);
  runner->copy_queues = NULL;
}
