// Copies the rows of a rectangle. Neighbouring threads, the lanes of a row, move neighbouring words of it.
// row-kernel.ts fills in the argument, and must agree with these structs.
#include <gpuintrin.h>
#include <stdint.h>

enum { MOST_AXES = 32 };

typedef uint32_t Vector __attribute__((vector_size(16)));

typedef struct {
  uint64_t destination_stride, source_stride, count;
} Axis;

typedef struct {
  // Where row 0 would lie on each side. A packed buffer may start at a later row.
  char *destination;
  const char *source;
  uint32_t first_row, row_count, row_bytes;
  // A row has 2 ** lane_bits lanes. Every address and length is a multiple of word_bytes.
  uint32_t lane_bits, word_bytes, axis_count;
  // The innermost comes first.
  Axis axes[MOST_AXES];
} Rows;

#define MOVE(Word)                                                                                                     \
  for (uint32_t at = lane * sizeof(Word); at < rows.row_bytes; at += lanes * sizeof(Word))                             \
  *(Word *)(to + at) = *(const Word *)(from + at)

__gpu_kernel void copy_rows(const Rows rows) {
  uint32_t thread = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  uint32_t lanes = 1u << rows.lane_bits, lane = thread & (lanes - 1), row = thread >> rows.lane_bits;
  if (row >= rows.row_count)
    return;
  char *to = rows.destination;
  const char *from = rows.source;
  for (uint32_t axis = 0, rest = rows.first_row + row; axis < rows.axis_count; axis++) {
    uint32_t count = rows.axes[axis].count, index = rest;
    if (axis + 1 < rows.axis_count) {
      index = rest % count;
      rest /= count;
    }
    to += index * rows.axes[axis].destination_stride;
    from += index * rows.axes[axis].source_stride;
  }
  if (rows.word_bytes == sizeof(Vector))
    MOVE(Vector);
  else if (rows.word_bytes >= sizeof(uint32_t))
    MOVE(uint32_t);
  else
    MOVE(uint8_t);
}
