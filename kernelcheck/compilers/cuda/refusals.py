"""Compiler messages that state a limit, parsed once into problems with their numbers."""

import re

from kernelcheck.vocabulary.findings import Problem, Rule, Severity, describe_excess

_SIZES = r"\((?P<used>0x[0-9a-f]+) bytes, (?P<limit>0x[0-9a-f]+) max\)"
_PARAMETER_REMEDY = "pass the large arguments in a buffer"
_REFUSALS = (
    (
        re.compile(rf"function '(?P<kernel>[^']+)' uses too much parameter space {_SIZES}"),
        (Rule.PARAMETER_SIZE, "parameters", _PARAMETER_REMEDY),
    ),
    (
        re.compile(
            r"parameter space overflowed \((?P<used>\d+) bytes required, "
            r"max (?P<limit>\d+) bytes allowed\) in function (?P<kernel>\S+)"
        ),
        (Rule.PARAMETER_SIZE, "parameters", _PARAMETER_REMEDY),
    ),
    (
        re.compile(rf"uses too much global constant data {_SIZES}"),
        (Rule.CONSTANT_MEMORY, "constant memory", "move the largest tables to global memory"),
    ),
)


def parse_refusal(line: str) -> Problem | None:
    for pattern, (rule, what, remedy) in _REFUSALS:
        if match := pattern.search(line):
            used, limit = int(match["used"], 0), int(match["limit"], 0)
            reason = describe_excess(used, limit, what)
            kernel = match.groupdict().get("kernel")
            return Problem(rule, Severity.ERROR, reason, remedy, kernel, used, limit)
    return None
