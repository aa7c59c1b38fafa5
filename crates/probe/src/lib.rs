//! The library preloaded into a traced MPI program.
