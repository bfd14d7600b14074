"""Compiler messages that state a limit, parsed once into problems with their numbers."""

import re
from dataclasses import replace

from kernelcheck.vocabulary.findings import Cause, Problem, Rule, Severity, describe_excess

_SIZES = r"\((?P<used>0x[0-9a-f]+) bytes, (?P<limit>0x[0-9a-f]+) max\)"
_PARAMETERS = (Rule.PARAMETER_SIZE, "parameters", "pass the large arguments in a buffer")
_CONSTANTS = (Rule.CONSTANT_MEMORY, "constant memory", "move the largest tables to global memory")
_SHARED = (Rule.SHARED_MEMORY, "shared memory", "shrink the buffers")
_KERNEL = r"function '(?P<kernel>[^']+)'"
_OVERFLOW = (
    r"parameter space overflowed \((?P<used>\d+) bytes required, "
    r"max (?P<limit>\d+) bytes allowed\) in function (?P<kernel>\S+)"
)
_REFUSALS = (
    (re.compile(f"{_KERNEL} uses too much parameter space {_SIZES}"), _PARAMETERS),
    (re.compile(_OVERFLOW), _PARAMETERS),
    (re.compile(f"uses too much global constant data {_SIZES}"), _CONSTANTS),
)
_SHARED_REFUSAL = (re.compile(f"{_KERNEL} uses too much shared data {_SIZES}"), _SHARED)


def parse_refusal(line: str) -> Problem | None:
    """Not for shared memory, which is judged by the device's limit and not by the compiler's."""
    return next(filter(None, (_parse(line, *refusal) for refusal in _REFUSALS)), None)


def parse_driver_refusal(log: str) -> list[Problem]:
    """Both of NVIDIA's drivers pass on what their ptxas says."""
    refusals = (*_REFUSALS, _SHARED_REFUSAL)
    found = (_parse(line, *refusal) for line in log.splitlines() for refusal in refusals)
    return list(dict.fromkeys(filter(None, found)))


def _parse(line: str, pattern: re.Pattern[str], wording: tuple[Rule, str, str]) -> Problem | None:
    if not (match := pattern.search(line)):
        return None
    rule, what, remedy = wording
    used, limit = int(match["used"], 0), int(match["limit"], 0)
    kernel = match.groupdict().get("kernel")
    return Problem(
        rule, Severity.ERROR, describe_excess(used, limit, what), remedy, kernel, used, limit
    )


def with_cause(problem: Problem, said: str) -> Problem:
    """`said` is the compiler's own message."""
    is_for_another = "not supported on .target" in said
    return replace(problem, cause=Cause.NEEDS_A_SPECIFIC_TARGET) if is_for_another else problem
