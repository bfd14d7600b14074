"""The JSON forms. Every key here is public, so each is written out and none is derived."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import islice
from json.encoder import encode_basestring_ascii as quoted
from operator import attrgetter

from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.repairs import Repair, RetuneReport, Schedule
from kernelcheck.vocabulary.scans import Headroom, KernelReport, LaunchReport, Occupancy, ScanReport

SCHEMA_VERSION = 1

_LINES_AT_A_TIME = 100
_Document = Mapping[str, object]
_encode = json.JSONEncoder(check_circular=False).encode
_ALL_BUT_NAMES = attrgetter(*(f.name for f in fields(KernelReport) if f.name not in ("id", "name")))


def scan_json(report: ScanReport, is_listing: bool = False) -> Iterator[str]:
    """In pieces, since it can run to tens of megabytes."""
    return _dump(
        {
            "verdict": None if is_listing else report.verdict,
            "limits_checked": report.limits_checked,
            "devices": [{"name": each.name, "verdict": each.verdict} for each in report.devices],
            "kernels": _kernel_lines(report.kernels),
            "findings": map(_encode, map(_finding, report.findings)),
        }
    )


def retune_json(report: RetuneReport) -> Iterator[str]:
    return _dump(
        {
            "output": report.output,
            "api": report.api,
            "devices": report.devices,
            "repairs": map(_encode, map(_repair, report.repairs)),
            "unchanged": report.unchanged,
            "warnings": map(_encode, map(_finding, report.warnings)),
        }
    )


def _dump(document: _Document) -> Iterator[str]:
    """An item to a line. That suits `grep` and `diff`, and `indent` is several times slower."""
    yield f'{{\n  "schema_version": {SCHEMA_VERSION}'
    for key, value in document.items():
        yield f',\n  "{key}": '
        yield from _lines(value) if isinstance(value, Iterator) else [_encode(value)]
    yield "\n}\n"


def _lines(encoded_items: Iterator[str]) -> Iterator[str]:
    opening = "["
    while batch := ",\n    ".join(islice(encoded_items, _LINES_AT_A_TIME)):
        yield f"{opening}\n    {batch}"
        opening = ","
    yield "[]" if opening == "[" else "\n  ]"


def _kernel_lines(kernels: Iterable[KernelReport]) -> Iterator[str]:
    """Most of a library's kernels differ from another only in name, so the rest is encoded once."""
    endings: dict[object, str] = {}
    for kernel in kernels:
        if (ending := endings.get(key := _ALL_BUT_NAMES(kernel))) is None:
            ending = endings[key] = _encode(_kernel_figures(kernel)).removeprefix("{")
        yield f'{{"id": {quoted(kernel.id)}, "name": {quoted(kernel.name)}, {ending}'


def _kernel_figures(kernel: KernelReport) -> _Document:
    return {
        "input": kernel.input,
        "member": kernel.member,
        "api": kernel.api,
        "architecture": kernel.architecture,
        "compiler": kernel.compiler,
        "static_shared_bytes": kernel.static_shared_bytes,
        "registers": kernel.registers,
        "private_bytes": kernel.private_bytes,
        "launches": [_launch(launch) for launch in kernel.launches],
        "headroom": [_headroom(headroom) for headroom in kernel.headroom],
    }


def _launch(launch: LaunchReport) -> _Document:
    return {
        "kind": launch.kind,
        "grid": launch.grid,
        "block": launch.block,
        "dynamic_shared_bytes": launch.dynamic_shared_bytes,
    }


def _headroom(headroom: Headroom) -> _Document:
    return {
        "device": headroom.device,
        "max_threads_per_block": headroom.max_threads_per_block,
        "max_dynamic_shared_bytes": headroom.max_dynamic_shared_bytes,
        "occupancy": _occupancy(headroom.occupancy) if headroom.occupancy else None,
    }


def _occupancy(occupancy: Occupancy) -> _Document:
    return {
        "threads_per_block": occupancy.threads_per_block,
        "active_blocks": occupancy.active_blocks,
        "active_warps": occupancy.active_warps,
        "max_warps": occupancy.max_warps,
        "limited_by": occupancy.limited_by,
    }


def _finding(finding: Finding) -> _Document:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "device": finding.device,
        "input": finding.input,
        "member": finding.member,
        "kernel": finding.kernel,
        "kernel_id": finding.kernel_id,
        "used": finding.used,
        "limit": finding.limit,
        "axis": finding.axis,
        "message": finding.message,
        "remedy": finding.remedy,
        "breakdown": [
            {"name": part.name, "size_bytes": part.size_bytes, "type_name": part.type_name}
            for part in finding.breakdown
        ],
    }


def _repair(repair: Repair) -> _Document:
    return {
        "function": repair.function,
        "findings": [_finding(finding) for finding in repair.findings],
        "before": _schedule(repair.before),
        "after": _schedule(repair.after),
        "proof": {"method": repair.proof.method, "largest_error": repair.proof.largest_error},
    }


def _schedule(schedule: Schedule) -> _Document:
    return {
        "tiling": [{"axis": split.axis, "factors": split.factors} for split in schedule.tiling],
        "static_shared_bytes": schedule.static_shared_bytes,
        "grid": schedule.grid,
        "block": schedule.block,
    }
