// Adds the emulator's image to a library. clang registers the host plugin's image for the same entries afterwards.
#include "libomptarget.h"
#include <dlfcn.h>

extern const char image_start[], image_end[];
__asm__(".pushsection .rodata\n.balign 64\nimage_start: .incbin \"regions.image\"\nimage_end:\n.popsection");

extern Entry __start_llvm_offload_entries[], __stop_llvm_offload_entries[];
extern void (*llvm_offload_divert_faults)(char *report, size_t size);
void __tgt_register_lib(Descriptor *);

__attribute__((constructor(0))) static void register_emulator_image(void) {
  static Image image = {image_start, image_end, __start_llvm_offload_entries, __stop_llvm_offload_entries};
  static Descriptor descriptor = {1, &image, __start_llvm_offload_entries, __stop_llvm_offload_entries};
  __tgt_register_lib(&descriptor);
  llvm_offload_divert_faults = dlsym(dlopen(EMULATOR_DRIVER, RTLD_LAZY | RTLD_NOLOAD), "llvmOffloadDivertFaults");
}
