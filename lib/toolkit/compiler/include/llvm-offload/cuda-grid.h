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

/// A thread that fails a check on a GPU just ends, so its block may never arrive. The emulator ends the whole launch.
__OFFLOAD_DEVICE bool __offload_check_has_failed() {
#ifdef __LLVM_OFFLOAD_EMULATOR__
  return false;
#else
  return __offload_reports && __atomic_load_n(&__offload_reports->__state, __ATOMIC_RELAXED) != 0;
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
  for (unsigned __round = 1, __now; ((__now = *(volatile unsigned *)__word) ^ __found) < __phase; __round++) {
    // The report lies in the host's memory, so it is seldom read. A block that gives up takes its arrival back.
    if (__round % 1024 == 0 && __offload_check_has_failed() && (__now & ~__phase) != __blocks &&
        atomicCAS(__word, __now, __now - 1) == __now)
      __offload_fail("grid.sync() stopped waiting, because a check of this program has failed", __FILE__, __LINE__, "");
#if __CUDA_ARCH__ >= 700
    __nanosleep(20);
#endif
  }
  __threadfence();
}
