"""What a file holds, whatever its format."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.findings import Problem
from kernelcheck.vocabulary.launches import Launch, Signature
from kernelcheck.vocabulary.usage import Usage


class Api(StrEnum):
    CUDA = "cuda"
    OPENCL = "opencl"
    HIP = "hip"
    VULKAN = "vulkan"
    METAL = "metal"
    WEBGPU = "webgpu"

    @property
    def label(self) -> str:
        mixed_case = {"opencl": "OpenCL", "vulkan": "Vulkan", "metal": "Metal", "webgpu": "WebGPU"}
        return mixed_case.get(self.value, self.value.upper())


class CodeKind(Enum):
    OPENCL_SOURCE = "OpenCL source"
    CUDA_SOURCE = "CUDA source"
    TVM_CUDA_SOURCE = "CUDA source that TVM compiles when the module loads"
    PTX = "PTX"
    CUBIN = "machine code"
    OPAQUE = "code that kernelcheck cannot measure"


@dataclass(frozen=True)
class Kernel:
    name: str
    launches: tuple[Launch, ...] = ()
    """Empty where the caller chooses the sizes."""
    signature: Signature | None = None
    """Present for a kernel that TVM's runtime launches."""


@dataclass(frozen=True)
class Image:
    """One form of a program's code."""

    kind: CodeKind
    text: str = field(default="", repr=False)
    architecture: Architecture | None = None
    usages: tuple[Usage, ...] = ()
    """The figures that machine code records about itself. Text has to be compiled for them."""


@dataclass(frozen=True)
class Program:
    """Kernels that a driver loads together, from whichever image suits the device."""

    api: Api
    images: tuple[Image, ...]
    kernels: tuple[Kernel, ...] = ()
    """As the container lists them. Empty for bare code, whose kernels are found by measuring."""


@dataclass(frozen=True)
class Module:
    programs: tuple[Program, ...] = ()
    gaps: tuple[Problem, ...] = ()
    """Parts of the file that may hold GPU work and were not read."""

    def __add__(self, other: "Module") -> "Module":
        return Module(self.programs + other.programs, self.gaps + other.gaps)
