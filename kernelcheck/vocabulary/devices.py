"""A device and its limits. A limit of None is unknown, never unlimited."""

from dataclasses import dataclass

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import Api


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What both APIs limit, in CUDA's words: a block is a work-group, shared memory is local."""

    shared_bytes_per_block: int | None = None
    max_threads_per_block: int | None = None
    max_block: Extent | None = None
    max_grid: Extent | None = None
    inferred: bool = False
    """True when the figures come from related devices and not from this one."""


@dataclass(frozen=True, kw_only=True)
class CudaLimits(Limits):
    architecture: Architecture | None = None
    optin_shared_bytes_per_block: int | None = None


@dataclass(frozen=True)
class Extensions:
    """OpenCL extensions that a device is known to have or to lack. Any other is unknown."""

    present: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class OpenclLimits(Limits):
    extensions: Extensions = Extensions()
    driver_shared_bytes: int = 0
    """What the driver's compiler puts ahead of a kernel's own buffers, before alignment."""


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    cuda: CudaLimits | None = None
    opencl: OpenclLimits | None = None
    absent_apis: frozenset[Api] = frozenset()
    """APIs that the device is known not to offer. Merely having no limits for one is unknown."""

    def limits(self, api: Api) -> Limits | None:
        return {Api.CUDA: self.cuda, Api.OPENCL: self.opencl}.get(api)
