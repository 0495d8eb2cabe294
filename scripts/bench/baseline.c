// The benchmark's jobs in plain C. It is loaded into the benchmark's process, so that it uses the very same libraries
// and device, and it times itself, so that no cost of calling it is counted. Each job returns milliseconds.
#include <OffloadAPI.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call)                                                                                                    \
  do {                                                                                                                 \
    if (call) {                                                                                                        \
      fprintf(stderr, "baseline: %s failed\n", #call);                                                                 \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

/** The parameters of saxpy, which the kernel `sixteen` has four times. */
struct four {
  unsigned n;
  float a;
  float *x, *y;
};

static ol_device_handle_t device, host;
static ol_queue_handle_t queue;
static int deviceNumber;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

void start(ol_device_handle_t onDevice, ol_device_handle_t hostDevice, ol_queue_handle_t onQueue, int number) {
  device = onDevice;
  host = hostDevice;
  queue = onQueue;
  deviceNumber = number;
}

static void launch(ol_symbol_handle_t kernel, struct four *values, size_t sets, unsigned groups, unsigned groupSize) {
  ol_kernel_launch_size_args_t size = {1, {groups, 1, 1}, {groupSize, 1, 1}, 0};
#if RELEASE == 22
  CHECK(olLaunchKernel(queue, device, kernel, values, sets * sizeof *values, &size));
#else
  static const size_t sizes[16] = {4, 4, 8, 8, 4, 4, 8, 8, 4, 4, 8, 8, 4, 4, 8, 8};
  void *pointers[16];
  for (size_t set = 0; set < sets; set++) {
    pointers[4 * set] = &values[set].n;
    pointers[4 * set + 1] = &values[set].a;
    pointers[4 * set + 2] = &values[set].x;
    pointers[4 * set + 3] = &values[set].y;
  }
  CHECK(olLaunchKernel(queue, device, kernel, &size, NULL, 4 * sets, pointers, sizes));
#endif
}

double launches(ol_symbol_handle_t kernel, size_t sets, float *x, float *y, int count, bool wait) {
  double began = now();
  for (int index = 0; index < count; index++) {
    struct four one = {1, 2.5f, x, y};
    launch(kernel, (struct four[]){one, one, one, one}, sets, 1, 1);
    if (wait)
      CHECK(olSyncQueue(queue));
  }
  return now() - began;
}

double queuedCopy(void *to, void *from, size_t bytes, bool upload) {
  double began = now();
  CHECK(olMemcpy(queue, to, upload ? device : host, from, upload ? host : device, bytes));
  CHECK(olSyncQueue(queue));
  return now() - began;
}

double openmpCopies(void *to, void *from, size_t bytes, bool upload, int count) {
  int initial = omp_get_initial_device();
  omp_depend_t object;
#pragma omp depobj(object) depend(inout : deviceNumber)
  double began = now();
  for (int index = 0; index < count; index++)
    CHECK(omp_target_memcpy_async(to, from, bytes, 0, 0, upload ? deviceNumber : initial,
                                  upload ? initial : deviceNumber, 1, &object));
#pragma omp taskwait
  double elapsed = now() - began;
#pragma omp depobj(object) destroy
  return elapsed;
}

double openmpRectangle(void *to, void *from, int rank, const size_t *volume, const size_t *dimensions) {
  static const size_t zeros[3];
  double began = now();
  CHECK(omp_target_memcpy_rect_async(to, from, sizeof(float), rank, volume, zeros, zeros, dimensions, dimensions,
                                     deviceNumber, omp_get_initial_device(), 0, NULL));
#pragma omp taskwait
  return now() - began;
}

double saxpy(ol_symbol_handle_t kernel, unsigned n, unsigned groupSize, float *x, float *y, float *deviceX,
             float *deviceY) {
  double began = now();
  CHECK(olMemcpy(queue, deviceX, device, x, host, n * sizeof *x));
  CHECK(olMemcpy(queue, deviceY, device, y, host, n * sizeof *y));
  launch(kernel, &(struct four){n, 2, deviceX, deviceY}, 1, (n + groupSize - 1) / groupSize, groupSize);
  CHECK(olMemcpy(queue, y, host, deviceY, device, n * sizeof *y));
  CHECK(olSyncQueue(queue));
  return now() - began;
}
