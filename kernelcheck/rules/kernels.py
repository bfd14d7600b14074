"""Every rule that judges one kernel."""

from dataclasses import replace

from kernelcheck.rules.case import Case
from kernelcheck.rules.shared_memory import check_shared_memory
from kernelcheck.vocabulary.findings import Problem, Rule

LIMITS_CHECKED = (Rule.SHARED_MEMORY,)

_CHECKS = (check_shared_memory,)


def check_kernel(case: Case) -> list[Problem]:
    return [
        replace(problem, kernel=case.kernel.name) for check in _CHECKS for problem in check(case)
    ]
