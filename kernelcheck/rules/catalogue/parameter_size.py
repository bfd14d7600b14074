"""A kernel's arguments, in bytes."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from kernelcheck.rules.case import Case, as_warning, check_bytes
from kernelcheck.rules.specs import RuleSpec
from kernelcheck.vocabulary.findings import Problem, Rule
from kernelcheck.vocabulary.limits import OpenclLimits


def check_parameters(case: Case) -> Iterator[Problem]:
    def check(against: Case) -> list[Problem]:
        used, remedy = case.usage.parameter_bytes, "pass the large arguments in a buffer"
        return check_bytes(
            against, Rule.PARAMETER_SIZE, "parameter_bytes", used, "parameters", remedy
        )

    problems = check(case)
    yield from problems
    limits = case.limits
    if not problems and isinstance(limits, OpenclLimits) and limits.older_driver_parameter_bytes:
        lower = structs.replace(limits, parameter_bytes=limits.older_driver_parameter_bytes)
        older = replace(case, limits=lower)
        yield from (as_warning(problem, "newer drivers allow more") for problem in check(older))


SPEC = RuleSpec(
    summary="The kernel's parameters are too large",
    subject="parameters",
    kernel_checks=(check_parameters,),
)
