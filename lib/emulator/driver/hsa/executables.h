#pragma once
#include "../modules.h"

// Hands this thread's latest failure, a kernel's, to the package through the program's report block. Returns false for
// a failure that must end the process as it would on a GPU: a trap or a fault that the checker was not there to catch.
bool leave_report(const Module *module, Status status);
