"""Check generated GPU kernels against device limits, and retune those that overflow.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelcheck.assertions import assert_fits
    from kernelcheck.diagnosis.api import explain
    from kernelcheck.retuning.api import retune, tvm_pass
    from kernelcheck.scanning.api import scan
    from kernelcheck.vocabulary.convolutions import Convolution
    from kernelcheck.vocabulary.diagnoses import Diagnosis
    from kernelcheck.vocabulary.errors import (
        InputError,
        KernelcheckError,
        LimitError,
        RepairError,
        UsageError,
    )
    from kernelcheck.vocabulary.findings import Finding, Rule, Severity
    from kernelcheck.vocabulary.repairs import Repair, RetuneReport
    from kernelcheck.vocabulary.scans import KernelReport, ScanReport, Verdict

__all__ = [
    "Convolution",
    "Diagnosis",
    "Finding",
    "InputError",
    "KernelReport",
    "KernelcheckError",
    "LimitError",
    "Repair",
    "RepairError",
    "RetuneReport",
    "Rule",
    "ScanReport",
    "Severity",
    "UsageError",
    "Verdict",
    "assert_fits",
    "explain",
    "retune",
    "scan",
    "tvm_pass",
]

# Imported on first use, so that `--help` and the worker processes start quickly.
_HOMES = {
    "assertions": ("assert_fits",),
    "diagnosis.api": ("explain",),
    "vocabulary.convolutions": ("Convolution",),
    "vocabulary.diagnoses": ("Diagnosis",),
    "retuning.api": ("retune", "tvm_pass"),
    "scanning.api": ("scan",),
    "vocabulary.errors": (
        "InputError",
        "KernelcheckError",
        "LimitError",
        "RepairError",
        "UsageError",
    ),
    "vocabulary.findings": ("Finding", "Rule", "Severity"),
    "vocabulary.repairs": ("Repair", "RetuneReport"),
    "vocabulary.scans": ("KernelReport", "ScanReport", "Verdict"),
}

if not TYPE_CHECKING:  # Or a type checker would take any misspelt name for a good one.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
