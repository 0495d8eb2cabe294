// `target enter data` and `target exit data` as clang emits them, timed from C. Each job returns milliseconds.
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { MAP_TO = 0x1, MAP_FROM = 0x2 };

typedef void DataCall(void *where, int64_t device, int32_t count, void **bases, void **pointers, int64_t *sizes,
                      int64_t *types, void **names, void **mappers);
DataCall __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

double enterAndExit(void *array, int64_t bytes, int device, int count) {
  double began = now();
  for (int index = 0; index < count; index++) {
    __tgt_target_data_begin_mapper(NULL, device, 1, &array, &array, &bytes, &(int64_t){MAP_TO}, NULL, NULL);
    __tgt_target_data_end_mapper(NULL, device, 1, &array, &array, &bytes, &(int64_t){MAP_FROM}, NULL, NULL);
  }
  return now() - began;
}
