"""From modules and devices to a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kernelcheck.rules.kernels import LIMITS_CHECKED
from kernelcheck.scanning.identities import KernelPlace, assign_ids
from kernelcheck.scanning.programs import MeasuredKernel, Outcome, examine_program
from kernelcheck.scanning.selection import Selection
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.findings import Finding, Problem, Rule, Severity
from kernelcheck.vocabulary.launches import Launch, Unfixed
from kernelcheck.vocabulary.modules import Api, Module
from kernelcheck.vocabulary.scans import (
    DeviceVerdict,
    Headroom,
    KernelReport,
    LaunchKind,
    LaunchReport,
    ScanReport,
    Verdict,
)

# More than the cores, so that some always compile while others wait their turn at Python.
_THREADS = 8
_EVERYTHING = Selection()
_NO_GPU_CODE = Problem(
    Rule.UNSUPPORTED,
    Severity.UNCHECKED,
    "it holds no GPU kernels, so there was nothing to check",
    "if it is the host half of a TVM export (lib0.o), scan the archive, or name its devc file too",
)


@dataclass(frozen=True)
class _Source:
    """Tells apart two programs of one input, which can hold kernels of the same name."""

    input: str
    program_number: int
    api: Api


_Entry = tuple[_Source, MeasuredKernel]


def scan_modules(
    modules: Mapping[str, Module],
    devices: Sequence[Device],
    strict: bool = False,
    selection: Selection = _EVERYTHING,
) -> ScanReport:
    outcomes = _examine(modules, devices, selection)
    ids = _identify((source, kernel) for source, outcome in outcomes for kernel in outcome.kernels)
    if selection.pattern is not None and not ids and not any(o.problems for _, o in outcomes):
        raise UsageError(f"no kernel matches {selection.pattern!r}; --list shows their names")
    room = _headroom_by_entry(outcomes)
    found = [f for source, outcome in outcomes for f in _outcome_findings(source, outcome, ids)]
    found += _module_findings(modules, outcomes, selection)
    findings = tuple(sorted(found, key=lambda finding: list(Severity).index(finding.severity)))
    return ScanReport(
        verdict=_verdict(findings, strict) if devices else Verdict.INCOMPLETE,
        devices=tuple(
            DeviceVerdict(
                d.name, _verdict([f for f in findings if f.device in (None, d.name)], strict)
            )
            for d in devices
        ),
        kernels=tuple(
            _kernel_report(kernel_id, *entry, room[entry]) for entry, kernel_id in ids.items()
        ),
        findings=findings,
        limits_checked=LIMITS_CHECKED if devices else (),
    )


def _examine(
    modules: Mapping[str, Module], devices: Sequence[Device], selection: Selection
) -> list[tuple[_Source, Outcome]]:
    programs = {
        _Source(name, number, program.api): program
        for name, module in modules.items()
        for number, program in enumerate(module.programs)
    }
    # Threads suffice, since the compilers run outside the interpreter's lock.
    pool = ThreadPoolExecutor(_THREADS)
    try:
        examined = pool.map(lambda p: examine_program(p, devices, selection), programs.values())
        return [
            (s, each) for s, outcomes in zip(programs, examined, strict=True) for each in outcomes
        ]
    finally:
        pool.shutdown(cancel_futures=True)


def _identify(entries: Iterable[_Entry]) -> dict[_Entry, str]:
    distinct = list(dict.fromkeys(entries))
    places = [
        KernelPlace(source.input, source.api, measured.kernel.name, measured.architecture)
        for source, measured in distinct
    ]
    return dict(zip(distinct, assign_ids(places), strict=True))


def _headroom_by_entry(
    outcomes: Sequence[tuple[_Source, Outcome]],
) -> Mapping[_Entry, list[Headroom]]:
    room = defaultdict(list)
    for source, outcome in outcomes:
        for measured in outcome.kernels:
            if found := outcome.headroom.get(measured.kernel.name):
                room[source, measured].append(found)
    return room


def _kernel_report(
    kernel_id: str, source: _Source, measured: MeasuredKernel, headroom: list[Headroom]
) -> KernelReport:
    usage = measured.usage
    return KernelReport(
        id=kernel_id,
        name=measured.kernel.name,
        input=source.input,
        api=source.api,
        architecture=str(measured.architecture) if measured.architecture else None,
        static_shared_bytes=usage.static_shared_bytes if usage else None,
        registers=usage.registers if usage else None,
        private_bytes=usage.private_bytes if usage else None,
        launches=tuple(dict.fromkeys(map(_launch_report, measured.kernel.launches))),
        headroom=tuple(headroom),
    )


def _launch_report(launch: Launch) -> LaunchReport:
    sizes = [size if isinstance(size, int) else None for size in launch.sizes]
    kind = LaunchKind.SYMBOLIC if None in sizes else LaunchKind.CONSTANT
    return LaunchReport(
        kind=LaunchKind.UNKNOWN if Unfixed.UNKNOWN in launch.sizes else kind,
        grid=tuple(sizes[:3]),
        block=tuple(sizes[3:6]),
        dynamic_shared_bytes=sizes[6],
    )


def _outcome_findings(
    source: _Source, outcome: Outcome, ids: Mapping[_Entry, str]
) -> list[Finding]:
    by_name = {measured.kernel.name: ids[source, measured] for measured in outcome.kernels}
    return [
        _finding(problem, source.input, outcome.device_name, by_name.get(problem.kernel or ""))
        for problem in outcome.problems
    ]


def _module_findings(
    modules: Mapping[str, Module], outcomes: Sequence[tuple[_Source, Outcome]], selection: Selection
) -> Iterator[Finding]:
    spoken_for = {
        source.input for source, outcome in outcomes if outcome.kernels or outcome.problems
    }
    for name, module in modules.items():
        is_filtered_out = selection.pattern is not None and module.programs
        gaps = module.gaps or (() if name in spoken_for or is_filtered_out else (_NO_GPU_CODE,))
        yield from (_finding(gap, name) for gap in gaps)


def _finding(
    problem: Problem, input_name: str, device_name: str | None = None, kernel_id: str | None = None
) -> Finding:
    return Finding(
        rule=problem.rule,
        severity=problem.severity,
        device=device_name,
        input=input_name,
        kernel=problem.kernel,
        kernel_id=kernel_id,
        used=problem.used,
        limit=problem.limit,
        axis=problem.axis,
        reason=problem.reason,
        remedy=problem.remedy,
        breakdown=problem.breakdown,
    )


def _verdict(findings: Iterable[Finding], strict: bool) -> Verdict:
    severities = {finding.severity for finding in findings}
    if Severity.ERROR in severities or (strict and Severity.WARNING in severities):
        return Verdict.FAIL
    return Verdict.INCOMPLETE if Severity.UNCHECKED in severities else Verdict.PASS
