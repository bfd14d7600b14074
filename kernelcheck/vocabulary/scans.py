"""The result of a scan."""

from dataclasses import dataclass
from enum import StrEnum

from kernelcheck.vocabulary.findings import Finding, Rule
from kernelcheck.vocabulary.modules import Api


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class DeviceVerdict:
    name: str
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class KernelReport:
    """One kernel, measured for one architecture. A figure of None is not known."""

    id: str
    name: str
    input: str
    api: Api
    architecture: str | None
    static_shared_bytes: int | None
    registers: int | None
    private_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class ScanReport:
    verdict: Verdict
    devices: tuple[DeviceVerdict, ...]
    kernels: tuple[KernelReport, ...]
    findings: tuple[Finding, ...]
    limits_checked: tuple[Rule, ...]
    """The device limits that `verdict` speaks for."""
