"""PoCL as an oracle."""

import pyopencl as cl

from kernelcheck.drivers.pocl import name_the_processor


def device():
    found = next(p for p in cl.get_platforms() if "PoCL" in p.version).get_devices()[0]
    name_the_processor(found)
    return found


def local_bytes(source):
    program = cl.Program(cl.Context([device()]), source).build(options=["-w"])
    return {
        kernel.function_name: kernel.get_work_group_info(
            cl.kernel_work_group_info.LOCAL_MEM_SIZE, device()
        )
        for kernel in program.all_kernels()
    }
