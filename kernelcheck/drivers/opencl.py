"""Run kernels on an OpenCL device of this machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernelcheck.drivers.access import AbsentError
from kernelcheck.drivers.opencl_devices import all_devices
from kernelcheck.drivers.pocl import is_pocl, name_the_processor
from kernelcheck.vocabulary.errors import UsageError, install_command
from kernelcheck.vocabulary.launches import KernelCall

_GUARD = np.full(4096, 0xA5, np.uint8)


def device_name() -> str:
    device = _device()
    return "PoCL" if is_pocl(device) else device.name.strip()


def run_kernels(calls: Sequence[KernelCall], arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """What `arrays` hold after the calls."""
    context = cl.Context([_device()])
    queue = cl.CommandQueue(context)
    guarded = [np.concatenate([array.ravel().view(np.uint8), _GUARD]) for array in arrays]
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=data) for data in guarded]
    for call in calls:
        work_items = tuple(map(int, np.multiply(call.grid, call.block)))
        _build(context, call)(queue, work_items, call.block, *(buffers[i] for i in call.buffers))

    results = []
    for array, data, buffer in zip(arrays, guarded, buffers, strict=True):
        cl.enqueue_copy(queue, data, buffer)
        if not np.array_equal(data[array.nbytes :], _GUARD):
            raise IndexError("the kernel wrote past the end of a buffer")
        results.append(data[: array.nbytes].view(array.dtype).reshape(array.shape))
    return results


def _build(context: cl.Context, call: KernelCall) -> cl.Kernel:
    device = context.devices[0]
    kernel = cl.Kernel(cl.Program(context, call.source).build(options=["-w"]), call.kernel)
    needed = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
    # PoCL does not check this, and overruns its own memory.
    if needed > device.local_mem_size:
        raise MemoryError(f"it needs {needed:,} B of local memory, of {device.local_mem_size:,} B")
    return kernel


def _device() -> cl.Device:
    """PoCL if there is one: its local memory is large enough for kernels that fit no GPU."""
    try:
        devices = all_devices()
    except (AbsentError, cl.Error) as error:
        raise UsageError(
            "a repair is proved by running it, and this machine has no OpenCL device; on x86-64 "
            f"Linux {install_command('opencl')} brings one, elsewhere install PoCL or a GPU driver"
        ) from error
    best = max(devices, key=lambda device: (is_pocl(device), device.local_mem_size))
    name_the_processor(best)
    return best
