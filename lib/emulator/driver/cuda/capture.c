// As much of stream capture as it takes to learn which function a launch would have run. A graph holds one launch, is
// its own node, and cannot be run.
#include "capture.h"
#include "streams.h"
#include <stdlib.h>

// The first version of CUDA_KERNEL_NODE_PARAMS.
typedef struct Graph {
  CUfunction function;
  LaunchSize size;
  void **pointers, **extra;
} Graph;

EXPORT Status cuStreamBeginCapture_v2(CUstream stream, unsigned mode) {
  REQUIRE(stream && mode <= 2);
  TRY(resolve_stream(&stream));
  *capture_of_stream(stream) = calloc(1, sizeof(Graph));
  return *capture_of_stream(stream) ? STATUS_OK : failure(ERROR_OUT_OF_MEMORY, "the host has no memory for a graph");
}

Status capture_launch(CUgraph graph, CUfunction function, LaunchSize size) {
  if (graph->function)
    return failure(ERROR_NOT_SUPPORTED, "the emulator captures only one launch");
  *graph = (Graph){.function = function, .size = size};
  return STATUS_OK;
}

EXPORT Status cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  TRY(resolve_capturing_stream(&stream));
  REQUIRE(graph && *capture_of_stream(stream));
  *graph = *capture_of_stream(stream);
  *capture_of_stream(stream) = NULL;
  return STATUS_OK;
}

EXPORT Status cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *node_count) {
  REQUIRE(graph && node_count);
  if (nodes && *node_count > 0)
    nodes[0] = graph->function ? graph : NULL;
  *node_count = graph->function != NULL;
  return STATUS_OK;
}

EXPORT Status cuGraphKernelNodeGetParams(CUgraphNode node, Graph *parameters) {
  REQUIRE(node && parameters);
  *parameters = *node;
  return STATUS_OK;
}

EXPORT Status cuGraphDestroy(CUgraph graph) {
  REQUIRE(graph);
  free(graph);
  return STATUS_OK;
}
