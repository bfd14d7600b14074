"""CUDA's driver behind one face, through PyCUDA or else through `cuda-bindings`."""

import ctypes
from functools import cache
from typing import Any, Protocol

from kernelcheck.drivers.access import AbsentError, NoBindingsError
from kernelcheck.vocabulary.errors import install_command

_LOG_BYTES = 1 << 14


class CudaError(Exception):
    """Its text is the driver's own description of the error, then any log."""


class Cuda(Protocol):
    """Attributes are named as in `cuda.h`, without their prefix."""

    def version(self) -> int: ...
    def device_count(self) -> int: ...
    def device_name(self, number: int) -> str: ...
    def device_attribute(self, number: int, name: str) -> int: ...
    def load(self, number: int, code: bytes) -> Any: ...
    def unload(self, module: Any) -> None: ...
    def function(self, module: Any, name: str) -> Any: ...
    def function_attribute(self, function: Any, name: str) -> int: ...


@cache
def open_driver() -> Cuda:
    try:
        try:
            return PyCuda()
        except ImportError:  # Also where it is installed, but the driver is not.
            return Bindings()
    except ImportError:
        remedy = install_command("cuda")
        raise NoBindingsError(
            f"neither PyCUDA nor cuda-bindings can be imported; {remedy}"
        ) from None
    except CudaError as error:
        if "no CUDA-capable device" in str(error):
            raise AbsentError("the driver finds no device") from None
        if "stub library" in str(error):
            raise AbsentError("no driver is installed, only the toolkit's stub") from None
        raise


class PyCuda:
    def __init__(self) -> None:
        from pycuda import driver

        self.driver = driver
        self._context: Any = None
        self._number: int | None = None
        self.call(driver.init)

    def call(self, function: Any, *arguments: object, **keywords: object) -> Any:
        try:
            return function(*arguments, **keywords)
        except self.driver.Error as error:
            raise CudaError(str(error)) from None

    def version(self) -> int:
        return int(self.call(self.driver.get_driver_version))

    def device_count(self) -> int:
        return int(self.call(self.driver.Device.count))

    def device_name(self, number: int) -> str:
        return str(self.call(self.driver.Device(number).name))

    def device_attribute(self, number: int, name: str) -> int:
        attribute = getattr(self.driver.device_attribute, name)
        return int(self.call(self.driver.Device(number).get_attribute, attribute))

    def load(self, number: int, code: bytes) -> Any:
        if number != self._number:
            if self._context:
                self._context.pop()
            self._context = self.call(self.driver.Device(number).retain_primary_context)
            self.call(self._context.push)
            self._number = number
        return self.call(self.driver.module_from_buffer, code + b"\0")

    def unload(self, module: Any) -> None:
        """PyCUDA does it when the last reference goes."""

    def function(self, module: Any, name: str) -> Any:
        return self.call(module.get_function, name)

    def function_attribute(self, function: Any, name: str) -> int:
        return int(self.call(function.get_attribute, getattr(self.driver.function_attribute, name)))


class Bindings:
    def __init__(self) -> None:
        from cuda.bindings import driver

        self.driver = driver
        try:
            self.call("cuInit", 0)
        except (RuntimeError, OSError):  # It found no library to load.
            raise AbsentError("no driver is installed") from None

    def call(self, name: str, *arguments: object) -> Any:
        status, *results = getattr(self.driver, name)(*arguments)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            description = self.driver.cuGetErrorString(status)[1] or status.name.encode()
            raise CudaError(f"{name} failed: {description.decode(errors='replace')}")
        return results[0] if results else None

    def version(self) -> int:
        return int(self.call("cuDriverGetVersion"))

    def device_count(self) -> int:
        return int(self.call("cuDeviceGetCount"))

    def device_name(self, number: int) -> str:
        name: bytes = self.call("cuDeviceGetName", 256, self.call("cuDeviceGet", number))
        return name.partition(b"\0")[0].decode(errors="replace")

    def device_attribute(self, number: int, name: str) -> int:
        attribute = getattr(self.driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", attribute, self.call("cuDeviceGet", number)))

    def load(self, number: int, code: bytes) -> Any:
        context = self.call("cuDevicePrimaryCtxRetain", self.call("cuDeviceGet", number))
        self.call("cuCtxSetCurrent", context)
        image, log = ctypes.create_string_buffer(code), bytearray(_LOG_BYTES)
        jit = self.driver.CUjit_option
        options = [jit.CU_JIT_ERROR_LOG_BUFFER, jit.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        try:
            return self.call(
                "cuModuleLoadDataEx", ctypes.addressof(image), 2, options, [log, len(log)]
            )
        except CudaError as error:
            text = log.partition(b"\0")[0].decode(errors="replace")
            raise CudaError(f"{error}\n{text}".strip()) from None

    def unload(self, module: Any) -> None:
        self.call("cuModuleUnload", module)

    def function(self, module: Any, name: str) -> Any:
        return self.call("cuModuleGetFunction", module, name.encode())

    def function_attribute(self, function: Any, name: str) -> int:
        attribute = getattr(self.driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self.call("cuFuncGetAttribute", attribute, function))
