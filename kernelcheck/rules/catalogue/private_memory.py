"""The memory that each thread has to itself: CUDA's local, OpenCL's private."""

from collections.abc import Iterator

from kernelcheck.rules.case import Case, as_warning, check_bytes
from kernelcheck.rules.specs import RuleSpec
from kernelcheck.vocabulary.findings import Problem, Rule, Severity


def check_private_memory(case: Case) -> Iterator[Problem]:
    key, remedy = "private_bytes_per_thread", "move its large per-thread arrays to global memory"

    def check(used: int | None) -> list[Problem]:
        return check_bytes(case, Rule.PRIVATE_MEMORY, key, used, case.words.private_memory, remedy)

    if not case.has_limit(key):
        return
    yield from check(case.usage.private_bytes)
    if case.usage.has_open_stack:
        yield Problem(
            Rule.PRIVATE_MEMORY,
            Severity.WARNING,
            "it is recursive, so its stack has no fixed size",
            f"see that {case.api}LimitStackSize covers the deepest call",
        )
    for problem in check(case.usage.private_array_bytes):
        yield as_warning(problem, "an estimate from the arrays that it declares")


SPEC = RuleSpec(
    summary="A thread needs too much memory of its own",
    subject="CUDA's private memory",
    kernel_checks=(check_private_memory,),
    is_of_a_schedule=True,
)
