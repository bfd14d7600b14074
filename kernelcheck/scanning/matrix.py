"""Which kernels fit where."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from kernelcheck.scanning.programs import Outcome
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Finding, Rule, Severity
from kernelcheck.vocabulary.scans import Fit, MatrixRow

_FITS = {Severity.ERROR: Fit.FAILS, Severity.UNCHECKED: Fit.UNCHECKED, Severity.WARNING: Fit.WARNS}
_WORST_FIRST = {fit: rank for rank, fit in enumerate(Fit)}


def matrix_rows(
    outcomes: Sequence[Outcome], devices: Sequence[Device], waived: Sequence[Finding]
) -> Iterator[MatrixRow]:
    accepted = {(f.input, f.member, f.kernel, f.device, f.rule) for f in waived}
    for outcome in outcomes:
        said = _what_was_said(outcome, accepted)
        origin = outcome.plan.origin
        ids = {(r.device, e.kernel.name): e.id for e in outcome.entries for r in e.headroom}
        for name in dict.fromkeys(entry.kernel.name for entry in outcome.entries):
            all_said = ([*said[d.name, name], *said[d.name, None], Fit.ABSENT] for d in devices)
            yield MatrixRow(
                name=name,
                input=origin.input,
                member=origin.member,
                api=outcome.plan.program.api,
                fits=tuple(min(each, key=_WORST_FIRST.__getitem__) for each in all_said),
                kernel_ids=tuple(ids.get((device.name, name)) for device in devices),
            )


def _what_was_said(
    outcome: Outcome, accepted: Collection[object]
) -> dict[tuple[str | None, str | None], list[Fit]]:
    """By device and kernel. What is said of no kernel holds for the whole program."""
    said: dict[tuple[str | None, str | None], list[Fit]] = defaultdict(list)
    origin, is_optional = outcome.plan.origin, outcome.plan.program.is_optional
    for entry in outcome.entries:
        for room in entry.headroom:
            said[room.device, entry.kernel.name].append(Fit.FITS)
    for problem, device_name, _ in outcome.remarks:
        if problem.rule is Rule.KERNEL_IMAGE and problem.stops_loading and is_optional:
            continue
        is_waived = (
            origin.input,
            origin.member,
            problem.kernel,
            device_name,
            problem.rule,
        ) in accepted
        # A program that does not build has no kernel that runs.
        is_for_all = problem.rule is Rule.COMPILATION and problem.severity is Severity.ERROR
        fit = Fit.WAIVED if is_waived else _FITS[problem.severity]
        said[device_name, None if is_for_all else problem.kernel].append(fit)
    return said
