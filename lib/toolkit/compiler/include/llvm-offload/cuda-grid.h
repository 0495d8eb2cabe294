// The barrier between the blocks of a cooperative launch.
#pragma once

/// NVIDIA's driver lends a cooperative launch a workspace, whose second word this is. Null in any other launch.
__OFFLOAD_DEVICE unsigned *__offload_grid_barrier() {
#ifdef __NVPTX__
  unsigned __upper, __lower;
  asm("mov.u32 %0, %%envreg1;" : "=r"(__upper));
  asm("mov.u32 %0, %%envreg2;" : "=r"(__lower));
  unsigned *__workspace = (unsigned *)((unsigned long long)__upper << 32 | __lower);
  return __workspace ? __workspace + 1 : nullptr;
#else
  return nullptr;
#endif
}

/// One thread of each block calls this. The word's top bit flips at each meeting, and the rest counts who has arrived.
/// The driver uses the word again for later launches, which expect that count to be zero.
__OFFLOAD_DEVICE void __offload_meet_blocks(unsigned __blocks) {
  const unsigned __phase = 1u << 31;
  unsigned *__word = __offload_grid_barrier();
  __threadfence();
  unsigned __found = atomicAdd(__word, 1u);
  if ((__found & ~__phase) == __blocks - 1)
    atomicAdd(__word, __phase - __blocks);
  while ((*(volatile unsigned *)__word & __phase) == (__found & __phase)) {
#if __CUDA_ARCH__ >= 700
    __nanosleep(20);
#endif
  }
  __threadfence();
}
