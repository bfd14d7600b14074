"""What a failure log means, and what this machine can check."""

from dataclasses import dataclass

from kernelcheck.vocabulary.findings import Rule


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    possible_rules: tuple[Rule, ...]
    """More than one where the log does not tell."""
    kernel: str | None = None
    used: int | None = None
    limit: int | None = None
    message: str
    remedy: str

    @property
    def rule(self) -> Rule | None:
        return self.possible_rules[0] if len(self.possible_rules) == 1 else None


@dataclass(frozen=True)
class Ability:
    name: str
    found: str | None
    """None if it is missing."""
    makes_checkable: str
    remedy: str
