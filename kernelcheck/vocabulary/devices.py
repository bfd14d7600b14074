"""A device and its limits. A limit of None is unknown, never unlimited."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.hosts import Host
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.releases import JetpackRelease

# No vendor publishes how far its driver lowers a kernel's limit. This is TVM's default for OpenCL,
# and all that a Midgard core holds. It only decides what is called large.
LARGE_WORK_GROUP = 256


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

    @property
    def usable_shared_bytes(self) -> int | None:
        """What a kernel's own static buffers may take."""
        return self.shared_bytes_per_block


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
    first_toolkit: str | None = None
    last_toolkit: str | None = None
    """None while the newest still builds for it."""

    @property
    def most_shared_bytes(self) -> int | None:
        return self.optin_shared_bytes_per_block or self.shared_bytes_per_block


@dataclass(frozen=True, kw_only=True)
class HipLimits(Limits):
    architecture: str | None = None


class Extensions(NamedTuple):
    """OpenCL extensions that a device is known to have or to lack. Any other is unknown."""

    present: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()

    @property
    def flags(self) -> dict[str, bool]:
        return {name: name in self.present for name in sorted(self.present | self.absent)}


@dataclass(frozen=True, kw_only=True)
class OpenclLimits(Limits):
    extensions: Extensions = field(default_factory=Extensions)
    driver_shared_bytes: int = 0
    """What the driver's compiler puts ahead of a kernel's own buffers, before alignment."""
    driver_lowers_thread_limit: bool = False
    """True for the mobile GPUs whose driver allows a kernel less than the device's maximum."""
    driver_understates_thread_limit: bool = False
    """True where kernels run with more than the driver says that it allows them."""
    max_required_threads_per_block: int | None = None
    """A higher limit, for kernels that declare `reqd_work_group_size`."""
    older_driver_parameter_bytes: int | None = None

    @property
    def usable_shared_bytes(self) -> int | None:
        """Less what the driver adds, padded for the widest vector that TVM uses."""
        padded = self.driver_shared_bytes + -self.driver_shared_bytes % 16
        return self.shared_bytes_per_block and max(self.shared_bytes_per_block - padded, 0)


@dataclass(frozen=True, kw_only=True)
class Device:
    name: str
    cuda: CudaLimits | None = None
    opencl: OpenclLimits | None = None
    hip: HipLimits | None = None
    absent_apis: frozenset[Api] = frozenset()
    """APIs that the device is known not to offer. Merely having no limits for one is unknown."""
    host: Host | None = None
    usual_hosts: tuple[Host, ...] = ()
    """Those that its GPU comes with, the commonest first. A `host` overrules them."""
    cuda_version: str | None = None
    """The newest that its driver supports."""
    driver_version: str | None = None
    jetpack: JetpackRelease | None = None
    sysroot: str | None = None
    title: str = ""
    sources: tuple[str, ...] = ()
    facts: Mapping[str, str | int] = field(default_factory=dict, compare=False)
    """What else its source says. No rule depends on these."""
    local_numbers: Mapping[Api, int] = field(default_factory=dict, compare=False)
    """For one of this machine's, its place among each driver's devices."""

    @property
    def apis(self) -> list[Api]:
        return [api for api in Api if self.limits(api)]

    @property
    def has_surroundings(self) -> bool:
        """Whether there is anything to judge host code by."""
        return bool(self.host or self.sysroot)

    def lacks(self, api: Api) -> bool:
        # Only NVIDIA's devices have CUDA, and they run no AMD machine code.
        return api in self.absent_apis or (api is Api.HIP and bool(self.cuda) and not self.hip)

    def limits(self, api: Api) -> Limits | None:
        return {Api.CUDA: self.cuda, Api.OPENCL: self.opencl, Api.HIP: self.hip}.get(api)
