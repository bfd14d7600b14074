"""Findings as a compiler would print them. What holds for many kernels is said once."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kernelcheck.reports.terminal import coloured, counted, printable, table, wrapped
from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.origins import describe_place

_MAX_NAMES_SHOWN = 10


def grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups = defaultdict(list)
    for f in findings:
        place = (f.input, f.member, f.device)
        groups[f.severity, f.rule, place, f.reason, f.breakdown, f.is_new, f.waiver].append(f)
    return list(groups.values())


def finding_texts(
    findings: Sequence[Finding], most: int | None, use_colour: bool = False
) -> Iterator[str]:
    """In full up to `most`, those that are new first, and then a count for each rule."""
    groups = sorted(grouped(findings), key=lambda group: not group[0].is_new)
    yield from (finding_text(each, use_colour, most is None) for each in groups[:most])
    rest = defaultdict(list)
    for finding in (each for group in groups[len(groups[:most]) :] for each in group):
        rest[_label(finding, use_colour), finding.rule].append(finding)
    more = "more " * bool(most)
    if rest:
        yield "\n".join(
            f"{label}[{rule}] {len(same):,} {more}{_on_devices(same)}; --all shows them"
            for (label, rule), same in rest.items()
        )


def _on_devices(findings: Sequence[Finding]) -> str:
    names = [name for name in dict.fromkeys(each.device for each in findings) if name]
    return printable(f"on {', '.join(names)}") if names else "in all"


def _label(finding: Finding, use_colour: bool) -> str:
    if finding.waiver:
        return f"waived {finding.severity}"
    return coloured(finding.severity, use_colour)


def finding_text(
    group: Sequence[Finding], use_colour: bool = False, shows_all: bool = False
) -> str:
    first = group[0]
    kernels = [finding.readable_kernel for finding in group if finding.readable_kernel]
    subject = counted(len(kernels), "kernel") if len(kernels) > 1 else "".join(kernels)
    place = " in ".join(filter(None, [subject, describe_place(first.input, first.member)]))
    place += f":{first.line}" if first.line and len(group) == 1 else ""
    place += f" on {first.device}" if first.device else ""
    lines = [
        f"{_label(first, use_colour)}[{first.rule}] {printable(place)}"
        + " (new)" * bool(first.is_new),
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
    ending = f"because: {first.waiver}" if first.waiver else f"fix: {first.remedy}"
    return "\n".join([*lines, f"  {printable(ending)}"])
