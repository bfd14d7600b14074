"""What a file holds, whatever its format."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.findings import Problem
from kernelcheck.vocabulary.hosts import HostObject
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
    AMD_CODE_OBJECT = "AMD machine code"
    TILING = "a record of a tuning log, which TVM builds for any API"
    OPAQUE = "code that kernelcheck cannot measure"

    @property
    def is_source(self) -> bool:
        return self in (CodeKind.OPENCL_SOURCE, CodeKind.CUDA_SOURCE, CodeKind.TVM_CUDA_SOURCE)


class Provenance(Enum):
    """Where text came from, which decides what it may include and what a failure means."""

    MODULE = auto()
    """Exactly what a driver will be given. It may include only the compiler's own headers."""
    PACKAGE = auto()
    """Found inside an archive or a binary, whose program may add to it before compiling it."""
    USER = auto()
    """A file on disk, or the caller's own text. It is compiled as a compiler would."""
    INCLUDED = auto()
    """A file in a folder that another there includes, and so may not compile alone."""


class Kernel(NamedTuple):
    name: str
    launches: tuple[Launch, ...] = ()
    """Empty where the caller chooses the sizes."""
    signature: Signature | None = None
    """Present for a kernel that TVM's runtime launches."""


class Packed(NamedTuple):
    """The way to an image's contents, good only while its file is open."""

    unpack: Callable[[bool], "Image"]
    """Its argument says whether the kernels are to be judged, or only listed."""
    unpacked_bytes: int


class Image(NamedTuple):
    """One form of a program's code."""

    kind: CodeKind
    text: str = ""
    architecture: Architecture | None = None
    usages: tuple[Usage, ...] = ()
    """The figures that machine code records about itself. Text has to be compiled for them."""
    amd_target: str | None = None
    version: str | None = None
    """PTX's own, or that of the toolkit that wrote a cubin."""
    caveat: Problem | None = None
    """Why `usages` are missing, or are not final."""
    provenance: Provenance = Provenance.MODULE
    folder: str | None = None
    """Only if `text` is a whole file on disk. Source includes the headers beside it."""
    code: bytes = b""
    """A cubin itself, kept only to be given to a driver."""
    packed: Packed | None = None
    line: int | None = None
    """Of a record in its log."""


@dataclass(frozen=True)
class Program:
    """Kernels that a driver loads together, from whichever image suits the device."""

    api: Api
    images: tuple[Image, ...]
    kernels: tuple[Kernel, ...] = ()
    """As the container lists them. Empty for bare code, whose kernels are found by measuring."""
    is_optional: bool = False
    """One of the programs in a binary whose host code may choose among them."""

    @property
    def is_a_tiling(self) -> bool:
        return any(image.kind is CodeKind.TILING for image in self.images[:1])


@dataclass(frozen=True)
class Module:
    programs: tuple[Program, ...] = ()
    gaps: tuple[Problem, ...] = ()
    """Parts of the file that may hold GPU work and were not read."""
    hosts: tuple[HostObject, ...] = ()
    """Read only if there is a host to judge them for. A universal binary has several."""
    is_host_half: bool = False
    """Its kernels were read from another file, and it gave their launches."""
    awaits_its_kernels: bool = False
    """It launches kernels that it does not hold."""
    links: tuple[tuple[str, str], ...] = ()
    """An archive's, each with its target, for the loader to follow."""

    def __add__(self, other: "Module") -> "Module":
        return joined((self, other))


def joined(modules: Iterable[Module]) -> Module:
    parts = list(modules)
    return Module(
        tuple(program for part in parts for program in part.programs),
        tuple(gap for part in parts for gap in part.gaps),
        tuple(host for part in parts for host in part.hosts),
        any(part.is_host_half for part in parts),
    )
