// A small ELF loader. dlopen would need a file, would share one copy's globals between programs and devices, and
// would put them among Node's own memory. The package has verified the image's checksum before it comes here.
#include "loader.h"
#include "errors.h"
#include "services.h"
#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { HOST_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { HOST_MACHINE = EM_AARCH64 };
#elif defined(__riscv)
enum { HOST_MACHINE = EM_RISCV };
#else
#error "the emulator needs an x86-64, AArch64 or RISC-V machine"
#endif

static void *math_library;
static char *own_features;

static void look_at_host(void) {
  math_library = dlopen("libm.so.6", RTLD_LAZY);
  FILE *file = fopen("/proc/cpuinfo", "re");
  char *line = NULL;
  size_t capacity = 0;
  while (file && !own_features && getline(&line, &capacity, file) > 0)
    if (!strncmp(line, "flags", 5) || !strncmp(line, "Features", 8) || !strncmp(line, "isa", 3))
      own_features = strdup(line);
  free(line);
  if (file)
    fclose(file);
}

static bool has_feature(const char *name, size_t length) {
  for (const char *at = own_features; at && (at = strchr(at, ' ')); at++)
    if (!strncmp(at + 1, name, length) && (at[1 + length] == ' ' || at[1 + length] == '\n'))
      return true;
  return false;
}

static Status check_features(const char *names) {
  for (size_t length; *names; names += length + (names[length] == ' ')) {
    length = strcspn(names, " ");
    if (!has_feature(names, length))
      return failure(ERROR_NO_BINARY_FOR_GPU, "the image was compiled for a CPU with %.*s; compile it again here",
                     (int)length, names);
  }
  return STATUS_OK;
}

// An image may lie at any alignment.
#define READ(type, address) (*(type *)memcpy(&(type){0}, (address), sizeof(type)))

static Elf64_Shdr section_at(const char *file, const Elf64_Ehdr *header, unsigned index) {
  return READ(Elf64_Shdr, file + header->e_shoff + index * sizeof(Elf64_Shdr));
}

static Elf64_Phdr segment_at(const char *file, const Elf64_Ehdr *header, unsigned index) {
  return READ(Elf64_Phdr, file + header->e_phoff + index * sizeof(Elf64_Phdr));
}

static Status find_manifest(const char *file, const Elf64_Ehdr *header, size_t *offset) {
  const char *names = file + section_at(file, header, header->e_shstrndx).sh_offset;
  for (unsigned i = 0; i < header->e_shnum; i++) {
    Elf64_Shdr section = section_at(file, header, i);
    if (strcmp(names + section.sh_name, MANIFEST_SECTION) != 0)
      continue;
    *offset = section.sh_addr;
    if (READ(uint32_t, file + section.sh_offset) == ABI_VERSION)
      return STATUS_OK;
  }
  return failure(ERROR_INVALID_IMAGE, "the image is for another version of the emulator; compile it again");
}

// Position-independent code needs only two kinds of relocation: the base plus an addend, and a symbol plus one.
static Status relocate(char *base, const char *file, const Elf64_Ehdr *header, Elf64_Shdr section) {
  Elf64_Shdr table = section_at(file, header, section.sh_link);
  const Elf64_Sym *symbols = (const Elf64_Sym *)(base + table.sh_addr);
  const char *names = base + section_at(file, header, table.sh_link).sh_addr;
  const Elf64_Rela *relocations = (const Elf64_Rela *)(base + section.sh_addr);
  for (size_t i = 0; i < section.sh_size / sizeof *relocations; i++) {
    const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    char *target = base + symbol->st_value;
    if (symbol != symbols && symbol->st_shndx == SHN_UNDEF) {
      const char *name = names + symbol->st_name;
      if (!(target = find_service(name)) && !(target = dlsym(math_library, name)))
        return failure(ERROR_INVALID_IMAGE, "the image calls %s, which this system's C library lacks", name);
    }
    target += relocations[i].r_addend;
    memcpy(base + relocations[i].r_offset, &target, sizeof target);
  }
  return STATUS_OK;
}

static Status fill_in(char *base, const char *file, const Elf64_Ehdr *header) {
  for (unsigned i = 0; i < header->e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, header, i);
    if (segment.p_type == PT_LOAD)
      memcpy(base + segment.p_vaddr, file + segment.p_offset, segment.p_filesz);
  }
  for (unsigned i = 0; i < header->e_shnum; i++)
    if (section_at(file, header, i).sh_type == SHT_RELA)
      TRY(relocate(base, file, header, section_at(file, header, i)));
  size_t page_bytes = sysconf(_SC_PAGESIZE);
  for (unsigned i = 0; i < header->e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, header, i);
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
      continue;
    char *start = base + segment.p_vaddr / page_bytes * page_bytes, *end = base + segment.p_vaddr + segment.p_memsz;
    __builtin___clear_cache(start, end);
    if (mprotect(start, end - start, PROT_READ | PROT_EXEC))
      return failure(ERROR_NOT_SUPPORTED, "the system does not let this process make memory executable");
  }
  return STATUS_OK;
}

Status load_image(const void *image, int device, Allocation **memory, const Manifest **manifest) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, look_at_host);
  const char *file = image;
  if (strncmp(file, ELFMAG, SELFMAG) != 0 || READ(Elf64_Ehdr, file).e_entry >> 32 != IMAGE_MAGIC)
    return failure(ERROR_NO_BINARY_FOR_GPU, "the emulator runs only images compiled for the target 'emulator'");
  Elf64_Ehdr header = READ(Elf64_Ehdr, file);
  if ((uint32_t)header.e_entry != HOST_MACHINE)
    return failure(ERROR_NO_BINARY_FOR_GPU, "the image is for another kind of CPU; compile it again here");
  size_t manifest_offset, size = 0;
  TRY(find_manifest(file, &header, &manifest_offset));
  for (unsigned i = 0; i < header.e_phnum; i++) {
    Elf64_Phdr segment = segment_at(file, &header, i);
    if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > size)
      size = segment.p_vaddr + segment.p_memsz;
  }
  if (!(*memory = arena_allocate(size, MEMORY_MODULE, device)))
    return failure(ERROR_OUT_OF_MEMORY, "there is no room for a program of %zu bytes", size);
  *manifest = (const Manifest *)((*memory)->start + manifest_offset);
  Status result = fill_in((*memory)->start, file, &header);
  if (result == STATUS_OK)
    result = check_features((*manifest)->cpu_features);
  if (result != STATUS_OK)
    arena_free(*memory);
  return result;
}
