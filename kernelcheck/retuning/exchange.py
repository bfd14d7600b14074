"""What passes to and from the TVM worker. IR travels as the text of `tvm.ir.save_json`."""

from dataclasses import dataclass

from kernelcheck.retuning.tiling import Tiling, Workload
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.launches import Extent, Launch, Signature, as_extent
from kernelcheck.vocabulary.modules import Api


@dataclass(frozen=True)
class BuildTarget:
    api: Api
    architecture: Architecture | None = None
    host_triple: str | None = None
    """None keeps the IR's own host, or else takes this machine."""


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str
    is_written: bool


@dataclass(frozen=True)
class HostCall:
    """One launch in a host function."""

    function: str
    kernel: str
    signature: Signature
    launch: Launch
    buffers: tuple[int, ...] | None
    """Positions among the function's parameters and intermediates. None if it has others."""

    @property
    def grid(self) -> Extent | None:
        return as_extent(self.launch.grid)

    @property
    def block(self) -> Extent | None:
        return as_extent(self.launch.block)


@dataclass(frozen=True)
class GeneratedCode:
    source: str
    calls: tuple[HostCall, ...]
    intermediates: tuple[Tensor, ...]


@dataclass(frozen=True)
class Recovered:
    """A scheduled function, taken apart into what it computes and how it was tiled."""

    scheduled_ir: str
    plain_ir: str
    parameters: tuple[Tensor, ...]
    workload: Workload
    tiling: Tiling
    dropped_guards: bool
    """Whether `plain_ir` leaves out conditions that could change the result."""
