"""Ways to say that part of a file was not read."""

from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Module


def unsupported(reason: str, remedy: str) -> Module:
    return Module(gaps=(Problem(Rule.UNSUPPORTED, Severity.UNCHECKED, reason, remedy),))


def damaged_code(cause: Exception) -> Module:
    return unreadable(f"some of its GPU code is damaged: {cause}", "build or fetch it again")


def unreadable(reason: str, remedy: str) -> Module:
    return Module(gaps=(Problem(Rule.UNREADABLE, Severity.UNCHECKED, reason, remedy),))
