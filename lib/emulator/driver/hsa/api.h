// The part of the HSA runtime's ABI, with AMD's extensions, that LLVM's plugin uses. Numbers and layouts are theirs.
// Every HSA handle is a struct of one 64-bit word, which is passed as a pointer is.
#pragma once
#include "../devices.h"
#include <stdatomic.h>

typedef enum {
  HSA_STATUS_SUCCESS = 0,
  HSA_STATUS_ERROR = 0x1000,
  HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001,
  HSA_STATUS_ERROR_INVALID_ALLOCATION = 0x1003,
  HSA_STATUS_ERROR_OUT_OF_RESOURCES = 0x1008,
  HSA_STATUS_ERROR_NOT_INITIALIZED = 0x100b,
  HSA_STATUS_ERROR_INVALID_CODE_OBJECT = 0x1010,
  HSA_STATUS_ERROR_INVALID_SYMBOL_NAME = 0x1013,
  HSA_STATUS_ERROR_EXCEPTION = 0x1016,
} HsaStatus;

// The runtime's code for one of the core's.
HsaStatus hsa_status(Status status);

#define HSA_TRY(call)                                                                                                  \
  do {                                                                                                                 \
    Status tried = (call);                                                                                             \
    if (tried != STATUS_OK)                                                                                            \
      return hsa_status(tried);                                                                                        \
  } while (0)

#define HSA_REQUIRE(condition)                                                                                         \
  HSA_TRY((condition) ? STATUS_OK : failure(ERROR_INVALID_VALUE, "%s requires %s", __func__, #condition))

// Answers a query about an attribute: stores a value of a type, or a text, at `value`, and returns.
#define ANSWER(type, ...) return memcpy(value, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})), HSA_STATUS_SUCCESS
#define ANSWER_TEXT(...) return sprintf(value, __VA_ARGS__), HSA_STATUS_SUCCESS
#define NO_ANSWER() return hsa_status(failure(ERROR_INVALID_VALUE, "%s has no attribute %#x", __func__, attribute))

// A processor: one of the GPUs, or the host.
typedef struct {
  int device; // HOST for the host
} Agent;

enum { HOST = -1, MAX_SHARED_BYTES = 64 << 10, SMALLEST_QUEUE = 64, LARGEST_QUEUE = 128 << 10 };

typedef struct Signal Signal;

// What a queue's user sees of it: a ring of `size` packets.
typedef struct {
  uint32_t type, features;
  union Packet *packets;
  Signal *doorbell;
  uint32_t size, reserved;
  uint64_t id;
} Ring;

// The low byte of a packet's header.
enum { PACKET_INVALID = 1, PACKET_DISPATCH = 2, PACKET_BARRIER_AND = 3 };
enum { BARRIER_DEPENDENCES = 5 };

typedef union Packet {
  struct {
    _Atomic uint32_t header;
    uint16_t group_size[3], reserved;
    uint32_t thread_counts[3], private_bytes, shared_bytes;
    struct Function *function;
    const void *arguments;
    uint64_t also_reserved;
    Signal *completion;
  };
  struct {
    uint64_t barrier_header;
    Signal *dependences[BARRIER_DEPENDENCES];
  };
} Packet;

_Static_assert(sizeof(Packet) == 64, "an AQL packet has 64 bytes");
