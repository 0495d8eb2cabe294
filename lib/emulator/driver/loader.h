#pragma once
#include "abi.h"
#include "arena.h"

// Maps an image into the arena and links it. Each call gives a copy with its own globals.
Status load_image(const void *image, int device, Allocation **memory, const Manifest **manifest);
