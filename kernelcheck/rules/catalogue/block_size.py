"""Each side of a block."""

from collections.abc import Iterator

from kernelcheck.rules.case import Case, past_axis, unknown_limit
from kernelcheck.rules.specs import RuleSpec
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.launches import Launch


def check_required_block(case: Case, launch: Launch) -> Iterator[Problem]:
    attribute = case.words.required_block
    required = case.usage.required_block or ()
    for axis, size, wanted in zip("xyz", launch.block, required, strict=False):
        if isinstance(size, int) and size != wanted:
            yield Problem(
                Rule.BLOCK_SIZE,
                Severity.ERROR,
                f"its {case.words.block} is {size:,} in {axis}, but its {attribute} is {wanted:,}",
                f"launch it with the {case.words.block} that it requires",
                used=size,
                limit=wanted,
                axis=axis,
            )


def check_block(case: Case, launch: Launch) -> Iterator[Problem]:
    if case.limits.max_block is None:
        if launch.least_threads > 1:
            yield unknown_limit(case, Rule.BLOCK_SIZE, "max_block", launch.least_threads)
        return
    for axis, size, limit in zip("xyz", launch.block, case.limits.max_block, strict=True):
        if isinstance(size, int) and size > limit:
            remedy = f"move {case.words.threads} to another axis, or use fewer"
            yield past_axis(Rule.BLOCK_SIZE, case.words.block, axis, size, limit, remedy)


SPEC = RuleSpec(
    summary="One side of a block is too long, or is not what the kernel requires",
    subject="block sizes",
    launch_checks=(check_required_block, check_block),
    holds_for_a_log=True,
    is_of_a_schedule=True,
)
