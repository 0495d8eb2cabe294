// What each of libomptarget's devices is, and which images its plugin accepts. A part of interposer.c.
#pragma once
#include "../driver/abi.h"
#include "libomptarget.h"
#include <ctype.h>
#include <dlfcn.h>
#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef enum { NVIDIA, AMD, HOST_PLUGIN, NO_KIND } Kind;

typedef struct {
  Kind kind;
  bool is_emulated;
  // NVIDIA's: the primary context, and the compute capability.
  void *context;
  int major, minor;
  // AMD's, such as "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-".
  char isa[128];
  // The first image that any library has had for it.
  const Image *image;
} Device;

// A function of a driver that the plugin has loaded. Each returns 0 on success.
#define DRIVER_FUNCTION(driver, name, ...) int (*name)(__VA_ARGS__) = dlsym(driver, #name)

static void *loaded_driver(Kind kind) {
  void *driver = dlopen(kind == NVIDIA ? "libcuda.so" : "libhsa-runtime64.so", RTLD_LAZY | RTLD_NOLOAD);
  return driver ? driver : dlopen(kind == NVIDIA ? "libcuda.so.1" : "libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

// Whether the text ends in the digits of the UUID, however they are grouped.
static bool names_uuid(const char *text, const unsigned char uuid[16]) {
  const char *at = text + strlen(text);
  for (int digit = 31; digit >= 0; digit--) {
    while (at > text && at[-1] == '-')
      at--;
    if (at == text || tolower(*--at) != "0123456789abcdef"[uuid[digit / 2] >> (digit % 2 ? 0 : 4) & 15])
      return false;
  }
  return true;
}

// libomptarget leaves out a GPU that cannot make a context, so its numbers need not be the driver's.
static void describe_nvidia(Device *device, const char *uid) {
  enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
  void *driver = loaded_driver(NVIDIA);
  DRIVER_FUNCTION(driver, cuDeviceGetUuid, unsigned char *, int);
  DRIVER_FUNCTION(driver, cuDeviceGetAttribute, int *, int, int);
  DRIVER_FUNCTION(driver, cuDevicePrimaryCtxRetain, void **, int);
  unsigned char uuid[16];
  for (int ordinal = 0; cuDeviceGetUuid(uuid, ordinal) == 0; ordinal++) {
    if (!names_uuid(uid, uuid))
      continue;
    cuDevicePrimaryCtxRetain(&device->context, ordinal);
    cuDeviceGetAttribute(&device->major, CAPABILITY_MAJOR, ordinal);
    cuDeviceGetAttribute(&device->minor, CAPABILITY_MINOR, ordinal);
    return;
  }
}

// An agent lists its own instruction set first, and then any generic one.
static int note_isa(uint64_t isa, Device *device) {
  enum { ISA_NAME = 1 };
  DRIVER_FUNCTION(loaded_driver(AMD), hsa_isa_get_info_alt, uint64_t, int, char *);
  return device->isa[0] ? 0 : hsa_isa_get_info_alt(isa, ISA_NAME, device->isa);
}

typedef struct {
  Device *device;
  int gpus_before;
} AgentSearch;

static int visit_agent(uint64_t agent, AgentSearch *search) {
  enum { AGENT_TYPE = 17, GPU = 1 };
  DRIVER_FUNCTION(loaded_driver(AMD), hsa_agent_get_info, uint64_t, int, int *);
  DRIVER_FUNCTION(loaded_driver(AMD), hsa_agent_iterate_isas, uint64_t, typeof(note_isa) *, Device *);
  int type = 0;
  hsa_agent_get_info(agent, AGENT_TYPE, &type);
  return type == GPU && search->gpus_before-- == 0 ? hsa_agent_iterate_isas(agent, note_isa, search->device) : 0;
}

// Fills in `devices[number]`. Those before it are known.
static void describe_device(Device *devices, int number, const char *uid) {
  Device *device = &devices[number];
  device->kind = !strncmp(uid, "CUDA", 4) ? NVIDIA : !strncmp(uid, "AMD", 3) ? AMD : HOST_PLUGIN;
  if (device->kind == NVIDIA)
    describe_nvidia(device, uid);
  if (device->kind != AMD)
    return;
  AgentSearch search = {device};
  for (int earlier = 0; earlier < number; earlier++)
    search.gpus_before += devices[earlier].kind == AMD;
  DRIVER_FUNCTION(loaded_driver(AMD), hsa_iterate_agents, typeof(visit_agent) *, AgentSearch *);
  hsa_iterate_agents(visit_agent, &search);
}

static const char *find_in(const Image *image, const char *text) {
  return memmem(image->start, image->end - image->start, text, strlen(text));
}

// A cubin runs on later GPUs of its own generation. Version 8 of the format moved its number to the second byte.
static bool fits_nvidia(const Elf64_Ehdr *header, const Device *device) {
  int capability = header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  return capability / 10 == device->major && capability % 10 <= device->minor;
}

// The device must have the processor and each feature that the code object's metadata names. The emulator's names none.
static bool fits_amd(const Image *image, const Device *device) {
  enum { SHORT_STRING_LENGTH = 0x1f, LONGER_STRING = 0xd9 }; // of MessagePack
  const unsigned char *value = (const unsigned char *)find_in(image, "amdhsa.target");
  if (!value)
    return true;
  value += strlen("amdhsa.target");
  int length = *value == LONGER_STRING ? *++value : *value & SHORT_STRING_LENGTH;
  char target[256], isa[sizeof device->isa + 1], *rest;
  snprintf(target, sizeof target, "%.*s", length, value + 1);
  snprintf(isa, sizeof isa, "%s:", device->isa);
  for (char *part = strtok_r(target, ":", &rest); part; part = strtok_r(NULL, ":", &rest)) {
    const char *found = strstr(isa, part);
    if (!found || found[strlen(part)] != ':')
      return false;
  }
  return true;
}

// Whether the device can load the image.
static bool fits(const Image *image, const Device *device) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->start;
  bool is_elf = memcmp(image->start, ELFMAG, SELFMAG) == 0;
  if (device->is_emulated && !(is_elf && header->e_entry >> 32 == IMAGE_MAGIC))
    return false;
  // Bitcode, which a GPU's plugin compiles when it loads it.
  if (!is_elf)
    return device->kind != HOST_PLUGIN && find_in(image, device->kind == NVIDIA ? "nvptx64-" : "amdgcn-");
  if (header->e_machine == EM_CUDA)
    return device->kind == NVIDIA && fits_nvidia(header, device);
  if (header->e_machine == EM_AMDGPU)
    return device->kind == AMD && fits_amd(image, device);
  return device->kind == HOST_PLUGIN;
}
