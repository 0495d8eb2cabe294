// The little that cannot be done from JavaScript. It ships built, in prebuilt/, so that no compiler is needed to use
// it. After a change, run `node scripts/build-addon.js`. addon.ts declares these functions.
#include "addon.h"
#include <dlfcn.h>
#include <limits.h>
#include <node_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// A test compares this with the source, so that a stale build cannot ship.
EXPORT const char llvm_offload_source_digest[] = SOURCE_DIGEST;

// Calls to make when this thread ends. A Worker that is terminated runs no more JavaScript, and could not make them.
typedef struct Cleanup {
  struct Cleanup *next, **link_to_this;
  void (*function)(uintptr_t, uintptr_t);
  uintptr_t arguments[2];
} Cleanup;

// The lists, in the order in which they are run. Each has its newest call first.
// A program's destructors may still use memory.
typedef enum { AWAIT_QUEUES, UNLOAD_PROGRAMS, FREE_RESOURCES, RELEASE_BUFFERS, STAGE_COUNT } Stage;
static _Thread_local Cleanup *cleanups[STAGE_COUNT];

EXPORT Cleanup *llvm_offload_add_cleanup(Stage stage, void *function, uintptr_t first, uintptr_t second) {
  Cleanup *cleanup = malloc(sizeof *cleanup);
  if (!cleanup)
    abort();
  *cleanup = (Cleanup){cleanups[stage], &cleanups[stage], function, {first, second}};
  if (cleanup->next)
    cleanup->next->link_to_this = &cleanup->next;
  return cleanups[stage] = cleanup;
}

EXPORT void llvm_offload_remove_cleanup(Cleanup *cleanup, bool run_now) {
  if ((*cleanup->link_to_this = cleanup->next))
    cleanup->next->link_to_this = cleanup->link_to_this;
  if (run_now)
    cleanup->function(cleanup->arguments[0], cleanup->arguments[1]);
  free(cleanup);
}

static void *run_cleanups(void *list) {
  for (Cleanup *cleanup = list, *next; cleanup; cleanup = next) {
    next = cleanup->next;
    cleanup->function(cleanup->arguments[0], cleanup->arguments[1]);
    free(cleanup);
  }
  return NULL;
}

// Holding an ArrayBuffer's memory. A reference to the buffer is not enough: transferring the buffer gives the memory to
// a new owner, which may drop it. V8 counts the owners of that memory, its "backing store", with a std::shared_ptr.

// The counts behind libstdc++'s std::shared_ptr. Every C++ program has this layout compiled in, so it cannot change.
typedef struct Counts {
  const struct {
    void *destructors[2];
    void (*free_object)(struct Counts *), (*free_counts)(struct Counts *);
  } *methods;
  atomic_int owners, watchers;
} Counts;

// C++ returns a shared_ptr through memory. The third word makes C do the same.
typedef struct {
  void *object;
  Counts *counts;
  void *unused;
} SharedPointer;

// v8::ArrayBuffer::GetBackingStore. The other symbol names a std::shared_ptr, and so exists only with libstdc++.
__attribute__((weak)) SharedPointer get_backing_store(napi_value) __asm__("_ZN2v811ArrayBuffer15GetBackingStoreEv");
__attribute__((weak)) void
v8_uses_libstdcxx(void) __asm__("_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE");

static void drop_owner(Counts *counts) {
  if (atomic_fetch_sub(&counts->owners, 1) > 1)
    return;
  counts->methods->free_object(counts);
  if (atomic_fetch_sub(&counts->watchers, 1) == 1)
    counts->methods->free_counts(counts);
}

// holdBuffer(buffer) gives the cleanup that lets go of it, as a bigint. That is 0 on an engine other than Node's V8.
static napi_value hold_buffer(napi_env env, napi_callback_info call) {
  napi_value buffer, result = NULL;
  napi_get_cb_info(env, call, &(size_t){1}, &buffer, NULL, NULL);
  Counts *counts = get_backing_store && v8_uses_libstdcxx ? get_backing_store(buffer).counts : NULL;
  Cleanup *hold = counts ? llvm_offload_add_cleanup(RELEASE_BUFFERS, drop_owner, (uintptr_t)counts, 0) : NULL;
  napi_create_bigint_uint64(env, (uintptr_t)hold, &result);
  return result;
}

static void call_on_unused(napi_env env, void *memory, void *reference) {
  napi_value callback = NULL;
  napi_get_reference_value(env, reference, &callback);
  if (callback)
    napi_call_function(env, callback, callback, 0, NULL, NULL);
  napi_delete_reference(env, reference);
}

// bufferAt(address, byteLength, onUnused) gives a buffer over native memory. The function is called when neither that
// buffer nor one that it was transferred to is left. It is held weakly, so the caller keeps it while it wants the call.
static napi_value buffer_at(napi_env env, napi_callback_info call) {
  napi_value arguments[3], buffer = NULL;
  uint64_t address = 0;
  int64_t byte_length = 0;
  napi_ref on_unused;
  napi_get_cb_info(env, call, &(size_t){3}, arguments, NULL, NULL);
  napi_get_value_bigint_uint64(env, arguments[0], &address, &(bool){false});
  napi_get_value_int64(env, arguments[1], &byte_length);
  if (napi_create_reference(env, arguments[2], 0, &on_unused) == napi_ok)
    napi_create_external_arraybuffer(env, (void *)address, byte_length, call_on_unused, on_unused, &buffer);
  return buffer;
}

