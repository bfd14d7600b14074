"""The drivers, from outside. Each is loaded only in a worker, where it can crash or be stopped."""

from collections.abc import Sequence

from kernelcheck.support.worker import Worker, WorkerError
from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.driver_replies import Answers, DriverBuild, DriverStatus
from kernelcheck.vocabulary.errors import KernelcheckError

DEFAULT_QUERY_SECONDS = 60


class AbsentError(KernelcheckError):
    """There is nothing to ask: no bindings, driver, platform or device. That is no failure."""


class NoBindingsError(AbsentError):
    """Its message says what to install."""


class UnfitError(KernelcheckError):
    """This device cannot run the kernel. Another may."""


def _function(api: Api, name: str) -> str:
    driver = traits_of(api).driver
    assert driver, "only an API with a driver has devices here"
    return f"{driver.module}:{name}"


def query(api: Api, time_limit_seconds: float) -> tuple[list[Answers], DriverStatus]:
    with Worker() as worker:
        try:
            found = worker.call(_function(api, "describe"), time_limit_seconds=time_limit_seconds)
        except AbsentError as error:
            return [], DriverStatus(
                api, str(error), has_bindings=not isinstance(error, NoBindingsError)
            )
        except WorkerError as error:
            return [], DriverStatus(api, f"the driver failed: {error}", has_failed=True)
    return found, DriverStatus(api, f"{len(found)} device" + "s" * (len(found) != 1))


class DriverWorker(Worker):
    def build(
        self, api: Api, number: int, code: bytes, details: Sequence[str], time_limit_seconds: float
    ) -> DriverBuild:
        """Nothing is launched. `details` are CUDA's kernel names, or OpenCL's include folders."""
        function = _function(api, "build")
        try:
            built: DriverBuild = self.call(
                function, number, code, details, time_limit_seconds=time_limit_seconds
            )
        except AbsentError as error:
            raise WorkerError(str(error)) from error
        return built
