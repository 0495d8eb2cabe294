#pragma once
#include "api.h"

// Notes a launch in the graph, instead of running it.
Status capture_launch(CUgraph graph, CUfunction function, LaunchSize size);
