"""A scan for people: the kernels, then the findings, then the verdict, which stays on screen."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from kernelcheck.reports.kernel_tables import headroom_tables, kernel_tables
from kernelcheck.reports.terminal import coloured, counted, printable, table, wrapped
from kernelcheck.vocabulary.findings import Finding, Severity
from kernelcheck.vocabulary.scans import ScanReport

_COVERAGE = (
    "Limits checked: shared and constant memory, threads, block and grid sizes, parameters, OpenCL "
    "extensions, and CUDA's registers and private memory. Not checked: the host processor, the "
    "driver's version, needed libraries, and what OpenCL's compilers make of private variables."
)


def scan_text(report: ScanReport, use_colour: bool = False, is_listing: bool = False) -> str:
    sections = [*kernel_tables(report.kernels), *headroom_tables(report.kernels)]
    sections += [_finding_text(group, use_colour) for group in _grouped(report.findings)]
    if report.devices:
        sections.append("\n".join([wrapped(_COVERAGE), *_verdicts(report, use_colour)]))
    elif not is_listing:
        verdict = coloured(report.verdict, use_colour)
        sections.append(f"{verdict}: nothing was judged; add --device NAME, or --list to only list")
    return "\n\n".join(sections) + "\n"


def _grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Say once what holds for many kernels, such as a missing compiler."""
    groups = defaultdict(list)
    for f in findings:
        groups[f.severity, f.rule, f.input, f.device, f.reason, f.breakdown].append(f)
    return list(groups.values())


def _finding_text(group: Sequence[Finding], use_colour: bool) -> str:
    first = group[0]
    kernels = [finding.kernel for finding in group if finding.kernel]
    subject = counted(len(kernels), "kernel") if len(kernels) > 1 else "".join(kernels)
    place = " in ".join(filter(None, [subject, first.input]))
    place += f" on {first.device}" if first.device else ""
    lines = [
        f"{coloured(first.severity, use_colour)}[{first.rule}] {printable(place)}",
        wrapped(first.reason, "  "),
    ]
    if first.breakdown:
        rows = [[f"{p.size_bytes:,}", p.name, p.type_name or ""] for p in first.breakdown]
        lines.append(textwrap.indent(table(rows, ["right", "left", "left"]), "    "))
    if len(kernels) > 1:
        lines.append(wrapped(", ".join(kernels), "    "))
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
