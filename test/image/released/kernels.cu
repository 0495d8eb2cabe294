// The source of the images in this folder, which release 0.1.0 compiled. Never rebuild them: users have such files.
struct Range { float bounds[2]; long long count; const int *marks; };
union Either { int whole; float real; };

__device__ unsigned total;
__constant__ double weights[4];

extern "C" __global__ void scale(unsigned n, float by, const float *x, float *y, bool negate) {
  if (threadIdx.x < n) y[threadIdx.x] = (negate ? -by : by) * x[threadIdx.x];
}

__global__ void __launch_bounds__(128) gather(Range range, Either either, _Float16 half, _Float16 *halves, float4 *out) {
  __shared__ float tile[32];
  tile[threadIdx.x] = range.bounds[1] + range.marks[range.count] + either.real + weights[threadIdx.x];
  __syncthreads();
  halves[0] = half;
  out->x = tile[31 - threadIdx.x];
  atomicAdd(&total, 1);
}

namespace blas {
template <class T, int N> __global__ void fill(T *to, T größe) { to[N] = größe; }
template __global__ void fill<short, 3>(short *, short);
}
