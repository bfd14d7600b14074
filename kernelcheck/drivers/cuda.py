"""This machine's CUDA devices: what they say of themselves, and of the code that they load."""

import re
from collections.abc import Sequence
from contextlib import suppress

from kernelcheck.drivers.access import AbsentError
from kernelcheck.drivers.cuda_bindings import Cuda, CudaError, open_driver
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.driver_replies import Answers, BuiltKernel, DriverBuild

_ASKED = (
    *("MAX_THREADS_PER_BLOCK", "MAX_SHARED_MEMORY_PER_BLOCK", "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
    *("MAX_REGISTERS_PER_BLOCK", "TOTAL_CONSTANT_MEMORY", "MULTIPROCESSOR_COUNT"),
    *("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR", "MAX_THREADS_PER_MULTIPROCESSOR"),
)
_ASKED_OF_A_KERNEL = ("SHARED_SIZE_BYTES", "MAX_THREADS_PER_BLOCK", "LOCAL_SIZE_BYTES", "NUM_REGS")
# The errors that are the code's fault. PyCUDA gives only their descriptions, and no numbers.
_REFUSAL = re.compile(
    r"PTX JIT compilation failed|no kernel image is available|kernel image is invalid"
    r"|unsupported toolchain"
)


def describe() -> list[Answers]:
    cuda = open_driver()
    if not (count := cuda.device_count()):
        raise AbsentError("the driver finds no device")
    return [Answers(Api.CUDA, _ask(cuda, number)) for number in range(count)]


def _ask(cuda: Cuda, number: int) -> dict[str, str]:
    def joined(separator: str, *names: str) -> str:
        return separator.join(str(cuda.device_attribute(number, name)) for name in names)

    version = cuda.version()
    values = {
        "NAME": cuda.device_name(number),
        "DRIVER_VERSION": f"{version // 1000}.{version % 1000 // 10}",
        "COMPUTE_CAPABILITY": joined(".", "COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR"),
    }
    for key in ("MAX_BLOCK_DIM", "MAX_GRID_DIM"):
        values[key] = joined(" ", *(f"{key}_{axis}" for axis in "XYZ"))
    for key in _ASKED:
        # Older drivers, and a PyCUDA built for one, do not know every question.
        with suppress(CudaError, AttributeError):
            values[key] = joined("", key)
    return values


def build(number: int, code: bytes, names: Sequence[str]) -> DriverBuild:
    cuda = open_driver()
    try:
        module = cuda.load(number, code)
        try:
            return DriverBuild(tuple(_figures(cuda, module, name) for name in names))
        finally:
            cuda.unload(module)
    except CudaError as error:
        if not _REFUSAL.search(str(error)):
            raise
        return DriverBuild(refusal=str(error))


def _figures(cuda: Cuda, module: object, name: str) -> BuiltKernel:
    function = cuda.function(module, name)
    shared, threads, private, registers = (
        cuda.function_attribute(function, q) for q in _ASKED_OF_A_KERNEL
    )
    return BuiltKernel(name, shared, threads, private, registers)
