"""One text to be compiled one way."""

from dataclasses import dataclass

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Extensions
from kernelcheck.vocabulary.modules import CodeKind
from kernelcheck.vocabulary.preprocessing import SEALED, Preprocessing


@dataclass(frozen=True)
class Job:
    kind: CodeKind
    text: str
    architecture: Architecture | None = None
    """For CUDA source and PTX."""
    extensions: Extensions | None = None
    """For OpenCL source. None where there is no device."""
    preprocessing: Preprocessing = SEALED
