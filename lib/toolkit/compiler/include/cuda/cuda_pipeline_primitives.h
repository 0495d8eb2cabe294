// <cuda_pipeline.h> has these functions too.
#include <cuda_pipeline.h>
