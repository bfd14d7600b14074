"""Check generated GPU kernels against device limits, and retune those that overflow.

The names in `__all__` are the public API. Every submodule is private.
"""

from kernelcheck.retuning.api import retune
from kernelcheck.scanning.api import scan
from kernelcheck.vocabulary.errors import InputError, KernelcheckError, RepairError, UsageError
from kernelcheck.vocabulary.findings import Finding, Rule, Severity
from kernelcheck.vocabulary.repairs import Repair, RetuneReport
from kernelcheck.vocabulary.scans import KernelReport, ScanReport, Verdict

__all__ = [
    "Finding",
    "InputError",
    "KernelReport",
    "KernelcheckError",
    "Repair",
    "RepairError",
    "RetuneReport",
    "Rule",
    "ScanReport",
    "Severity",
    "UsageError",
    "Verdict",
    "retune",
    "scan",
]
