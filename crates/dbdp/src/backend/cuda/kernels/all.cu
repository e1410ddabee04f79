// One module holds every kernel.

#include "normals.cuh"
#include "ridge.cuh"
#include "tape.cuh"
