// The calls that are running, and how one fails. A part of calls.c.
#pragma once
#include "libomptarget.h"
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *start;
  size_t size;
} Range;

// Memory of an argument. A MAPPED_PART is a part of one of the first two that JavaScript has mapped.
typedef struct {
  Range range;
  enum : int64_t { TYPED_ARRAY, PINNED_OR_MANAGED, DEVICE_ARRAY, MAPPED_PART, NO_ARRAY } kind;
} Array;

// The start of a section that a directive has mapped.
typedef struct {
  const void *address;
  int64_t device;
} Section;

// One call of a function of the library. `block` holds its arguments, and then its result.
typedef struct Call {
  void (*function)(void *block);
  void *block;
  int device;
  _Atomic bool is_over, has_failed;
  char failure[2048];
  // Null unless the call is on the timeline. It writes to `trace_text`.
  FILE *trace;
  char *trace_text;
  size_t trace_bytes;
  // What its directives have mapped, and may have left so.
  Section *sections;
  size_t section_count, section_room;
  struct Call *next_running, *next_waiting;
  size_t array_count;
  Array arrays[];
} Call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Call *_Atomic running;
static _Thread_local Call *own_call;

// With the lock held. A thread of a `parallel` on the host does not know its call, so it speaks for all that run.
#define FOR_EACH_CALL(call)                                                                                            \
  for (Call *call = own_call ? own_call : running; call; call = own_call ? NULL : call->next_running)

// Failures

typedef struct {
  const char *name;
  const Location *location;
  int64_t device;
} Directive;

typedef struct {
  char text[256];
} Place;

// "file:line". The file's name may hold semicolons itself, so the fields are counted from the end.
static Place place_of(const Location *location) {
  const char *text = location->text, *separators[5], *end = text + strlen(text);
  for (int i = 0; i < 5; i++)
    end = separators[i] = memrchr(text, ';', end - text);
  const char *slash = memrchr(text, '/', end - text), *file = (slash ? slash : text) + 1;
  Place place;
  snprintf(place.text, sizeof place.text, "%.*s:%d", (int)(end - file), file, atoi(separators[3] + 1));
  return place;
}

// Always returns false, for the checks to pass on.
static bool fail(const Directive *directive, const char *format, ...) {
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) {
    if (call->has_failed)
      continue;
    int length =
        directive ? sprintf(call->failure, "`%s` at %s: ", directive->name, place_of(directive->location).text) : 0;
    va_list values;
    va_start(values, format);
    vsnprintf(call->failure + length, sizeof call->failure - length, format, values);
    va_end(values);
    call->has_failed = true;
  }
  pthread_mutex_unlock(&lock);
  return false;
}

static bool has_failed(void) {
  bool found = false;
  pthread_mutex_lock(&lock);
  FOR_EACH_CALL(call) { found |= call->has_failed; }
  pthread_mutex_unlock(&lock);
  return found;
}
