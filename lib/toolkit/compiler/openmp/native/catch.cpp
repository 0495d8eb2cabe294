// Linked into a library that has C++ in it. An exception that reached C, or Node, would end the process.
#include <exception>

extern "C" void llvm_offload_catch(void (*function)(void *), void *block, void (*report)(const char *)) {
  try {
    function(block);
  } catch (const std::exception &error) {
    report(error.what());
  } catch (...) {
    report("something that is no std::exception");
  }
}
