// Takes the host's API from the CUDA toolkit, and leaves out the toolkit's device language, for which we have our own.
#pragma once

// The include guards of the toolkit's headers that ours replace.
#define __COMMON_FUNCTIONS_H__
#define __CUDA_DEVICE_RUNTIME_API_H__
#define __DEVICE_ATOMIC_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __MATH_FUNCTIONS_H__
#define __VECTOR_FUNCTIONS_H__
#define __VECTOR_TYPES_H__

// Other headers expect these from the toolkit's <vector_types.h>.
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END

// The toolkit refuses a clang that is newer than itself.
#define __NV_NO_HOST_COMPILER_CHECK 1
// libcu++ would otherwise need the toolkit's own 8-, 6- and 4-bit types.
#define CCCL_DISABLE_NVFP8_SUPPORT

#pragma push_macro("__cluster_dims__")
#pragma push_macro("__grid_constant__")
#pragma push_macro("__launch_bounds__")
#pragma push_macro("__managed__")
#include <cuda_runtime.h>
#pragma pop_macro("__cluster_dims__")
#pragma pop_macro("__grid_constant__")
#pragma pop_macro("__launch_bounds__")
#pragma pop_macro("__managed__")
