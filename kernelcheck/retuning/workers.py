"""The other processes of a retuning. TVM and PoCL each bring an LLVM, so they never share one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from kernelcheck.compilers.session import Session
from kernelcheck.support.processes import PROCESSES, Processes
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.driver_replies import RunningDevice

if TYPE_CHECKING:
    from kernelcheck.drivers.opencl import Runs
    from kernelcheck.retuning.ir.jobs import Jobs

_Function = TypeVar("_Function", bound=Callable[..., Any])

_TVM_PROCESSES, _DRIVER_PROCESSES = Processes(), Processes()


@contextmanager
def kept_running() -> Iterator[None]:
    """Workers are reused inside it, and stopped at its end, however that comes."""
    with PROCESSES, _TVM_PROCESSES, _DRIVER_PROCESSES:
        yield


@dataclass(frozen=True)
class _Remote:
    """Stands for a class or a module that only a worker imports."""

    processes: Processes
    prefix: str
    time_limit_seconds: float

    def __getattr__(self, name: str) -> Any:
        limit = self.time_limit_seconds
        return partial(self.processes.call, self.prefix + name, time_limit_seconds=limit)


@dataclass(frozen=True)
class Workers:
    """A call raises `WorkerError` if its worker crashes or runs out of time."""

    session: Session

    @property
    def tvm(self) -> "Jobs":
        return cast("Jobs", self._remote(_TVM_PROCESSES, "kernelcheck.retuning.ir.jobs:Jobs."))

    @property
    def opencl(self) -> "Runs":
        return cast("Runs", self._remote(_DRIVER_PROCESSES, "kernelcheck.drivers.opencl:Runs."))

    def opencl_devices(self) -> list[RunningDevice]:
        try:
            return self.opencl.devices()
        except WorkerError:  # PyOpenCL is not installed, or a driver is broken.
            return []

    def with_a_driver(self, function: _Function) -> _Function:
        return self._function(_DRIVER_PROCESSES, function)

    def beside_tvm(self, function: _Function) -> _Function:
        """For long work in plain Python, which threads here could only do in turn."""
        return self._function(_TVM_PROCESSES, function)

    def _function(self, processes: Processes, function: _Function) -> _Function:
        remote = getattr(self._remote(processes, f"{function.__module__}:"), function.__name__)
        return cast("_Function", remote)

    def _remote(self, processes: Processes, prefix: str) -> _Remote:
        return _Remote(processes, prefix, self.session.time_limit_seconds)
