"""What every compiler gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelcheck.vocabulary.findings import Cause, Problem, Rule, Severity
from kernelcheck.vocabulary.preprocessing import Preprocessing
from kernelcheck.vocabulary.usage import Usage

_EXCERPT_REACH = 30


@dataclass(frozen=True)
class Measurement:
    usages: tuple[Usage, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Why the code was refused, or why some of it has no usage."""
    compiler: str | None = None
    is_repeatable: bool = True
    """False if it came of the state of this machine, such as a crash, and so is not cached."""
    ptx: str = field(default="", repr=False, compare=False)
    """What CUDA source compiled to, if that was in one piece. The cache does not keep it."""


def combined(parts: Sequence[Measurement]) -> Measurement:
    """Of copies of one program, each with some of its kernels taken out."""
    usages = {usage.kernel: usage for part in parts for usage in part.usages}
    return Measurement(
        tuple(usages.values()),
        tuple(dict.fromkeys(problem for part in parts for problem in part.problems)),
        next((part.compiler for part in parts if part.usages), None),
        all(part.is_repeatable for part in parts),
    )


def unmeasured(reason: str, remedy: str, cause: Cause | None = None) -> Measurement:
    """For a shortcoming on this side, which says nothing of what the device would do."""
    return Measurement(
        problems=(Problem(Rule.UNSUPPORTED, Severity.UNCHECKED, reason, remedy, cause=cause),)
    )


def located(message: str, source: str, line: int, column: int) -> str:
    """Quote the place, since source inside a module is not at hand to look it up in."""
    text = "".join(source.split("\n")[line - 1 : line])
    excerpt = text[max(column - _EXCERPT_REACH, 0) : column + _EXCERPT_REACH].strip()
    return f"line {line}: {message}" + (f", at `{excerpt}`" if excerpt else "")


def located_in_header(message: str, path: str, line: int) -> str:
    return f"{path}, line {line}: {message}"


def compilation_error(
    diagnostic: str, kernel: str | None = None, line: int | None = None
) -> Problem:
    return Problem(
        Rule.COMPILATION,
        Severity.ERROR,
        f"does not compile: {diagnostic}",
        "correct the source, or whatever generated it; TVM copies tensor names into code unchanged",
        kernel,
        line=line,
    )


def missing_header(name: str, preprocessing: Preprocessing) -> Measurement:
    if preprocessing.may_read_any_file:
        return unmeasured(
            f"it includes {name}, which was not found", "name the folder that holds it with -I"
        )
    return unmeasured(
        f"it includes {name}, and source inside another file may not read this machine's files",
        "scan it as a file of its own, beside its headers, or scan the compiled code",
    )
