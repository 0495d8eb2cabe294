// The contract between an image and the driver. image/abi.ts mirrors it, and a digest of this file is its version.
#pragma once
#include <stdint.h>

#define MANIFEST_SECTION ".llvm_offload.emulator"
// The image is labelled as a cubin. Its unused entry point holds this above the real machine's number.
#define IMAGE_MAGIC UINT64_C(0x4c4c4f45)

enum { MAX_GROUP_THREADS = 1024, FRAGMENT_WORDS = 32, MAX_ACCUMULATORS = 4 };

// The operations on integers whose order makes no difference.
typedef enum {
  COMBINE_ADD,
  COMBINE_MIN,
  COMBINE_MAX,
  COMBINE_UMIN,
  COMBINE_UMAX,
  COMBINE_AND,
  COMBINE_OR,
  COMBINE_XOR,
} Combination;

// A place in a kernel that the driver needs to know of. A thread's state is the site at which it is suspended.
typedef enum {
  SITE_START,
  SITE_END,
  SITE_BARRIER,
  SITE_BARRIER_COUNT,
  SITE_BARRIER_AND,
  SITE_BARRIER_OR,
  // A barrier for some of a group's warps, with a number and a count of threads. The second does not wait.
  SITE_NAMED_SYNC,
  SITE_NAMED_ARRIVE,
  // These wait for the lanes of a mask.
  SITE_WARP_SYNC,
  SITE_SHUFFLE_INDEX,
  SITE_SHUFFLE_UP,
  SITE_SHUFFLE_DOWN,
  SITE_SHUFFLE_XOR,
  SITE_VOTE_ALL,
  SITE_VOTE_ANY,
  SITE_VOTE_UNIFORM,
  SITE_BALLOT,
  SITE_MATCH_ANY,
  SITE_MATCH_ALL,
  // These are in the order of Combination.
  SITE_REDUCE_ADD,
  SITE_REDUCE_MIN,
  SITE_REDUCE_MAX,
  SITE_REDUCE_UMIN,
  SITE_REDUCE_UMAX,
  SITE_REDUCE_AND,
  SITE_REDUCE_OR,
  SITE_REDUCE_XOR,
  SITE_MATRIX,
  // Waits for lanes that are behind it in the code, and gives the mask of those that have come.
  SITE_CONVERGE,
  // Follows a loop that polls memory, and waits for the lanes that are still in it, as they must on AMD's GPUs.
  SITE_REJOIN,
  // Lets the group's other threads run.
  SITE_YIELD,
  // Ends a round of a loop that strides by the group's size, so that neighbours use memory at the same time.
  SITE_STRIDE,
  // No thread is suspended at these.
  SITE_READ,
  SITE_WRITE,
  SITE_UPDATE, // reads and writes in one atomic step
  SITE_OTHER,  // only its place matters
} SiteKind;

// What the checker needs to know of an access besides its kind.
enum {
  ACCESS_ATOMIC = 1,
  ACCESS_VOLATILE = 2,
  ACCESS_COPY = 4,  // reads a struct or a part of one, so it may read padding
  ACCESS_BLIND = 8, // does not depend on all that it reads: an unused exchange, or the neighbours of a bit-field
  ACCESS_ASYNCHRONOUS = 16,
};

typedef struct {
  uint32_t kind;
  uint32_t alignment;
  uint32_t flags;
  int32_t parameter; // the kernel's parameter that an access's pointer comes from, or -1 if that is not known
  const char *place; // file and line; empty without debug information
  const struct MatrixForm *matrix;
} Site;

typedef enum {
  MATRIX_MULTIPLY,
  MATRIX_MULTIPLY_REPEATED, // wmma's, of halves: each factor fills 8 words
  MATRIX_LOAD_FACTOR,
  MATRIX_LOAD_SUMS,
  MATRIX_STORE_SUMS,
  MATRIX_LOAD_ROWS,
  MATRIX_STORE_ROWS,
  MATRIX_TRANSPOSE,
} MatrixOperation;

// From the narrowest to the widest.
typedef enum {
  ELEMENT_S4,
  ELEMENT_U4,
  ELEMENT_S8,
  ELEMENT_U8,
  ELEMENT_E4M3,
  ELEMENT_E5M2,
  ELEMENT_F16,
  ELEMENT_BF16,
  ELEMENT_TF32,
  ELEMENT_F32,
  ELEMENT_S32,
  ELEMENT_F64,
} MatrixElement;

