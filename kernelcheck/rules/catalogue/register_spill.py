"""Registers that a compiler has moved to memory."""

from collections.abc import Iterator

from kernelcheck.rules.case import Case
from kernelcheck.rules.specs import RuleSpec
from kernelcheck.vocabulary.findings import Problem, Rule, Severity


def check_spills(case: Case) -> Iterator[Problem]:
    if spilled := case.usage.spill_bytes:
        yield Problem(
            Rule.REGISTER_SPILL,
            Severity.WARNING,
            f"spills {spilled:,} B of registers to local memory, which is slow; it still launches",
            "give each thread fewer outputs, or the block fewer threads",
            used=spilled,
        )


SPEC = RuleSpec(
    summary="Registers spill to memory, which is slow",
    kernel_checks=(check_spills,),
)
