// What the tensor cores do for a warp: mma and wmma, and the loads and stores of their matrices.
#include "arithmetic.h"
#include "checker.h"
#include <math.h>

enum { MOST_LINES = 32, LONGEST_LINE = 64, ROW_BYTES = 16, REPEATED_WORDS = 8 };

// A matrix as a warp holds it. Its lines are its rows, or for B its columns.
typedef struct {
  MatrixElement type;
  unsigned lines, length;
  unsigned run;        // how many neighbours in a line a lane holds
  unsigned first_word; // where each lane's part starts in Threads.fragments
} Tile;

typedef struct {
  Runner *runner;
  unsigned first;
  const MatrixForm *form;
} Warp;

typedef double Values[MOST_LINES][LONGEST_LINE];

static unsigned bits_of(MatrixElement type) {
  return type <= ELEMENT_U4 ? 4 : type <= ELEMENT_E5M2 ? 8 : type <= ELEMENT_BF16 ? 16 : type <= ELEMENT_S32 ? 32 : 64;
}

static unsigned elements_per_lane(Tile tile) { return tile.lines * tile.length / WARP_SIZE; }

static Tile factor(MatrixElement type, unsigned lines, unsigned length, unsigned first_word) {
  return (Tile){type, lines, length, bits_of(type) < 32 ? 32 / bits_of(type) : 1, first_word};
}

static Tile sums(MatrixElement type, unsigned lines, unsigned length, unsigned first_word) {
  return (Tile){type, lines, length, 2, first_word};
}

// The ISA's layouts for mma all follow one rule. Four lanes share a line, and each holds a run of it. A lane's next run
// is 8 lines down, and after the last lines it is back at the top, four runs along. The ISA leaves wmma's layouts open.
// This loops over a tile's elements, each with its `lane`, its `index` there, its `line` and its `place` in that.
#define EACH_ELEMENT(tile)                                                                                             \
  for (unsigned along = 0, start = 0; along < (tile).length; along += 4 * (tile).run)                                  \
    for (unsigned down = 0; down < (tile).lines; down += 8, start += (tile).run)                                       \
      for (unsigned lane = 0; lane < WARP_SIZE; lane++)                                                                \
        for (unsigned index = start, line = down + lane / 4, place = along + lane % 4 * (tile).run;                    \
             index < start + (tile).run; index++, place++)

static uint32_t *word_of(Warp warp, unsigned lane, unsigned word) {
  return &warp.runner->threads.fragments[word][warp.first + lane];
}

static uint64_t get_bits(Warp warp, Tile tile, unsigned lane, unsigned index) {
  unsigned bits = bits_of(tile.type), word = tile.first_word + index * bits / 32;
  uint64_t low = *word_of(warp, lane, word);
  return bits == 64 ? (uint64_t)*word_of(warp, lane, word + 1) << 32 | low
                    : low >> index * bits % 32 & ((UINT64_C(1) << bits) - 1);
}

// A lane's elements must be set in their order.
static void set_bits(Warp warp, Tile tile, unsigned lane, unsigned index, uint64_t value) {
  unsigned bits = bits_of(tile.type), word = tile.first_word + index * bits / 32, shift = index * bits % 32;
  *word_of(warp, lane, word) = (shift > 0 ? *word_of(warp, lane, word) : 0) | value << shift;
  if (bits == 64)
    *word_of(warp, lane, word + 1) = value >> 32;
}

static double half_value(uint16_t bits) { return half_to_float(REINTERPRET(_Float16, uint16_t, bits)); }

