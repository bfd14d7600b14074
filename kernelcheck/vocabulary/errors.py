"""The errors that reach users. Each message names the cause."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelcheck.vocabulary.findings import Finding

DISTRIBUTION = "gpu-kernelcheck"
"""On PyPI, the name without its prefix belongs to an unrelated package."""


class KernelcheckError(Exception):
    """The base of every error that kernelcheck raises on purpose."""


class UsageError(KernelcheckError):
    """The request cannot be carried out as given: an unknown device, a missing extra."""


class InputError(KernelcheckError):
    """A named file is missing, damaged or of no known kind."""


class RepairError(KernelcheckError):
    """No repair was found and proved. Nothing was written."""


class LimitError(KernelcheckError):
    """A kernel does not fit. `findings` has every cause."""

    def __init__(self, message: str, findings: Sequence["Finding"] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


def install_command(extra: str) -> str:
    # Double quotes are the only kind that cmd.exe, PowerShell and POSIX shells all accept.
    return f'pip install "{DISTRIBUTION}[{extra}]"'


def check_time_limit(seconds: float) -> float:
    if not 0 < seconds <= 1_000_000:
        raise UsageError(f"a time limit is above 0 and at most 1,000,000 seconds, not {seconds:g}")
    return seconds
