// Included before the user's source.

#ifdef __LLVM_OFFLOAD_EMULATOR__
// The lock of device-runtime.c. It is declared here so that the host can open it after a fault.
#pragma omp begin declare target
int llvm_offload_lock;
#pragma omp end declare target
#endif

#ifdef __cplusplus
#include <exception>

// An exception that reached C, or Node, would end the process.
extern "C" void llvm_offload_catch(void (*function)(void *), void *block, void (*report)(const char *)) {
  try {
    function(block);
  } catch (const std::exception &error) {
    report(error.what());
  } catch (...) {
    report("something that is no std::exception");
  }
}
#endif
