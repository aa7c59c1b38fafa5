"""Three OpenCL kernels in a row over raw floats: calibrate, square, then take the logarithm.

The data goes to the device once, stays there between the kernels, and is read back once.
It needs NumPy, PyOpenCL and a device: on Debian, python3-pyopencl and pocl-opencl-icd.
"""

import os
import sys

import numpy as np
import pyopencl as cl

KERNELS = """
kernel void calibrate(global float *x) { size_t i = get_global_id(0); x[i] = 2.0f * x[i] - 1.0f; }
kernel void power(global float *x)     { size_t i = get_global_id(0); x[i] = x[i] * x[i]; }
kernel void compress(global float *x)  { size_t i = get_global_id(0); x[i] = log1p(x[i]); }
"""


def main() -> None:
    values = np.frombuffer(sys.stdin.buffer.read(), dtype=np.float32).copy()
    if not values.size:
        return
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([devices[int(os.environ.get("GATHERBOARD_RANK", "0")) % len(devices)]])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, KERNELS).build()
    on_device = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    for kernel in (program.calibrate, program.power, program.compress):
        kernel(queue, values.shape, None, on_device)
    cl.enqueue_copy(queue, values, on_device)
    sys.stdout.buffer.write(values.tobytes())


if __name__ == "__main__":
    main()