// detach(buffer) empties a buffer from bufferAt.
static napi_value detach(napi_env env, napi_callback_info call) {
  napi_value buffer;
  napi_get_cb_info(env, call, &(size_t){1}, &buffer, NULL, NULL);
  napi_detach_arraybuffer(env, buffer);
  return NULL;
}

// countExternalBytes(change) tells the garbage collector how much memory hangs on objects that look small to it.
static napi_value count_external_bytes(napi_env env, napi_callback_info call) {
  napi_value argument;
  int64_t change = 0;
  napi_get_cb_info(env, call, &(size_t){1}, &argument, NULL, NULL);
  napi_get_value_int64(env, argument, &change);
  napi_adjust_external_memory(env, change, &(int64_t){0});
  return NULL;
}

// A host function for a driver to call. The time is never 0, and appears all at once.
EXPORT void llvm_offload_store_time(_Atomic uint64_t *nanoseconds) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *nanoseconds = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

// A kernel may never end, so a Worker's queues are awaited by another thread, which is left to itself after a second.
static void end_thread(void *unused) {
  end_tasks();
  Cleanup *list = NULL, **end = &list;
  for (Stage stage = AWAIT_QUEUES; stage <= FREE_RESOURCES; stage++)
    for (*end = cleanups[stage]; *end;)
      end = &(*end)->next;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec++;
  pthread_t cleaner;
  if (list && !pthread_create(&cleaner, NULL, run_cleanups, list) && pthread_timedjoin_np(cleaner, NULL, &deadline))
    pthread_detach(cleaner);
  run_cleanups(cleanups[RELEASE_BUFFERS]);
  memset(cleanups, 0, sizeof cleanups);
}

// Node calls this on each thread, and again if its cache of modules is emptied. It aborts if a hook's argument repeats.
EXPORT napi_value napi_register_module_v1(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {{"holdBuffer", .method = hold_buffer},
                                                {"bufferAt", .method = buffer_at},
                                                {"detach", .method = detach},
                                                {"countExternalBytes", .method = count_external_bytes}};
  napi_add_env_cleanup_hook(env, end_thread, env);
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  return exports;
}

// The ELF header of a shared object for this machine, with no segments or sections.
Elf64_Ehdr empty_library(void) {
  Dl_info self;
  dladdr(llvm_offload_source_digest, &self);
  const Elf64_Ehdr *own = self.dli_fbase;
  Elf64_Ehdr header = {
      .e_type = ET_DYN, .e_machine = own->e_machine, .e_version = EV_CURRENT, .e_ehsize = sizeof header};
  memcpy(header.e_ident, own->e_ident, EI_NIDENT);
  return header;
}

// A library with no code or symbols, which has a name and depends on one other library.
typedef struct {
  Elf64_Ehdr header;
  Elf64_Phdr segments[3];
  Elf64_Dyn dynamic[8];
  Elf64_Sym null_symbol;
  struct {
    uint32_t bucket_count, symbol_count, bucket, chain;
  } hash;
  struct AliasStrings {
    char empty, name[NAME_MAX + 1], dependency[PATH_MAX];
  } strings;
} Alias;

// Writes such a library into a file that lives only in memory. Returns its descriptor, or -1.
EXPORT int llvm_offload_write_alias(const char *name, const char *dependency) {
  const size_t dynamic = offsetof(Alias, dynamic), dynamic_bytes = sizeof((Alias){0}.dynamic);
  Alias alias = {
      .header = empty_library(),
      .segments = {{PT_LOAD, PF_R | PF_W, .p_filesz = sizeof alias, .p_memsz = sizeof alias, .p_align = 0x10000},
                   {PT_DYNAMIC, PF_R | PF_W, .p_offset = dynamic, .p_vaddr = dynamic, .p_filesz = dynamic_bytes,
                    .p_memsz = dynamic_bytes, .p_align = 8},
                   {PT_GNU_STACK, PF_R | PF_W}},
      .dynamic = {{DT_SONAME, {offsetof(struct AliasStrings, name)}},
                  {DT_NEEDED, {offsetof(struct AliasStrings, dependency)}},
                  {DT_HASH, {offsetof(Alias, hash)}},
                  {DT_STRTAB, {offsetof(Alias, strings)}},
                  {DT_STRSZ, {sizeof alias.strings}},
                  {DT_SYMTAB, {offsetof(Alias, null_symbol)}},
                  {DT_SYMENT, {sizeof alias.null_symbol}}},
      .hash = {.bucket_count = 1, .symbol_count = 1},
  };
  alias.header.e_phoff = offsetof(Alias, segments);
  alias.header.e_phentsize = sizeof *alias.segments;
  alias.header.e_phnum = sizeof alias.segments / sizeof *alias.segments;
  snprintf(alias.strings.name, sizeof alias.strings.name, "%s", name);
  snprintf(alias.strings.dependency, sizeof alias.strings.dependency, "%s", dependency);
  int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0 || write(file, &alias, sizeof alias) == sizeof alias)
    return file;
  close(file);
  return -1;
}
