// Stands between libomptarget and the OpenMP libraries that are loaded after this one.
//
// libomptarget assumes one program, with code for every device. It crashes if a library has no image for a device
// that anything else uses, and a library that was built for the host plugin has none for the emulator or a GPU.
// So each library is lent an image for the devices that it lacks, and its regions there run the host plugin's code.
#include "devices.h"
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct Library {
  struct Library *next;
  const char *path;
  // Its regions are known by addresses between these two.
  const void *start, *end;
  Entry *entries, *entries_end;
  // Set if it was linked to another libomptarget than the process's first.
  RunRegion *foreign_run;
  bool has_variables;
  // By device number.
  enum : char { NO_IMAGE, LENT_IMAGE, OWN_IMAGE } images[];
} Library;

static struct {
  const char *path;
  void (*register_library)(Descriptor *);
  RunRegion *run;
  MoveData *enter, *exit;
  void *(*mapped)(const void *, int);
  void *(*allocate)(size_t, int);
  int (*associate)(const void *, const void *, size_t, size_t, int);
  int (*default_device)(void);
  int device_count, plugin_device;
  Device *devices;
  int (*set_context)(void *);
} runtime;

static Library *_Atomic libraries;
static Kind emulated_kind = NO_KIND;

EXPORT void llvmOffloadSetEmulated(bool is_amd) { emulated_kind = is_amd ? AMD : NVIDIA; }

static int find_runtime(struct dl_phdr_info *object, size_t size, void *unused) {
  const char *name = strrchr(object->dlpi_name, '/');
  return name && strstr(name, "/libomptarget.so") && (runtime.path = object->dlpi_name);
}

static void start_runtime(void) {
  dl_iterate_phdr(find_runtime, NULL);
  void *handle = dlopen(runtime.path, RTLD_LAZY | RTLD_NOLOAD);
  runtime.register_library = dlsym(handle, "__tgt_register_lib");
  runtime.run = dlsym(handle, "__tgt_target_kernel");
  runtime.enter = dlsym(handle, "__tgt_target_data_begin_mapper");
  runtime.exit = dlsym(handle, "__tgt_target_data_end_mapper");
  runtime.mapped = dlsym(handle, "omp_get_mapped_ptr");
  runtime.allocate = dlsym(handle, "omp_target_alloc");
  runtime.associate = dlsym(handle, "omp_target_associate_ptr");
  runtime.default_device = dlsym(handle, "omp_get_default_device");
  int (*count_devices)(void) = dlsym(handle, "omp_get_num_devices");
  const char *(*uid_of)(int) = dlsym(handle, "omp_get_uid_from_device");
  // A release before 22 has other entries, and sees no device of ours.
  if (!uid_of)
    return;
  // The same start as startDevices() in bindings/native-libraries.ts, for when a library gets here first.
  ((void (*)(void))dlsym(handle, "__tgt_rtl_init"))();
  if (count_devices() == 0)
    ((void (*)(void))dlsym(handle, "__tgt_init_all_rtls"))();
  runtime.device_count = count_devices();
  runtime.devices = calloc(runtime.device_count, sizeof(Device));
  for (int device = 0; device < runtime.device_count; device++) {
    // Asking also ends the new device's wait for images, while no library has been registered yet.
    describe_device(runtime.devices, device, uid_of(device));
    runtime.devices[device].is_emulated = runtime.devices[device].kind == emulated_kind;
    if (runtime.devices[device].kind == HOST_PLUGIN)
      runtime.plugin_device = device;
    if (runtime.devices[device].kind == NVIDIA)
      runtime.set_context = dlsym(loaded_driver(NVIDIA), "cuCtxSetCurrent");
  }
}

static void start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_runtime);
}

// Registers those of the library's images that some device can load. The emulator's plugin would take a real GPU's too.
static void register_images(Library *library, const Descriptor *given) {
  Descriptor *descriptor = malloc(sizeof *descriptor);
  *descriptor = (Descriptor){0, calloc(given->image_count, sizeof(Image)), given->entries, given->entries_end};
  for (const Image *image = given->images; image < given->images + given->image_count; image++) {
    bool is_used = false;
    for (int device = 0; device < runtime.device_count; device++) {
      if (!fits(image, &runtime.devices[device]))
        continue;
      is_used = true;
      library->images[device] = OWN_IMAGE;
      if (!runtime.devices[device].image)
        runtime.devices[device].image = image;
    }
    if (is_used)
      descriptor->images[descriptor->image_count++] = *image;
  }
  runtime.register_library(descriptor);
}

