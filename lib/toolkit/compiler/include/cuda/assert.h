// The system's assert would call the host's C library, so CUDA sources always get ours.
#include "../assert.h"
