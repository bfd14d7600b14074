"""What drivers say, whether asked here or on another machine and saved in a dump."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.launches import Extent

CUT_SHORT = "cut short"
"""Added to a list of extensions that may have lost its end."""


@dataclass(frozen=True)
class Answers:
    """About one device, as text. The keys are the API's own names, without their prefix."""

    api: Api
    values: Mapping[str, str]


@dataclass(frozen=True)
class DriverStatus:
    api: Api
    message: str
    has_failed: bool = False
    """It is there, but crashed, hung or gave an error. So it may have devices that were missed."""
    has_bindings: bool = True


@dataclass(frozen=True)
class BuiltKernel:
    name: str
    static_shared_bytes: int
    max_threads: int
    private_bytes: int
    registers: int | None = None
    required_block: Extent | None = None


@dataclass(frozen=True)
class DriverBuild:
    kernels: tuple[BuiltKernel, ...] = ()
    refusal: str | None = None
    """Its log, if the driver found fault with the code."""


@dataclass(frozen=True)
class RunningDevice:
    """One of this machine's OpenCL devices, as far as a proof needs to know it."""

    number: int
    name: str
    has_float16: bool
