// CUB's side of the benchmark. Each function enqueues on `stream`, and returns a cudaError_t. Given no scratch memory,
// it only sets `bytes` to how much it needs.
#include <cub/cub.cuh>

extern "C" {

int reduce(void *scratch, size_t *bytes, const uint32_t *values, uint64_t *total, int length, cudaStream_t stream) {
  return cub::DeviceReduce::Sum(scratch, *bytes, values, total, length, stream);
}

int scan(void *scratch, size_t *bytes, const uint32_t *values, uint32_t *totals, int length, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(scratch, *bytes, values, totals, length, stream);
}

int sort(void *scratch, size_t *bytes, const uint32_t *keys, uint32_t *sorted, int length, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortKeys(scratch, *bytes, keys, sorted, length, 0, 32, stream);
}
}
