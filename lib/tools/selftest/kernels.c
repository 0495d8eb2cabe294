// The kernels of the self-test.
#include <assert.h>
#include <gpuintrin.h>
#include <stdint.h>
#include <stdio.h>

#define ID (__gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x())

// Each passes one value between two bytes, so that a wrong offset, size or padding shows in one of the three.
#define ECHO(name, type)                                                                                               \
  __gpu_kernel void echo_##name(int8_t before, type value, int8_t after, type *out, int8_t *neighbours) {              \
    *out = value;                                                                                                      \
    neighbours[0] = before;                                                                                            \
    neighbours[1] = after;                                                                                             \
  }

struct pair {
  int8_t tag;
  double value;
};
struct nested {
  struct pair first;
  int16_t list[3];
};
struct slice {
  int length;
  int *data;
};
struct large {
  int values[900];
};
union either {
  uint32_t whole;
  float real;
};
typedef float float4 __attribute__((ext_vector_type(4)));

ECHO(bool, _Bool)
ECHO(i8, int8_t)
ECHO(u8, uint8_t)
ECHO(i16, int16_t)
ECHO(u16, uint16_t)
ECHO(i32, int32_t)
ECHO(u32, uint32_t)
ECHO(i64, int64_t)
ECHO(u64, uint64_t)
ECHO(f16, _Float16)
ECHO(f32, float)
ECHO(f64, double)
ECHO(pair, struct pair)
ECHO(nested, struct nested)
ECHO(large, struct large)
ECHO(vector, float4)
ECHO(either, union either)

int counter = 5;
const int table[3] = {7, 8, 9};
extern __gpu_local int dynamic[];

__gpu_kernel void nothing(void) {}
__gpu_kernel void count(int index) { counter += table[index]; }
__gpu_kernel void is_null(const int *pointer, int *out) { *out = pointer == 0; }
__gpu_kernel void number(struct slice slice) { slice.data[ID] = slice.length + ID; }
__gpu_kernel void tally(int *total) { __atomic_fetch_add(total, 1, __ATOMIC_RELAXED); }
__gpu_kernel void say(int value) { printf("the kernel says %d\n", value); }
__gpu_kernel void store(int *address) { *address = 1; }
__gpu_kernel void insist(int value) { assert(value == 42); }

__gpu_kernel void add(unsigned length, int amount, int *values) {
  if (ID < length)
    values[ID] += amount;
}

// Keeps its queue busy until the host opens the gate.
__gpu_kernel void hold(volatile int *gate) {
  while (*gate == 0) {
  }
}

// Each thread writes its place in a grid of three dimensions.
__gpu_kernel void locate(int *out) {
  unsigned x = ID, width = __gpu_num_blocks_x() * __gpu_num_threads_x();
  unsigned y = __gpu_block_id_y() * __gpu_num_threads_y() + __gpu_thread_id_y();
  unsigned z = __gpu_block_id_z() * __gpu_num_threads_z() + __gpu_thread_id_z();
  out[(z * __gpu_num_blocks_y() * __gpu_num_threads_y() + y) * width + x] = x + 100 * y + 10000 * z;
}

// Reverses a group's values through dynamic shared memory, from the element `first` on.
__gpu_kernel void reverse(unsigned first, int *values) {
  dynamic[first + ID] = values[ID];
  __gpu_sync_threads();
  values[ID] = dynamic[first + __gpu_num_threads_x() - 1 - ID];
}
