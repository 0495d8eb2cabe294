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

/** The parameters of saxpy. */
struct parameters {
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

static void launch(ol_symbol_handle_t kernel, struct parameters *values, unsigned groups, unsigned groupSize) {
  ol_kernel_launch_size_args_t size = {1, {groups, 1, 1}, {groupSize, 1, 1}, 0};
#if RELEASE == 22
  CHECK(olLaunchKernel(queue, device, kernel, values, sizeof *values, &size));
#else
  static const size_t sizes[] = {4, 4, 8, 8};
  void *pointers[] = {&values->n, &values->a, &values->x, &values->y};
  CHECK(olLaunchKernel(queue, device, kernel, &size, NULL, 4, pointers, sizes));
#endif
}

double launchAndWait(ol_symbol_handle_t kernel, float *x, float *y, int count) {
  double began = now();
  for (int index = 0; index < count; index++) {
    launch(kernel, &(struct parameters){1, 2.5f, x, y}, 1, 1);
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

double openmpCopy(void *to, void *from, size_t bytes, bool upload) {
  int initial = omp_get_initial_device();
  double began = now();
  CHECK(omp_target_memcpy_async(to, from, bytes, 0, 0, upload ? deviceNumber : initial, upload ? initial : deviceNumber,
                                0, NULL));
#pragma omp taskwait
  return now() - began;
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
  launch(kernel, &(struct parameters){n, 2, deviceX, deviceY}, (n + groupSize - 1) / groupSize, groupSize);
  CHECK(olMemcpy(queue, y, host, deviceY, device, n * sizeof *y));
  CHECK(olSyncQueue(queue));
  return now() - began;
}
