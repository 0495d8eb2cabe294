// Copies the rows of a rectangle. Each thread moves one piece: up to 16 bytes of one row.
// row-kernel.ts fills in the argument, and must agree with these structs.
#include <gpuintrin.h>
#include <stdint.h>

enum { PIECE_BYTES = 16, MOST_AXES = 32 };

typedef uint32_t Piece __attribute__((vector_size(PIECE_BYTES)));

typedef struct {
  uint64_t destination_stride, source_stride, count;
} Axis;

typedef struct {
  // Where row 0 would lie on each side. A packed buffer may start at a later row.
  char *destination;
  const char *source;
  uint32_t first_row, piece_count, pieces_per_row, row_bytes;
  // Every address and length is a multiple of word_bytes.
  uint32_t word_bytes, axis_count;
  // The innermost comes first.
  Axis axes[MOST_AXES];
} Rows;

#define MOVE(Word)                                                                                                     \
  _Pragma("clang loop unroll(disable) vectorize(disable)") for (uint32_t at = start; at < end; at += sizeof(Word))     \
      *(Word *)(to + at) = *(const Word *)(from + at)

__gpu_kernel void copy_rows(const Rows rows) {
  uint32_t piece = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  if (piece >= rows.piece_count)
    return;
  uint32_t rest = rows.first_row + piece / rows.pieces_per_row;
  uint32_t start = piece % rows.pieces_per_row * PIECE_BYTES;
  uint32_t end = start + PIECE_BYTES < rows.row_bytes ? start + PIECE_BYTES : rows.row_bytes;
  char *to = rows.destination;
  const char *from = rows.source;
  for (uint32_t axis = 0; axis < rows.axis_count; axis++) {
    uint32_t count = rows.axes[axis].count, index = rest;
    if (axis + 1 < rows.axis_count) {
      index = rest % count;
      rest /= count;
    }
    to += index * rows.axes[axis].destination_stride;
    from += index * rows.axes[axis].source_stride;
  }
  if (rows.word_bytes == PIECE_BYTES)
    *(Piece *)(to + start) = *(const Piece *)(from + start);
  else if (rows.word_bytes >= 4)
    MOVE(uint32_t);
  else
    MOVE(uint8_t);
}
