// For ranks.py: logs the processor time that a rank uses between its calls to MPI.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static FILE *segments;
static clock_t began;

#define TIMED(CALL)                                                      \
    fprintf(segments, "%f\n", (double)(clock() - began) / CLOCKS_PER_SEC); \
    int status = CALL;                                                   \
    began = clock();                                                     \
    return status

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.segments", getenv("SEGMENTS"), getenv("OMPI_COMM_WORLD_RANK"));
    segments = fopen(path, "w");
    // The launcher may kill a rank before its buffers are flushed.
    setvbuf(segments, NULL, _IOLBF, 0);
    int status = PMPI_Init_thread(argc, argv, required, provided);
    began = clock();
    return status;
}

int MPI_Allgatherv(const void *from, int sent, MPI_Datatype from_type, void *to, const int received[],
                   const int to_offsets[], MPI_Datatype to_type, MPI_Comm ranks) {
    TIMED(PMPI_Allgatherv(from, sent, from_type, to, received, to_offsets, to_type, ranks));
}

int MPI_Alltoallv(const void *from, const int sent[], const int from_offsets[], MPI_Datatype from_type, void *to,
                  const int received[], const int to_offsets[], MPI_Datatype to_type, MPI_Comm ranks) {
    TIMED(PMPI_Alltoallv(from, sent, from_offsets, from_type, to, received, to_offsets, to_type, ranks));
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
    TIMED(PMPI_Bcast(buffer, count, type, root, ranks));
}

int MPI_Finalize(void) { TIMED(PMPI_Finalize()); }
