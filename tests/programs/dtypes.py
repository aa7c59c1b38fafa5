"""What mpi4py accepts in silence: wrong dtypes, short views and mixed orders. Run on 2 ranks."""

import array
import ctypes
import mmap
import sys

import numpy as np
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

comm = MPI.COMM_WORLD
case = sys.argv[1]
particle = np.dtype([("id", "i4"), ("at", "f8", (3,)), ("tag", "S3")], align=True)
matrix = np.arange(12.0).reshape(4, 3)

if case == "ints":
    comm.Allreduce(MPI.IN_PLACE, [np.arange(4, dtype="i8"), MPI.INT])  # at: ints
if case == "floats":
    comm.Bcast([np.zeros(4, "f4"), MPI.DOUBLE])  # at: floats
if case == "same_width":
    comm.Gatherv(np.zeros(2), [np.zeros(4, "i8"), [2, 2], [0, 2], MPI.DOUBLE])  # at: same_width
if case == "module":
    comm.Bcast([array.array("f", [1, 2]), MPI.INT])  # at: module
if case == "record":
    packed = MPI.Datatype.Create_struct([1, 3], [0, 4], [MPI.INT, MPI.DOUBLE]).Commit()
    comm.Bcast([np.zeros(2, particle), 1, packed])  # at: record
if case == "image":
    comm.Allreduce(MPI.IN_PLACE, [np.zeros(8, "u1"), MPI.INT])  # at: image
if case == "bytewise":
    comm.Allreduce(MPI.IN_PLACE, [np.zeros(2, "i8"), MPI.UNSIGNED_CHAR])  # at: bytewise
if case == "product":
    comm.Allreduce(MPI.IN_PLACE, [np.zeros(2, "c16"), MPI.DOUBLE], MPI.PROD)  # at: product
if case == "complex":
    comm.Bcast([np.zeros(2, "c16"), MPI.COMPLEX])  # at: complex
if case == "dropped":
    comm.Iallreduce(MPI.IN_PLACE, np.zeros(100_000)).Wait()  # at: dropped
if case == "bytearray":
    comm.Bcast([bytearray(10), 11, MPI.BYTE])  # at: bytearray
if case == "last_view":
    comm.Bcast([np.zeros(100)[95:], 6, MPI.DOUBLE])  # at: last_view

if case == "view":
    comm.Gatherv(np.zeros(3), [np.zeros(100)[10:15], [3, 3], [0, 3], MPI.DOUBLE])  # at: view
if case == "rows":
    comm.Bcast([matrix[:3], 4, MPI.DOUBLE.Create_contiguous(3).Commit()])  # at: rows
if case == "mapped":
    comm.Bcast([np.frombuffer(mmap.mmap(-1, 4096))[:4], 5, MPI.DOUBLE])  # at: mapped
if case == "both_fortran":
    comm.Allgather(np.zeros((2, 3), order="F"), np.zeros((4, 3), order="F"))  # at: both_fortran
if case == "one_row":
    comm.Scatter(np.zeros((2, 3), order="F"), np.zeros(3))  # at: one_row
if case == "scattered":
    comm.Scatter(np.asfortranarray(matrix), np.zeros((2, 3)))  # at: scattered
if case == "reduced":
    comm.Allreduce(matrix.T, np.zeros((3, 4)))  # at: reduced

if case == "foreign":
    comm.Bcast([np.zeros(2, "datetime64[s]"), MPI.INT64_T])
    comm.Bcast([np.zeros(2, "f2"), MPI.SHORT])
    comm.Bcast([np.zeros(2, ">f8"), MPI.DOUBLE])

if case == "column":
    comm.Bcast([matrix[0, 1:], 1, MPI.DOUBLE.Create_vector(4, 1, 3).Commit()])
if case == "square":
    comm.Scatter(np.zeros((4, 4), order="F"), np.zeros((2, 4)))
if case == "small":
    comm.Iallreduce(MPI.IN_PLACE, matrix).Wait()

if case == "ctypes":

    class Pair(ctypes.Structure):
        _fields_ = [("id", ctypes.c_int), ("x", ctypes.c_double)]

    pair = MPI.Datatype.Create_struct([1, 1], [0, 8], [MPI.INT, MPI.DOUBLE]).Commit()
    comm.Bcast([(Pair * 2)(), 2, pair])

if case == "legal":
    for code in "?bBhHiIlLqQfdgFDG":
        comm.Allgather(np.zeros(2, code), np.zeros((2, 2), code))
    comm.Bcast([np.zeros(2, "c16"), MPI.DOUBLE])
    comm.Bcast([np.zeros(2, "i8"), MPI.LONG_LONG])
    comm.Bcast([np.zeros(2, "f8"), MPI.BYTE])
    comm.Bcast([np.zeros(16, "u1"), MPI.DOUBLE])
    comm.Bcast([np.zeros(2, "i8").view("f8"), MPI.DOUBLE])
    comm.Bcast([np.zeros(17, "u1")[1:].view("i8"), MPI.LONG])
    comm.Bcast([np.zeros(2, "U3"), MPI.UINT32_T])
    comm.Bcast([np.zeros(()), MPI.DOUBLE])
    comm.Bcast([np.zeros(6), (2, 3), MPI.DOUBLE])
    comm.Bcast([bytearray(8), MPI.DOUBLE])
    comm.Bcast([mmap.mmap(-1, 64), MPI.BYTE])
    comm.Bcast([(ctypes.c_long * 2)(), MPI.LONG])
    comm.Bcast(array.array("d", [1, 2]))
    for dtype in [particle, np.dtype([("id", "u1"), ("x", "f8"), ("n", "i8"), ("é", "c8")])]:
        comm.Bcast([np.zeros(3, dtype), from_numpy_dtype(dtype).Commit()])
    least = np.zeros(1, np.dtype([("x", "f8"), ("rank", "i4")], align=True))
    comm.Allreduce(MPI.IN_PLACE, [least, MPI.DOUBLE_INT], MPI.MINLOC)

    both = np.zeros(6)
    comm.Allgather(both[:2], both[2:])
    halves = np.zeros(600)
    comm.Iallgather(halves[400:], halves[:400]).Wait()
    comm.Allreduce(MPI.IN_PLACE, [np.zeros(2, "c16"), MPI.DOUBLE])
    comm.Allreduce(MPI.IN_PLACE, [np.zeros(2, "i8"), MPI.BYTE], MPI.BOR)
    comm.Allreduce(MPI.IN_PLACE, [bytearray(8), MPI.DOUBLE])
    comm.Allreduce(MPI.IN_PLACE, np.zeros(2, "u1"))
    comm.Scatter(matrix.T, np.zeros((3, 2), order="F"))
    comm.Scatter(np.zeros((3, 2), order="F"), np.zeros(3))
    comm.Bcast(matrix.T)
    comm.Scatter(matrix.T, np.zeros((2, 3)))
    comm.Scatter(matrix, np.zeros((2, 3)))

if case == "neighbour":
    # mpi4py gathers the counts into a small block of its own, which may start where an array ends.
    shares = [array.array("d", [0, 0]) for _ in range(200)]
    del shares[::2]
    for share in shares:
        comm.Reduce_scatter(np.zeros(4), share)
