"""Time kernels on a CUDA device of this machine, through `cuda-bindings`."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from numpy.typing import NDArray

from kernelcheck.drivers.cuda_bindings import Bindings
from kernelcheck.drivers.stopwatch import seconds_per_run
from kernelcheck.vocabulary.launches import KernelCall


def time_cubin(
    number: int, cubin: bytes, calls: Sequence[KernelCall], arrays: Sequence[NDArray[Any]]
) -> float:
    cuda = Bindings()
    with ExitStack() as stack:
        module = cuda.load(number, cubin)
        stack.callback(cuda.unload, module)
        addresses = []
        for array in arrays:
            memory = cuda.call("cuMemAlloc", max(array.nbytes, 1))
            stack.callback(cuda.call, "cuMemFree", memory)
            cuda.call("cuMemcpyHtoD", memory, array.ctypes.data, array.nbytes)
            addresses.append(ctypes.c_uint64(int(memory)))
        functions = [cuda.function(module, call.kernel) for call in calls]
        # The driver takes the address of a list of the addresses of the arguments.
        lists = [
            (ctypes.c_void_p * len(c.buffers))(*(ctypes.addressof(addresses[i]) for i in c.buffers))
            for c in calls
        ]

        def launch() -> None:
            for function, call, arguments in zip(functions, calls, lists, strict=True):
                sizes = (*call.grid, *call.block)
                cuda.call("cuLaunchKernel", function, *sizes, 0, 0, ctypes.addressof(arguments), 0)

        return seconds_per_run(launch, lambda: cuda.call("cuCtxSynchronize"))
