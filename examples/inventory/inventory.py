"""Writes one record for each device that this rank can use: CPUs, and OpenCL devices if any.

The records are C structs, described to Gatherboard by record.json.
"""

import ctypes
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

# host, host_memory, host_cores, kind, device, units, 4 bytes of padding, device_memory
RECORD = struct.Struct("<64sqi12s64si4xq")

CL_DEVICE_TYPE_ALL = 0xFFFFFFFF
CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002
CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F
CL_DEVICE_NAME = 0x102B

Device = tuple[bytes, bytes, int, int]


def cpus(memory: int) -> Iterator[Device]:
    """One device for each socket that holds a core of ours."""
    lines = Path("/proc/cpuinfo").read_bytes().splitlines()
    model = next((line.split(b":", 1)[1].strip() for line in lines if line.startswith(b"model name")), b"CPU")
    sockets: dict[str, int] = {}
    for core in os.sched_getaffinity(0):
        path = Path(f"/sys/devices/system/cpu/cpu{core}/topology/physical_package_id")
        package = path.read_text() if path.exists() else "0"
        sockets[package] = sockets.get(package, 0) + 1
    for cores in sockets.values():
        yield b"cpu", model, cores, memory


def opencl_devices() -> Iterator[Device]:
    try:
        loader = ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return

    def info(device: int | None, what: int) -> bytes:
        answer = ctypes.create_string_buffer(1024)
        loader.clGetDeviceInfo(ctypes.c_void_p(device), what, ctypes.c_size_t(1024), answer, None)
        return answer.raw

    platforms, count = (ctypes.c_void_p * 16)(), ctypes.c_uint(0)
    loader.clGetPlatformIDs(16, platforms, ctypes.byref(count))
    for platform in platforms[: count.value]:
        devices, found = (ctypes.c_void_p * 64)(), ctypes.c_uint(0)
        every = ctypes.c_uint64(CL_DEVICE_TYPE_ALL)
        loader.clGetDeviceIDs(ctypes.c_void_p(platform), every, 64, devices, ctypes.byref(found))
        for device in devices[: found.value]:
            (units,) = struct.unpack_from("I", info(device, CL_DEVICE_MAX_COMPUTE_UNITS))
            (memory,) = struct.unpack_from("Q", info(device, CL_DEVICE_GLOBAL_MEM_SIZE))
            yield b"opencl", info(device, CL_DEVICE_NAME).rstrip(b"\0"), units, memory


def main() -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    host = (socket.gethostname().encode(), memory, os.cpu_count())
    for device in [*cpus(memory), *opencl_devices()]:
        sys.stdout.buffer.write(RECORD.pack(*host, *device))


if __name__ == "__main__":
    main()
