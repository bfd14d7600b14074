"""Which kernels fit where."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelcheck.scanning.programs import Outcome
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Rule, Severity
from kernelcheck.vocabulary.scans import Fit, MatrixRow

_FITS = {Severity.ERROR: Fit.FAILS, Severity.UNCHECKED: Fit.UNCHECKED, Severity.WARNING: Fit.WARNS}


def matrix_rows(outcomes: Sequence[Outcome], devices: Sequence[Device]) -> Iterator[MatrixRow]:
    for outcome in outcomes:
        said = _what_was_said(outcome)
        origin = outcome.plan.origin
        for name in dict.fromkeys(entry.kernel.name for entry in outcome.entries):
            worst = (
                min([*said[d.name, name], *said[d.name, None], Fit.ABSENT], key=list(Fit).index)
                for d in devices
            )
            yield MatrixRow(
                name=name,
                input=origin.input,
                member=origin.member,
                api=outcome.plan.program.api,
                fits=tuple(worst),
            )


def _what_was_said(outcome: Outcome) -> dict[tuple[str | None, str | None], list[Fit]]:
    """By device and kernel. What is said of no kernel holds for the whole program."""
    said: dict[tuple[str | None, str | None], list[Fit]] = defaultdict(list)
    for entry in outcome.entries:
        for room in entry.headroom:
            said[room.device, entry.kernel.name].append(Fit.FITS)
    for remark in outcome.remarks:
        problem = remark.problem
        if not (
            problem.rule is Rule.KERNEL_IMAGE
            and problem.stops_loading
            and outcome.plan.program.is_optional
        ):
            # A program that does not build has no kernel that runs.
            is_for_all = problem.rule is Rule.COMPILATION and problem.severity is Severity.ERROR
            said[remark.device_name, None if is_for_all else problem.kernel].append(
                _FITS[problem.severity]
            )
    return said
