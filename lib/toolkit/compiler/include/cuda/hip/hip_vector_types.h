// The runtime's header has all of this one.
#include <hip/hip_runtime.h>
