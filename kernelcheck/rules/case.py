"""What every rule is given."""

from dataclasses import dataclass

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Limits
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Kernel
from kernelcheck.vocabulary.usage import Usage


@dataclass(frozen=True, kw_only=True)
class Case:
    """One kernel, as one device would load it."""

    kernel: Kernel
    usage: Usage
    api: Api
    code_kind: CodeKind
    architecture: Architecture | None
    device_name: str
    limits: Limits

    @property
    def retune_command(self) -> str:
        device = f'"{self.device_name}"' if " " in self.device_name else self.device_name
        return f"kernelcheck retune IR.json --device {device} --api {self.api} --output fixed.so"


def unknown_limit(case: Case, rule: Rule, key: str, used: int) -> Problem:
    return Problem(
        rule,
        Severity.UNCHECKED,
        f"the device's profile has no {case.api}.{key}",
        f"add {key} under [{case.api}] in a profile that extends this one",
        used=used,
    )
