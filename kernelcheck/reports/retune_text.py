"""A retuning for people: each function's tiling and usage, before and after."""

import textwrap

from kernelcheck.reports.terminal import counted, printable, table, wrapped
from kernelcheck.vocabulary.launches import describe_sizes
from kernelcheck.vocabulary.repairs import Repair, RetuneReport, Schedule

_LEGEND = (
    "An output axis splits into blocks, virtual threads, threads and inner steps; a reduction axis "
    "into rounds and steps. The new tiling was chosen by a model of memory traffic, and not timed."
)


def retune_text(report: RetuneReport) -> str:
    sections = [_repair_text(repair) for repair in report.repairs]
    sections += [wrapped(_LEGEND)] if report.repairs else []
    sections += [wrapped(f"warning[{each.rule}] {each.message}") for each in report.warnings]
    summary = (
        f"Wrote {report.output} for {report.api.label}: {counted(len(report.repairs), 'function')} "
        f"repaired, {len(report.unchanged):,} unchanged. "
        f"It fits {', '.join(report.devices)}."
    )
    return "\n\n".join([*sections, printable(summary)]) + "\n"


def _repair_text(repair: Repair) -> str:
    rows = [
        [label, before, after]
        for (label, before), (_, after) in zip(
            _rows(repair.before), _rows(repair.after), strict=True
        )
    ]
    proof = f"proof: {repair.proof.method}; largest relative error {repair.proof.largest_error:.1e}"
    return "\n".join(
        [
            printable(repair.function),
            *(wrapped(f"{finding.device}: {finding.reason}", "  ") for finding in repair.findings),
            textwrap.indent(table(rows, ["left"] * 3, ["", "before", "after"]), "  "),
            wrapped(proof, "  "),
        ]
    )


def _rows(schedule: Schedule) -> list[tuple[str, str]]:
    shared_bytes = schedule.static_shared_bytes
    return [
        *((f"split {s.axis}", ", ".join(map(str, s.factors))) for s in schedule.tiling),
        ("grid", describe_sizes(schedule.grid)),
        ("block", describe_sizes(schedule.block)),
        ("shared memory", f"{shared_bytes:,} B ({shared_bytes:#x})"),
    ]