static double decode(MatrixElement type, uint64_t bits) {
  switch (type) {
  case ELEMENT_S4:
  case ELEMENT_S8:
  case ELEMENT_S32:
    return (int64_t)(bits << (64 - bits_of(type))) >> (64 - bits_of(type));
  case ELEMENT_E4M3:
    return (bits & 0x7f) == 0x7f ? NAN : 256 * half_value((bits & 0x80) << 8 | (bits & 0x7f) << 7);
  case ELEMENT_E5M2:
  case ELEMENT_F16:
    return half_value(bits << (16 - bits_of(type)));
  case ELEMENT_TF32:
    return REINTERPRET(float, uint32_t, bits >> 13 << 13);
  case ELEMENT_BF16:
  case ELEMENT_F32:
    return REINTERPRET(float, uint32_t, bits << (32 - bits_of(type)));
  case ELEMENT_F64:
    return REINTERPRET(double, uint64_t, bits);
  default:
    return bits;
  }
}

static uint64_t encode(MatrixElement type, double sum, bool saturates) {
  if (type == ELEMENT_S32)
    return (uint32_t)(int64_t)(saturates ? fmax(fmin(sum, INT32_MAX), INT32_MIN) : sum);
  return type == ELEMENT_F16   ? REINTERPRET(uint16_t, _Float16, double_to_half(sum))
         : type == ELEMENT_F32 ? REINTERPRET(uint32_t, float, sum)
                               : REINTERPRET(uint64_t, double, sum);
}

static void gather(Warp warp, Tile tile, Values values) {
  EACH_ELEMENT(tile) { values[line][place] = decode(tile.type, get_bits(warp, tile, lane, index)); }
}

static unsigned word_after(Warp warp, Tile tile) {
  bool is_repeated = warp.form->operation == MATRIX_MULTIPLY_REPEATED;
  return tile.first_word + (is_repeated ? REPEATED_WORDS : elements_per_lane(tile) * bits_of(tile.type) / 32);
}

// The ISA leaves the order and the rounding of the additions open, but for doubles. Here the sum is rounded once.
static void multiply(Warp warp) {
  const MatrixForm *form = warp.form;
  Tile a = factor(form->types[1], form->m, form->k, 0),
       b = factor(form->types[2], form->n, form->k, word_after(warp, a));
  Tile c = sums(form->types[3], form->m, form->n, word_after(warp, b)), d = sums(form->types[0], form->m, form->n, 0);
  Values rows, columns, addends;
  gather(warp, a, rows);
  gather(warp, b, columns);
  gather(warp, c, addends);
  EACH_ELEMENT(d) {
    double sum = addends[line][place];
    for (unsigned k = 0; k < form->k; k++)
      sum =
          d.type == ELEMENT_F64 ? fma(rows[line][k], columns[place][k], sum) : sum + rows[line][k] * columns[place][k];
    set_bits(warp, d, lane, index, encode(d.type, sum, form->flag));
  }
}

static char *address_from(Warp warp, unsigned lane) {
  const Threads *threads = &warp.runner->threads;
  return (char *)((uintptr_t)threads->operand[warp.first + lane] << 32 | threads->value[warp.first + lane]);
}

// Returns the address `offset` bytes from the one that the lane gave, which is about to be used in its name.
static char *access_by(Warp warp, unsigned lane, ptrdiff_t offset, size_t size) {
  char *base = address_from(warp, lane);
  warp.runner->threads.current = warp.first + lane;
  if (warp.runner->checker)
    check_access((uintptr_t)(base + offset), size, (uintptr_t)base, 0, warp.form->access);
  return base + offset;
}

// The ISA asks for both to be multiples of a fragment's size. CUDA's guide lets 16 bytes do for the stride.
void check_matrix_address(uintptr_t address, uint32_t stride_bytes, uint32_t fragment_bytes, const Site *site) {
  Runner *runner = current_runner();
  unsigned stride_unit = fragment_bytes < 16 ? fragment_bytes : 16;
  if (runner->checker && address % fragment_bytes != 0)
    fail_thread(runner, ERROR_MISALIGNED_ADDRESS, site, "misaligned: a matrix at 0x%zx, which is no multiple of %u",
                address, fragment_bytes);
  if (runner->checker && stride_bytes % stride_unit != 0)
    fail_thread(runner, ERROR_MISALIGNED_ADDRESS, site,
                "misaligned: a matrix with a stride of %u bytes, which is no multiple of %u", stride_bytes,
                stride_unit);
}

