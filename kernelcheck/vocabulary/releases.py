"""NVIDIA's releases. A version is text, and a figure of None has no source."""

from typing import NamedTuple

# From CUDA 11, machine code runs on any driver of its major release. PTX does not.
FIRST_WITH_MINOR_COMPATIBILITY = 11


class CudaRelease(NamedTuple):
    version: str
    ptx: str
    """The newest that it reads."""
    driver_branch: str
    linux_driver: str | None = None
    windows_driver: str | None = None
    compatible_linux_driver: str | None = None
    """The oldest that runs its machine code, though not its PTX."""
    compatible_windows_driver: str | None = None


class JetpackRelease(NamedTuple):
    version: str
    l4t: str
    cuda: str
    cudnn: str
    tensorrt: str
    ubuntu: str
    glibc: str
    boards: list[str]


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
