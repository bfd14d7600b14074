"""NVIDIA's releases. A version is text, and a figure of None has no source."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CudaRelease:
    version: str
    ptx: str
    """The newest that it reads."""
    driver_branch: str
    linux_driver: str | None = None
    windows_driver: str | None = None
    compatible_linux_driver: str | None = None
    """The oldest that runs its machine code, though not its PTX."""
    compatible_windows_driver: str | None = None
    sources: list[str]


@dataclass(frozen=True, kw_only=True)
class JetpackRelease:
    version: str
    l4t: str
    cuda: str
    cudnn: str
    tensorrt: str
    ubuntu: str
    glibc: str
    boards: list[str]
    sources: list[str]


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