// Registers another library's image for this one, with no entries. It fills the gap in libomptarget's table.
static void lend_images(Library *library) {
  for (int device = 0; device < runtime.device_count; device++) {
    const Image *lent = runtime.devices[device].image;
    if (library->images[device] != NO_IMAGE || !lent)
      continue;
    Image *image = malloc(sizeof *image);
    Descriptor *descriptor = malloc(sizeof *descriptor);
    *image = (Image){lent->start, lent->end, library->entries, library->entries};
    *descriptor = (Descriptor){1, image, library->entries, library->entries_end};
    runtime.register_library(descriptor);
    // libomptarget gives it to every device that it fits.
    for (int each = 0; each < runtime.device_count; each++)
      if (fits(lent, &runtime.devices[each]))
        library->images[each] = LENT_IMAGE;
  }
}

// Whether its regions on this device must run, and can run, with the host plugin's code.
static bool needs_host_plugin(const Library *library, int device) {
  return library->images[device] != OWN_IMAGE && runtime.devices[runtime.plugin_device].kind == HOST_PLUGIN &&
         library->images[runtime.plugin_device] == OWN_IMAGE;
}

// Gives an emulated device its own copy of each `declare target` variable, as loading an image would have.
static void map_variables(Library *library, int device) {
  for (Entry *entry = library->entries; entry < library->entries_end; entry++) {
    if (entry->size == 0 || runtime.mapped(entry->address, device))
      continue;
    void *copy = runtime.allocate(entry->size, device);
    memcpy(copy, runtime.mapped(entry->address, runtime.plugin_device), entry->size);
    runtime.associate(entry->address, copy, entry->size, 0, device);
    library->has_variables = true;
  }
}

static Library *library_of(const void *address) {
  Library *library = libraries;
  while (library && (address < library->start || address > library->end))
    library = library->next;
  return library;
}

// The loader runs one constructor at a time, so only the list of libraries is shared with other threads.
EXPORT void __tgt_register_lib(Descriptor *descriptor) {
  start();
  Dl_info caller;
  dladdr(descriptor, &caller);
  // libomptarget keeps pointers into a library, and koffi would unload it once its handle is collected.
  void *handle = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  Library *library = library_of(caller.dli_fbase);
  if (!library) {
    library = calloc(1, sizeof *library + runtime.device_count);
    *library = (Library){libraries,  caller.dli_fname,    caller.dli_fbase,
                         descriptor, descriptor->entries, descriptor->entries_end};
    libraries = library;
  }
  void (*own_register)(Descriptor *) = dlsym(handle, "__tgt_register_lib");
  if (own_register && own_register != runtime.register_library) {
    Dl_info other;
    dladdr(own_register, &other);
    fprintf(stderr,
            "Warning: llvm-offload: %s has loaded a second libomptarget, %s, beside %s. The two share no devices or "
            "mappings. Build the library with the same LLVM, or set LLVM_OFFLOAD_PREFIX to the one that built it.\n",
            library->path, other.dli_fname, runtime.path);
    library->foreign_run = dlsym(handle, "__tgt_target_kernel");
    return own_register(descriptor);
  }
  if (runtime.device_count == 0)
    return runtime.register_library(descriptor);
  register_images(library, descriptor);
  for (Library *each = libraries; each; each = each->next)
    if (!each->foreign_run)
      lend_images(each);
  for (int device = 0; device < runtime.device_count; device++)
    if (runtime.devices[device].is_emulated && needs_host_plugin(library, device))
      map_variables(library, device);
}

static void swap_variables(const Library *library, int device) {
  for (Entry *entry = library->entries; entry < library->entries_end; entry++) {
    if (entry->size == 0)
      continue;
    char *restrict first = runtime.mapped(entry->address, device);
    char *restrict second = runtime.mapped(entry->address, runtime.plugin_device);
    for (size_t i = 0, size = entry->size; i < size; i++) {
      char byte = first[i];
      first[i] = second[i];
      second[i] = byte;
    }
  }
}

// What the region's code is given for a mapped item: where the item's object begins on the device.
static void *device_base(Items items, unsigned i, int device) {
  char *base = items.types[i] & MAP_POINTER_AND_OBJECT ? *(char **)items.bases[i] : items.bases[i];
  char *mapped = runtime.mapped(items.pointers[i], device);
  return mapped ? mapped - ((char *)items.pointers[i] - base) : base;
}

