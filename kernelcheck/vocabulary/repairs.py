"""The result of retuning."""

from dataclasses import dataclass

from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import Api


@dataclass(frozen=True)
class AxisSplit:
    """Outermost first: block, virtual thread, thread, inner. A reduction has outer and inner."""

    axis: str
    factors: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    tiling: tuple[AxisSplit, ...]
    static_shared_bytes: int
    """Measured in the generated code."""
    grid: Extent
    block: Extent


@dataclass(frozen=True, kw_only=True)
class Proof:
    method: str
    largest_error: float
    """Relative to the largest magnitude in the reference's output."""


@dataclass(frozen=True, kw_only=True)
class Repair:
    function: str
    findings: tuple[Finding, ...]
    """What was wrong."""
    before: Schedule
    after: Schedule
    proof: Proof


@dataclass(frozen=True, kw_only=True)
class RetuneReport:
    output: str
    api: Api
    devices: tuple[str, ...]
    repairs: tuple[Repair, ...]
    unchanged: tuple[str, ...]
    """The functions that fitted already."""
    warnings: tuple[Finding, ...]
    """Risks that remain in the output."""
