/* Prints, as Rust, what the probe must know of one MPI's binary interface.
 * Its arguments are function names; it marks those that the library has. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* A handle is a number in some MPIs, and the address of a global in others. */
static void handle(const char *name, uintptr_t value, size_t bytes) {
    Dl_info info;
    printf("pub static %s: Constant = ", name);
    if (bytes == sizeof(void *) && dladdr((void *)value, &info) && info.dli_sname)
        printf("Constant::symbol(c\"%s\");\n", info.dli_sname);
    else
        printf("Constant::number(%ju);\n", (uintmax_t)(bytes == 4 ? (uint32_t)value : value));
}

#define HANDLE(name) handle(#name, (uintptr_t)MPI_##name, sizeof(MPI_##name))
#define NUMBER(name) printf("pub const %s: i32 = %d;\n", #name, (int)MPI_##name)

int main(int argc, char **argv) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = 0;
    printf("pub const LIBRARY: &str = r#\"%s\"#;\n", version);
    printf("pub const HANDLE_BYTES: usize = %zu;\n", sizeof(MPI_Comm));

    HANDLE(COMM_WORLD); HANDLE(COMM_SELF); HANDLE(COMM_NULL); HANDLE(DATATYPE_NULL);
    HANDLE(REQUEST_NULL); HANDLE(INFO_NULL); HANDLE(IN_PLACE); HANDLE(OP_NULL); HANDLE(BYTE);
    HANDLE(MAX); HANDLE(MIN); HANDLE(SUM); HANDLE(PROD); HANDLE(LAND); HANDLE(BAND); HANDLE(LOR); HANDLE(BOR);
    HANDLE(LXOR); HANDLE(BXOR); HANDLE(MAXLOC); HANDLE(MINLOC); HANDLE(REPLACE); HANDLE(NO_OP);

    NUMBER(ROOT); NUMBER(PROC_NULL); NUMBER(UNDEFINED); NUMBER(THREAD_MULTIPLE); NUMBER(ORDER_FORTRAN);
    NUMBER(COMBINER_NAMED); NUMBER(COMBINER_DUP); NUMBER(COMBINER_CONTIGUOUS); NUMBER(COMBINER_VECTOR);
    NUMBER(COMBINER_HVECTOR); NUMBER(COMBINER_INDEXED); NUMBER(COMBINER_HINDEXED); NUMBER(COMBINER_INDEXED_BLOCK);
    NUMBER(COMBINER_HINDEXED_BLOCK); NUMBER(COMBINER_STRUCT); NUMBER(COMBINER_SUBARRAY); NUMBER(COMBINER_RESIZED);
    NUMBER(COMBINER_F90_REAL); NUMBER(COMBINER_F90_COMPLEX); NUMBER(COMBINER_F90_INTEGER);

    for (int i = 1; i < argc; i++)
        if (dlsym(RTLD_DEFAULT, argv[i])) printf("// has %s\n", argv[i]);
    return 0;
}
