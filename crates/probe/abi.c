/* Prints one MPI's row for the table of families in src/abi/mod.rs, as Rust.
 * In comments before that it names the MPI's library, and those of its arguments that the library defines. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* A handle is a number in some MPIs, and the address of a global in others. */
static void handle(const char *field, uintptr_t value, size_t bytes) {
    Dl_info info;
    if (bytes == sizeof(void *) && dladdr((void *)value, &info) && info.dli_sname)
        printf("%s: library::global(c\"%s\"),\n", field, info.dli_sname);
    else
        printf("%s: %ju,\n", field, (uintmax_t)(bytes == 4 ? (uint32_t)value : value));
}

#define HANDLE(name) handle(#name, (uintptr_t)name, sizeof(name))
#define NUMBER(name) printf("%s: %d,\n", #name, (int)name)

int main(int argc, char **argv) {
    Dl_info library;
    if (!dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &library)) {
        fputs("The probe needs an MPI that is a shared library.\n", stderr);
        return 1;
    }
    printf("// library %s\n", basename(library.dli_fname));
    for (int i = 1; i < argc; i++)
        if (dlsym(RTLD_DEFAULT, argv[i])) printf("// has %s\n", argv[i]);

    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = 0;
    printf("Family { version: r#\"%s\"#, abi: || Abi { handle_bytes: %zu,\n", version, sizeof(MPI_Comm));

    printf("status_bytes: %zu, source_offset: %zu, tag_offset: %zu,\n", sizeof(MPI_Status),
           offsetof(MPI_Status, MPI_SOURCE), offsetof(MPI_Status, MPI_TAG));

    HANDLE(MPI_COMM_WORLD); HANDLE(MPI_COMM_SELF); HANDLE(MPI_COMM_NULL); HANDLE(MPI_DATATYPE_NULL);
    HANDLE(MPI_REQUEST_NULL); HANDLE(MPI_INFO_NULL); HANDLE(MPI_OP_NULL); HANDLE(MPI_IN_PLACE); HANDLE(MPI_BYTE);
    HANDLE(MPI_MAX); HANDLE(MPI_MIN); HANDLE(MPI_SUM); HANDLE(MPI_PROD); HANDLE(MPI_LAND); HANDLE(MPI_BAND);
    HANDLE(MPI_LOR); HANDLE(MPI_BOR); HANDLE(MPI_LXOR); HANDLE(MPI_BXOR); HANDLE(MPI_MAXLOC); HANDLE(MPI_MINLOC);
    HANDLE(MPI_REPLACE); HANDLE(MPI_NO_OP); HANDLE(MPI_STATUS_IGNORE); HANDLE(MPI_STATUSES_IGNORE);

    NUMBER(MPI_ROOT); NUMBER(MPI_PROC_NULL); NUMBER(MPI_UNDEFINED); NUMBER(MPI_THREAD_MULTIPLE);
    NUMBER(MPI_ORDER_FORTRAN); NUMBER(MPI_ERR_TRUNCATE); NUMBER(MPI_ANY_SOURCE); NUMBER(MPI_ANY_TAG);
    NUMBER(MPI_COMBINER_NAMED); NUMBER(MPI_COMBINER_DUP); NUMBER(MPI_COMBINER_CONTIGUOUS);
    NUMBER(MPI_COMBINER_VECTOR); NUMBER(MPI_COMBINER_HVECTOR); NUMBER(MPI_COMBINER_INDEXED);
    NUMBER(MPI_COMBINER_HINDEXED); NUMBER(MPI_COMBINER_INDEXED_BLOCK); NUMBER(MPI_COMBINER_HINDEXED_BLOCK);
    NUMBER(MPI_COMBINER_STRUCT); NUMBER(MPI_COMBINER_SUBARRAY); NUMBER(MPI_COMBINER_RESIZED);
    NUMBER(MPI_COMBINER_F90_REAL); NUMBER(MPI_COMBINER_F90_COMPLEX); NUMBER(MPI_COMBINER_F90_INTEGER);
    puts("} }");
    return 0;
}
