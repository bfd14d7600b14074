"""A device and its limits. A limit of None is unknown, never unlimited."""

from dataclasses import dataclass

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import Api


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What every API limits, in CUDA's words: a block is a work-group, shared memory is local."""

    shared_bytes_per_block: int | None = None
    max_threads_per_block: int | None = None
    max_block: Extent | None = None
    max_grid: Extent | None = None
    private_bytes_per_thread: int | None = None
    constant_bytes: int | None = None
    parameter_bytes: int | None = None
    inferred: bool = False
    """True when the figures come from related devices and not from this one."""


@dataclass(frozen=True, kw_only=True)
class Multiprocessor:
    """What the blocks that run side by side must share. Only occupancy depends on it."""

    registers: int
    partitions: int
    shared_bytes: int
    shared_unit_bytes: int
    reserved_shared_bytes: int = 0
    """Taken by the driver for each block."""
    max_warps: int
    max_blocks: int
    barriers: int | None = None
    """Scarce only from compute capability 9.0."""


@dataclass(frozen=True, kw_only=True)
class CudaLimits(Limits):
    architecture: Architecture | None = None
    optin_shared_bytes_per_block: int | None = None
    registers_per_block: int | None = None
    registers_per_thread: int | None = None
    multiprocessor: Multiprocessor | None = None

    @property
    def most_shared_bytes(self) -> int | None:
        return self.optin_shared_bytes_per_block or self.shared_bytes_per_block


@dataclass(frozen=True, kw_only=True)
class HipLimits(Limits):
    architecture: str | None = None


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
    driver_lowers_thread_limit: bool = False
    """True for the mobile GPUs whose driver allows a kernel less than the device's maximum."""
    max_required_threads_per_block: int | None = None
    """A higher limit, for kernels that declare `reqd_work_group_size`."""
    older_driver_parameter_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    cuda: CudaLimits | None = None
    opencl: OpenclLimits | None = None
    hip: HipLimits | None = None
    absent_apis: frozenset[Api] = frozenset()
    """APIs that the device is known not to offer. Merely having no limits for one is unknown."""

    def limits(self, api: Api) -> Limits | None:
        return {Api.CUDA: self.cuda, Api.OPENCL: self.opencl, Api.HIP: self.hip}.get(api)
