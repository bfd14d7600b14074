"""Limits that a project sets itself, to keep room below the hardware's."""

from collections.abc import Iterator

from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Kernel
from kernelcheck.vocabulary.policies import KernelBudget
from kernelcheck.vocabulary.usage import Usage


def check_budget(kernel: Kernel, usage: Usage, budget: KernelBudget) -> Iterator[Problem]:
    dynamic_bytes = max((each.least_dynamic_bytes for each in kernel.launches), default=0)
    shared_bytes = usage.static_shared_bytes + dynamic_bytes * usage.takes_dynamic_shared
    threads = max((each.least_threads for each in kernel.launches), default=None)
    for what, used, limit in (
        ("B of shared memory", shared_bytes, budget.shared_bytes),
        ("threads per block", threads, budget.threads_per_block),
        ("registers", usage.registers, budget.registers),
        ("B of private memory", usage.private_bytes, budget.private_bytes),
    ):
        if used is not None and limit is not None and used > limit:
            yield Problem(
                Rule.BUDGET,
                Severity.ERROR,
                f"needs {used:,} {what}, and its budget is {limit:,} ({used - limit:,} over)",
                "use less, or raise the budget in the project's settings",
                kernel.name,
                used=used,
                limit=limit,
            )
