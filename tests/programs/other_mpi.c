/* Stands in for an MPI of no family that the probe knows. With -DPROGRAM, a program linked to it. */
#include <string.h>

#ifdef PROGRAM
int MPI_Init(int *, char ***);
int main(void) { return MPI_Init(0, 0); }
#else
int PMPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Init(int *argc, char ***argv) { return 0; }
int PMPI_Get_library_version(char *version, int *length) {
    *length = strlen(strcpy(version, "Elsewhere MPI 9.1"));
    return 0;
}
#endif
