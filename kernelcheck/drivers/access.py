"""The drivers, from outside. Each is loaded only in a worker, where it can crash or be stopped."""

from collections.abc import Sequence

from kernelcheck.support.worker import Worker, WorkerError
from kernelcheck.vocabulary.driver_replies import Answers, DriverBuild, DriverStatus
from kernelcheck.vocabulary.errors import KernelcheckError
from kernelcheck.vocabulary.modules import Api

DEFAULT_QUERY_SECONDS = 60

_MODULES = {Api.CUDA: "kernelcheck.drivers.cuda", Api.OPENCL: "kernelcheck.drivers.opencl_devices"}


class AbsentError(KernelcheckError):
    """There is nothing to ask: no bindings, driver, platform or device. That is no failure."""


class UnfitError(KernelcheckError):
    """This device cannot run the kernel. Another may."""


def query(api: Api, time_limit_seconds: float) -> tuple[list[Answers], DriverStatus]:
    with Worker() as worker:
        try:
            found = worker.call(f"{_MODULES[api]}:describe", time_limit_seconds=time_limit_seconds)
        except AbsentError as error:
            return [], DriverStatus(api, str(error))
        except WorkerError as error:
            return [], DriverStatus(api, f"the driver failed: {error}", has_failed=True)
    return found, DriverStatus(api, f"{len(found)} device" + "s" * (len(found) != 1))


class DriverWorker(Worker):
    def build(
        self, api: Api, number: int, code: bytes, details: Sequence[str], time_limit_seconds: float
    ) -> DriverBuild:
        """Nothing is launched. `details` are CUDA's kernel names, or OpenCL's include folders."""
        function = f"{_MODULES[api]}:build"
        try:
            built: DriverBuild = self.call(
                function, number, code, details, time_limit_seconds=time_limit_seconds
            )
        except AbsentError as error:
            raise WorkerError(str(error)) from error
        return built