// What a SITE_MATRIX does. A load or a store has m lines of n elements, and uses only the first type.
typedef struct MatrixForm {
  const Site *access;
  uint32_t operation, m, n, k;
  uint32_t types[4]; // of D, A, B and C
  uint32_t flag;     // a product saturates; a matrix in memory is transposed
} MatrixForm;

// PTX's .rn, .rz, .rm, .rp and .rna.
typedef enum { ROUND_TO_EVEN, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY } Rounding;
typedef enum {
  ROUNDED_ADD,
  ROUNDED_SUBTRACT,
  ROUNDED_MULTIPLY,
  ROUNDED_DIVIDE,
  ROUNDED_FMA,
  ROUNDED_SQRT,
} RoundedOperation;

enum { STATE_START, STATE_END, STATE_MIXED = -1 };

typedef enum { SPACE_GLOBAL, SPACE_CONSTANT, SPACE_SHARED, SPACE_DYNAMIC_SHARED, SPACE_LOCAL } Space;

typedef struct {
  const char *symbol;
  const char *name;
  char *address; // null for shared memory, which each group has its own of
  uint64_t size;
  uint32_t alignment;
  uint32_t space;
} Variable;

// What does not change while a group runs.
typedef struct {
  uint32_t size[3], id[3], count[3];
  uint32_t dynamic_shared_bytes, core_count;
  uint64_t private_distances[MAX_ACCUMULATORS]; // from each accumulator's array to the runner's copy of it
  void *workspace;                              // null unless the launch is cooperative
  char *window;   // the start of shared memory, from which a 32-bit address in it is found
  char *arrays;   // the threads' local arrays, in a kernel that suspends them
  char *shared[]; // by the index of the variable
} Group;

// What threads and the driver pass each other, by the thread's index in its group.
typedef struct {
  int32_t state[MAX_GROUP_THREADS];
  uint32_t mask[MAX_GROUP_THREADS];
  uint32_t value[MAX_GROUP_THREADS];   // to the driver, and the result back
  uint32_t operand[MAX_GROUP_THREADS]; // a shuffle's lane, a barrier's number, or the high half of a value
  uint32_t segment[MAX_GROUP_THREADS]; // a shuffle's clamp and segment mask, a barrier's count, or a stride
  uint32_t carry[MAX_GROUP_THREADS];   // the flag of PTX's add.cc and addc
  uint32_t fragments[FRAGMENT_WORDS][MAX_GROUP_THREADS]; // the registers of a matrix instruction
  volatile uint32_t current;
} Threads;

// Resumes `count` threads of one row, or `rows` whole rows of one plane, all in `state`, from (x, y, z), whose index is
// `first`. Each runs to its next site. Returns the state that all are then in, or STATE_MIXED.
typedef int32_t RunThreads(const void *arguments, const Group *group, Threads *threads, char *frames, int32_t state,
                           uint32_t first, uint32_t count, uint32_t rows, uint32_t x, uint32_t y, uint32_t z);

typedef struct {
  uint32_t offset, size, is_pointer;
} Parameter;

typedef struct {
  RunThreads *run;
  // By state: whether the code up to the next site does more than compute, load and store. Such code must not run
  // twice. It sets Threads.current, and so is not vectorised.
  const uint32_t *has_effects;
} Code;

// A parameter that points to integers of `size` bytes, which the kernel uses only in atomics of one Combination.
typedef struct {
  uint32_t parameter, combination, size;
} Accumulator;

typedef struct {
  const char *symbol;
  const char *name;
  Code code;
  Code private_code; // the same with plain operations on private copies, if there are accumulators
  const Accumulator *accumulators;
  const Site *sites; // by state
  const Parameter *parameters;
  const uint32_t *shared; // indices of the variables that it uses
  uint32_t parameter_count, argument_bytes, shared_count, accumulator_count, site_count, max_threads;
  uint32_t array_bytes; // the part of frame_bytes that is in Group.arrays
  uint32_t frame_bytes; // for each thread, of what it keeps while suspended
} Kernel;

typedef struct {
  uint32_t abi_version;
  uint32_t checked;
  uint32_t kernel_count, variable_count;
  const char *cpu_features;
  const Kernel *kernels;
  const Variable *variables;
} Manifest;
