"""Gathers an array, and then an object."""

import numpy
from mpi4py import MPI

comm = MPI.COMM_WORLD
mine, everyones = numpy.full(2, comm.rank + 0.5), numpy.empty(2 * comm.size)
comm.Gather(mine, everyones)  # at: array
comm.gather({"rank": comm.rank})  # at: object
