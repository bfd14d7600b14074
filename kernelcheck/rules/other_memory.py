"""Private memory, constant memory and parameters."""

from collections.abc import Iterator
from dataclasses import replace

from kernelcheck.rules.case import Case, as_warning, check_bytes
from kernelcheck.vocabulary.devices import OpenclLimits
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api


def check_private_memory(case: Case) -> Iterator[Problem]:
    def check(used: int | None, what: str) -> Iterator[Problem]:
        remedy = "move its large per-thread arrays to global memory"
        return check_bytes(
            case, Rule.PRIVATE_MEMORY, "private_bytes_per_thread", used, what, remedy
        )

    # OpenCL defines no such limit, so a profile without one is no gap.
    if case.api is Api.OPENCL and case.limits.private_bytes_per_thread is None:
        return
    words = "private memory per work-item" if case.api is Api.OPENCL else "local memory per thread"
    yield from check(case.usage.private_bytes, words)
    if case.usage.has_open_stack:
        yield Problem(
            Rule.PRIVATE_MEMORY,
            Severity.WARNING,
            "it is recursive, so its stack has no fixed size",
            f"see that {case.api}LimitStackSize covers the deepest call",
        )
    for problem in check(case.usage.private_array_bytes, words):
        yield as_warning(problem, "an estimate from the arrays that it declares")


def check_constant_memory(case: Case) -> Iterator[Problem]:
    def check(used: int | None) -> list[Problem]:
        remedy = "move the largest tables to global memory"
        return [
            *check_bytes(
                case, Rule.CONSTANT_MEMORY, "constant_bytes", used, "constant memory", remedy
            )
        ]

    total = check(case.usage.constant_bytes)
    if case.api is Api.CUDA or not total or total[0].limit is None:
        yield from total
    else:
        # OpenCL's limit is on one buffer. Some drivers put all of a program's tables in one.
        why = "no one table is certain to exceed it, so it depends on the driver"
        yield from check(case.usage.largest_constant_bytes) or [as_warning(total[0], why)]


def check_parameters(case: Case) -> Iterator[Problem]:
    def check(against: Case) -> list[Problem]:
        used, remedy = case.usage.parameter_bytes, "pass the large arguments in a buffer"
        return [
            *check_bytes(
                against, Rule.PARAMETER_SIZE, "parameter_bytes", used, "parameters", remedy
            )
        ]

    problems = check(case)
    yield from problems
    limits = case.limits
    if not problems and isinstance(limits, OpenclLimits) and limits.older_driver_parameter_bytes:
        older = replace(
            case, limits=replace(limits, parameter_bytes=limits.older_driver_parameter_bytes)
        )
        yield from (as_warning(problem, "newer drivers allow more") for problem in check(older))
