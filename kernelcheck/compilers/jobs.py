"""One text to be compiled one way."""

from dataclasses import dataclass

from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.images import CodeKind
from kernelcheck.vocabulary.limits import Extensions
from kernelcheck.vocabulary.preprocessing import SEALED, Preprocessing


@dataclass(frozen=True)
class Job:
    api: Api
    kind: CodeKind
    text: str
    architecture: Architecture | None = None
    """For CUDA source and PTX."""
    extensions: Extensions | None = None
    """For OpenCL source. None where there is no device."""
    preprocessing: Preprocessing = SEALED
