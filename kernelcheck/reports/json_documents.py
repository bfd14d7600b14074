"""The JSON forms. Every key here is public, and `scan.schema.json` pins those of a scan."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from json.encoder import encode_basestring_ascii as quoted
from operator import attrgetter

from kernelcheck.reports.json_text import Document, dump, encode
from kernelcheck.vocabulary.findings import Contribution, Finding
from kernelcheck.vocabulary.repairs import Repair, RetuneReport
from kernelcheck.vocabulary.scans import (
    DeviceVerdict,
    Headroom,
    KernelReport,
    LaunchReport,
    MatrixRow,
    Occupancy,
    ScanReport,
)

_ALL_BUT_NAMES = attrgetter(*(f.name for f in fields(KernelReport) if f.name not in ("id", "name")))


def scan_json(report: ScanReport, is_listing: bool = False) -> Iterator[str]:
    """In pieces, since it can run to tens of megabytes."""
    return dump(
        {
            "verdict": None if is_listing else report.verdict,
            "strict": report.strict,
            "config": report.config,
            "limits_checked": report.limits_checked,
            "limits_partly_checked": report.limits_partly_checked,
            "devices": [*map(_device, report.devices)],
            "kernels": _kernel_lines(report.kernels),
            "findings": map(encode, map(_finding, report.findings)),
            "waived": map(encode, map(_finding, report.waived)),
            "unused_settings": report.unused_settings,
            "baseline": asdict(report.baseline) if report.baseline else None,
            "matrix": (encode(_matrix_row(row, report)) for row in report.matrix),
        }
    )


def retune_json(report: RetuneReport) -> Iterator[str]:
    return dump(
        {
            "output": report.output,
            "api": report.api,
            "devices": report.devices,
            "repairs": map(encode, map(_repair, report.repairs)),
            "unchanged": report.unchanged,
            "from_database": report.from_database,
            "warnings": map(encode, map(_finding, report.warnings)),
            "host": report.host,
            "system_lib_prefix": report.system_lib_prefix,
            "notes": report.notes,
        }
    )


def _kernel_lines(kernels: Iterable[KernelReport]) -> Iterator[str]:
    """Most of a library's kernels differ from another only in name, so the rest is encoded once."""
    endings: dict[object, str] = {}
    for kernel in kernels:
        if (ending := endings.get(key := _ALL_BUT_NAMES(kernel))) is None:
            ending = endings[key] = encode(_kernel_figures(kernel)).removeprefix("{")
        yield f'{{"id": {quoted(kernel.id)}, "name": {quoted(kernel.name)}, {ending}'


def _kernel_figures(kernel: KernelReport) -> Document:
    return {
        "input": kernel.input,
        "member": kernel.member,
        "api": kernel.api,
        "architecture": kernel.architecture,
        "compiler": kernel.compiler,
        "static_shared_bytes": kernel.static_shared_bytes,
        "buffers": [*map(_contribution, kernel.buffers)],
        "registers": kernel.registers,
        "private_bytes": kernel.private_bytes,
        "launches": [_launch(launch) for launch in kernel.launches],
        "headroom": [_headroom(headroom) for headroom in kernel.headroom],
    }


def _device(device: DeviceVerdict) -> Document:
    return {
        "name": device.name,
        "verdict": device.verdict,
        "oldest_cuda": device.oldest_cuda,
        "oldest_driver": device.oldest_driver,
    }


def _matrix_row(row: MatrixRow, report: ScanReport) -> Document:
    return {
        "name": row.name,
        "input": row.input,
        "member": row.member,
        "api": row.api,
        "devices": {each.name: fit for each, fit in zip(report.devices, row.fits, strict=True)},
    }


def _launch(launch: LaunchReport) -> Document:
    return {
        "kind": launch.kind,
        "grid": launch.grid,
        "block": launch.block,
        "dynamic_shared_bytes": launch.dynamic_shared_bytes,
    }


def _headroom(headroom: Headroom) -> Document:
    return {
        "device": headroom.device,
        "max_threads_per_block": headroom.max_threads_per_block,
        "max_dynamic_shared_bytes": headroom.max_dynamic_shared_bytes,
        "shared_limit_bytes": headroom.shared_limit_bytes,
        "occupancy": _occupancy(headroom.occupancy) if headroom.occupancy else None,
    }


def _occupancy(occupancy: Occupancy) -> Document:
    return {
        "threads_per_block": occupancy.threads_per_block,
        "active_blocks": occupancy.active_blocks,
        "active_warps": occupancy.active_warps,
        "max_warps": occupancy.max_warps,
        "limited_by": occupancy.limited_by,
    }


def _finding(finding: Finding) -> Document:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "device": finding.device,
        "input": finding.input,
        "member": finding.member,
        "line": finding.line,
        "kernel": finding.kernel,
        "kernel_id": finding.kernel_id,
        "used": finding.used,
        "limit": finding.limit,
        "axis": finding.axis,
        "message": finding.message,
        "remedy": finding.remedy,
        "breakdown": [*map(_contribution, finding.breakdown)],
        "needed": finding.needed,
        "waiver": finding.waiver,
        "is_new": finding.is_new,
    }


def _contribution(part: Contribution) -> Document:
    return {"name": part.name, "size_bytes": part.size_bytes, "type_name": part.type_name}


def _repair(repair: Repair) -> Document:
    return asdict(repair) | {"findings": [_finding(finding) for finding in repair.findings]}
