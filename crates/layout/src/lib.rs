//! MPI datatypes, buffer layouts and the rules that judge them.
