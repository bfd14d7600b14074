"""What every compiler gives back."""

from dataclasses import dataclass

from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.usage import Usage

_EXCERPT_REACH = 30


@dataclass(frozen=True)
class Measurement:
    usages: tuple[Usage, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Why the code was refused, or why some of it has no usage."""


def unmeasured(reason: str, remedy: str) -> Measurement:
    """For a shortcoming on this side, which says nothing of what the device would do."""
    return Measurement(problems=(Problem(Rule.UNSUPPORTED, Severity.UNCHECKED, reason, remedy),))


def located(message: str, source: str, line: int, column: int) -> str:
    """Quote the place, since source inside a module is not at hand to look it up in."""
    text = "".join(source.split("\n")[line - 1 : line])
    excerpt = text[max(column - _EXCERPT_REACH, 0) : column + _EXCERPT_REACH].strip()
    return f"line {line}: {message}" + (f", at `{excerpt}`" if excerpt else "")


def compilation_error(diagnostic: str, kernel: str | None = None) -> Problem:
    return Problem(
        Rule.COMPILATION,
        Severity.ERROR,
        f"does not compile: {diagnostic}",
        "correct the source, or whatever generated it; TVM copies tensor names into code unchanged",
        kernel,
    )


def foreign_header(name: str) -> Measurement:
    return unmeasured(
        f"its source includes {name}, and only the compiler's own headers are read",
        "scan the preprocessed source, or the compiled code",
    )