// A lambda on the device must refer to the device's copy of what it has captured by reference.
static void redirect_capture(Items items, unsigned i, int device) {
  void **field = runtime.mapped(items.bases[i], device), *captured = runtime.mapped(items.pointers[i], device);
  if (field && captured)
    *field = captured;
}

// The emulator's memory is in this process. So the data is mapped on the emulated device as usual, and the host
// plugin's code is given its addresses as plain values.
static int run_on_emulated(const Library *library, Location *location, int device, int32_t teams, int32_t threads,
                           void *region, const RegionArguments *arguments) {
  enum { LAMBDA_CAPTURE = MAP_POINTER_AND_OBJECT | MAP_LITERAL | MAP_IMPLICIT };
  static pthread_mutex_t variables_lock = PTHREAD_MUTEX_INITIALIZER;
  Items items = arguments->items;
  void *bases[arguments->count + 1], *pointers[arguments->count + 1];
  int64_t sizes[arguments->count + 1], types[arguments->count + 1];
  RegionArguments plain = *arguments;
  plain.items = (Items){bases, pointers, sizes, types};
  plain.flags &= ~REGION_NOWAIT;
  plain.count = 0;

  runtime.enter(location, device, arguments->count, SPREAD(items));
  for (unsigned i = 0; i < arguments->count; i++) {
    if ((items.types[i] & LAMBDA_CAPTURE) == LAMBDA_CAPTURE)
      redirect_capture(items, i, device);
    if (!(items.types[i] & MAP_PARAMETER))
      continue;
    bool is_mapped = !(items.types[i] & (MAP_LITERAL | MAP_PRIVATE));
    bases[plain.count] = is_mapped ? device_base(items, i, device) : items.bases[i];
    pointers[plain.count] = is_mapped ? bases[plain.count] : items.pointers[i];
    sizes[plain.count] = is_mapped ? sizeof(void *) : items.sizes[i];
    types[plain.count++] = is_mapped ? MAP_LITERAL | MAP_PARAMETER : items.types[i];
  }
  if (library->has_variables) {
    pthread_mutex_lock(&variables_lock);
    swap_variables(library, device);
  }
  int result = runtime.run(location, runtime.plugin_device, teams, threads, region, &plain);
  if (library->has_variables) {
    swap_variables(library, device);
    pthread_mutex_unlock(&variables_lock);
  }
  runtime.exit(location, device, arguments->count, SPREAD(items));
  return result;
}

static bool has_data_on(int device, const RegionArguments *arguments) {
  for (unsigned i = 0; i < arguments->count; i++)
    if (!(arguments->items.types[i] & MAP_LITERAL) && runtime.mapped(arguments->items.pointers[i], device))
      return true;
  return false;
}

EXPORT RunRegion __tgt_target_kernel;
int __tgt_target_kernel(Location *location, int64_t given, int32_t teams, int32_t threads, void *region,
                        RegionArguments *arguments) {
  start();
  const Library *library = library_of(region);
  if (library && library->foreign_run)
    return library->foreign_run(location, given, teams, threads, region, arguments);
  int64_t device = given == -1 ? runtime.default_device() : given;
  bool is_known = device >= 0 && device < runtime.device_count;
  // NVIDIA's driver needs the device's context to be current for a launch, and LLVM's plugin sets it only for copies.
  if (is_known && runtime.devices[device].context)
    runtime.set_context(runtime.devices[device].context);
  if (!library || !is_known || library->images[device] == OWN_IMAGE)
    return runtime.run(location, given, teams, threads, region, arguments);
  if (needs_host_plugin(library, device) && runtime.devices[device].is_emulated)
    return run_on_emulated(library, location, device, teams, threads, region, arguments);

  // The host plugin cannot reach a GPU's memory, and would compute on stale data. libomptarget aborts here too.
  bool can_move = needs_host_plugin(library, device) && !has_data_on(device, arguments);
  static _Atomic bool has_warned;
  if (!can_move || !has_warned)
    fprintf(stderr, "%s: llvm-offload: %s has no code for device %d%s. Build it with --offload-arch for that device.\n",
            can_move ? "Warning" : "Error", library->path, (int)device,
            can_move ? ", so its target regions run on the CPU" : "");
  has_warned = true;
  if (!can_move)
    abort();
  return runtime.run(location, runtime.plugin_device, teams, threads, region, arguments);
}
