"""A scan for people: the kernels, then the findings, then the verdict, which stays on screen."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kernelcheck.reports.kernel_tables import (
    headroom_tables,
    kernel_summary,
    kernel_tables,
    matrix_tables,
)
from kernelcheck.reports.terminal import coloured, counted, printable, table, wrapped
from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.findings import Finding, Rule, Severity
from kernelcheck.vocabulary.origins import describe_place
from kernelcheck.vocabulary.scans import ScanReport

_ALWAYS_CHECKED = (
    "Limits checked: shared and constant memory, threads, block and grid sizes, parameters, OpenCL "
    "extensions, and CUDA's registers and private memory"
)
_CHECKED_IN_A_LOG = (
    "Limits checked: shared memory, threads, block and grid sizes, all worked out from each "
    "record's tiling. Not checked: registers, and all else that only the built module shows."
)
_NEVER_CHECKED = (
    "launches in host code that is not TVM's, and what OpenCL's compilers make of private variables"
)
_CHECKED_IF_GIVEN = {
    Rule.HOST_ARCHITECTURE: ("the host processor", "--host"),
    Rule.PTX_VERSION: ("the driver's version", "--cuda"),
    Rule.MISSING_LIBRARY: ("needed libraries", "--sysroot"),
}
_CHECKED_BY_JETPACK = (
    "the versions of the CUDA runtime, NVRTC, cuBLAS, cuDNN, TensorRT and glibc that each file "
    "itself needs"
)
_MAX_KERNELS_SHOWN = 100
_MAX_NAMES_SHOWN = 30


def scan_text(
    report: ScanReport, use_colour: bool = False, is_listing: bool = False, shows_all: bool = False
) -> str:
    kernels = report.kernels
    if shows_all or not report.devices or len(kernels) <= _MAX_KERNELS_SHOWN:
        readable = readable_names(kernel.name for kernel in kernels)
        sections = [*kernel_tables(kernels, readable), *headroom_tables(kernels, readable)]
    else:
        sections = [kernel_summary(kernels)]
    sections += _compiler_notes(report)
    sections += [_finding_text(each, use_colour, shows_all) for each in _grouped(report.findings)]
    if report.matrix:
        sections += matrix_tables(report, None if shows_all else _MAX_KERNELS_SHOWN)
    if report.devices:
        sections.append("\n".join([*_coverage(report), *_verdicts(report, use_colour)]))
    elif not is_listing:
        verdict = coloured(report.verdict, use_colour)
        sections.append(f"{verdict}: nothing was judged; add --device NAME, or --list to only list")
    return "\n\n".join(sections) + "\n"


def _coverage(report: ScanReport) -> Iterator[str]:
    if Rule.REGISTERS not in report.limits_checked:
        yield wrapped(_CHECKED_IN_A_LOG)
        return
    done = [what for rule, (what, _) in _CHECKED_IF_GIVEN.items() if rule in report.limits_checked]
    left = [f"{what} ({flag})" for what, flag in _CHECKED_IF_GIVEN.values() if what not in done]
    if report.limits_partly_checked:
        done.append(_CHECKED_BY_JETPACK)
        left[-1] = f"other {left[-1]}"
    also = f"; also {', '.join(done)}" if done else ""
    yield wrapped(f"{_ALWAYS_CHECKED}{also}. Not checked: {', '.join([*left, _NEVER_CHECKED])}.")
    for device in report.devices if Rule.PTX_VERSION not in report.limits_checked else ():
        if device.oldest_driver:
            needs = f"driver {device.oldest_driver} (CUDA {device.oldest_cuda}) or later"
            yield f"On {printable(device.name)} it needs {needs}."


def _compiler_notes(report: ScanReport) -> Iterator[str]:
    counters = {k.compiler for k in report.kernels if k.compiler and k.registers is not None}
    if counters:
        yield wrapped(
            f"Registers were counted by {'; '.join(sorted(counters))}. A target with another "
            "version can count differently for source and PTX."
        )


def _grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Say once what holds for many kernels, such as a missing compiler."""
    groups = defaultdict(list)
    for f in findings:
        groups[f.severity, f.rule, f.input, f.member, f.device, f.reason, f.breakdown].append(f)
    return list(groups.values())


def _finding_text(group: Sequence[Finding], use_colour: bool, shows_all: bool) -> str:
    first = group[0]
    kernels = [finding.readable_kernel for finding in group if finding.readable_kernel]
    subject = counted(len(kernels), "kernel") if len(kernels) > 1 else "".join(kernels)
    place = " in ".join(filter(None, [subject, describe_place(first.input, first.member)]))
    place += f":{first.line}" if first.line and len(group) == 1 else ""
    place += f" on {first.device}" if first.device else ""
    lines = [
        f"{coloured(first.severity, use_colour)}[{first.rule}] {printable(place)}",
        wrapped(first.reason, "  "),
    ]
    if first.breakdown:
        rows = [[f"{p.size_bytes:,}", p.name, p.type_name or ""] for p in first.breakdown]
        lines.append(textwrap.indent(table(rows, ["right", "left", "left"]), "    "))
    if len(kernels) > 1:
        shown = kernels if shows_all else kernels[:_MAX_NAMES_SHOWN]
        more = [f"and {len(kernels) - len(shown):,} more"] if shown != kernels else []
        lines.append(wrapped(", ".join(shown + more), "    "))
    # Not wrapped, so that a command can be copied.
    return "\n".join([*lines, f"  fix: {printable(first.remedy)}"])


def _verdicts(report: ScanReport, use_colour: bool) -> Iterator[str]:
    for device in report.devices:
        counts = Counter(f.severity for f in report.findings if f.device in (None, device.name))
        notes = [counted(counts[s], s) for s in (Severity.ERROR, Severity.WARNING) if counts[s]]
        if unchecked := counts[Severity.UNCHECKED]:
            notes.append(f"{unchecked:,} unchecked")
        detail = f" ({', '.join(notes)})" if notes else ""
        yield f"{printable(device.name)}: {coloured(device.verdict, use_colour)}{detail}"
