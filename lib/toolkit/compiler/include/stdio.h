// What kernels have of <stdio.h>.
#pragma once

#include <llvm-offload/print.h>
#include <stddef.h>