static void move_tile(Warp warp) {
  const MatrixForm *form = warp.form;
  bool is_factor = form->operation == MATRIX_LOAD_FACTOR;
  Tile tile = (is_factor ? factor : sums)(form->types[0], form->m, form->n, 0);
  unsigned bits = bits_of(tile.type), size = (bits + 7) / 8, own_words = elements_per_lane(tile) * bits / 32;
  unsigned words = is_factor && tile.type == ELEMENT_F16 ? REPEATED_WORDS : own_words;
  ptrdiff_t stride = (int32_t)warp.runner->threads.segment[warp.first];
  check_matrix_address((uintptr_t)address_from(warp, 0), stride * bits / 8, 4 * words, form->access);
  EACH_ELEMENT(tile) {
    ptrdiff_t bit = bits * (form->flag ? place * stride + line : line * stride + place);
    char *address = access_by(warp, lane, bit >> 3, size);
    uint64_t value = form->operation == MATRIX_STORE_SUMS ? get_bits(warp, tile, lane, index) : 0;
    if (form->operation == MATRIX_STORE_SUMS) {
      memcpy(address, &value, size);
    } else {
      memcpy(&value, address, size);
      set_bits(warp, tile, lane, index, bits == 4 ? value >> (bit & 7) & 15 : value);
    }
  }
  for (unsigned word = own_words; word < words; word++)
    memcpy(word_of(warp, 0, word), word_of(warp, 0, word % own_words), WARP_SIZE * sizeof(uint32_t));
}

// Each matrix has 8 rows of 8 halves, and takes one word in each lane. Row r of them all is at lane r's address.
static void move_rows(Warp warp) {
  MatrixOperation operation = warp.form->operation;
  bool is_transposed = warp.form->flag;
  for (unsigned matrix = 0; matrix < warp.form->m / 8; matrix++) {
    // The lanes' words, one after another, are the matrix in the order of its rows.
    uint16_t rows[8][8], turned[8][8];
    if (operation != MATRIX_LOAD_ROWS)
      memcpy(rows, word_of(warp, 0, matrix), sizeof rows);
    for (unsigned row = 0; operation == MATRIX_LOAD_ROWS && row < 8; row++)
      memcpy(rows[row], access_by(warp, 8 * matrix + row, 0, ROW_BYTES), ROW_BYTES);
    for (unsigned cell = 0; cell < 64; cell++)
      turned[cell / 8][cell % 8] = is_transposed ? rows[cell % 8][cell / 8] : rows[cell / 8][cell % 8];
    for (unsigned row = 0; operation == MATRIX_STORE_ROWS && row < 8; row++)
      memcpy(access_by(warp, 8 * matrix + row, 0, ROW_BYTES), turned[row], ROW_BYTES);
    memcpy(word_of(warp, 0, matrix), turned, sizeof turned);
  }
}

void run_matrix_operation(Runner *runner, unsigned first, uint32_t lanes) {
  const int32_t *states = &runner->threads.state[first];
  unsigned leader = __builtin_ctz(lanes);
  const Site *site = &runner->grid->kernel->sites[states[leader]];
  runner->threads.current = first + leader;
  for (unsigned lane = 0; lane < WARP_SIZE; lane++)
    if (!(lanes >> lane & 1) || states[lane] != states[leader])
      fail_thread(runner, ERROR_LAUNCH_FAILED, site, "a matrix instruction needs the whole warp, and lane %u %s", lane,
                  lanes >> lane & 1 ? "is at another" : "has exited or does not exist");
  Warp warp = {runner, first, site->matrix};
  MatrixOperation operation = warp.form->operation;
  (operation <= MATRIX_MULTIPLY_REPEATED ? multiply : operation <= MATRIX_STORE_SUMS ? move_tile : move_rows)(warp);
  // Its accesses are the whole warp's, so they come before whatever a lane does next.
  if (runner->checker)
    check_warp_operation(runner, first, lanes, SITE_MATRIX);
}
