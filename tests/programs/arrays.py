"""mpi4py with NumPy arrays and with Python objects. The argument chooses the mistake."""

import sys
import threading

import numpy as np
from mpi4py import MPI

comm = MPI.COMM_WORLD
mistake = sys.argv[1]

mine = np.zeros(3)
everyone = np.zeros(5 if mistake == "short" else 6)
comm.Gatherv(mine, [everyone, [3, 3], [0, 3], MPI.DOUBLE])  # at: short

narrow = mistake == "dtype" and comm.rank == 1
values = np.zeros(4, dtype=np.int64 if narrow else np.float64)
comm.Allreduce(MPI.IN_PLACE, values)  # at: dtype

assert comm.bcast({"steps": 3}) == {"steps": 3}
assert comm.allgather("x" * 1000 * comm.rank) == ["", "x" * 1000]
assert comm.allreduce(comm.rank) == 1

if mistake == "hang":
    comm.recv(source=1 - comm.rank)  # at: hang

if mistake == "abort" and comm.rank == 1:
    comm.Abort(0)  # at: abort

if mistake == "raises":
    if comm.rank == 1:
        # It stands for a numerical library's idle workers.
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        raise ValueError
    comm.Barrier()
