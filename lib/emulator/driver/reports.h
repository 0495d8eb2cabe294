#pragma once
#include "runner.h"

// Returned by value, so that several can go into one message.
typedef struct {
  char text[768];
} Phrase;

// Whether Threads.current is the thread that faulted. A suspect faulted elsewhere when its group was run again.
typedef enum { THREAD_KNOWN, THREAD_SUSPECTED, THREAD_UNKNOWN } Certainty;

__attribute__((format(printf, 1, 2))) Phrase phrase(const char *format, ...);
// "thread (1, 0, 0)"
Phrase name_thread(const Runner *runner, unsigned thread);
// " at kernel.c:3", or nothing
Phrase name_place(const Site *site);
// "kernel saxpy, thread (1, 0, 0) of group (2, 0, 0) at kernel.c:3", for the thread that is running
Phrase name_current_thread(const Runner *runner, const Site *site);
// Where an address lies in or beside something: "0 bytes past the end of ..."
Phrase name_position(uintptr_t address, const void *start, size_t size, const char *thing);
// "a freed device allocation of 12 bytes at 0x7e0e1a000100"
Phrase name_allocation(const Allocation *allocation);
// Where any address lies: beside an allocation, "through a null pointer" or "in no allocation"
Phrase name_address(uintptr_t address);

// Fails the launch, unless it has failed already.
__attribute__((format(printf, 3, 4))) void report(Grid *grid, Status code, const char *format, ...);
// Fails the launch in the name of the current thread, and leaves the kernel.
__attribute__((format(printf, 4, 5))) _Noreturn void fail_thread(Runner *runner, Status code, const Site *site,
                                                                 const char *format, ...);
// Fails the launch for a fault that the CPU raised.
void report_signal(Runner *runner, Ending ending, Certainty certainty);
