"""The JSON forms. Every key here is public, so each is written out and none is derived."""

import json
from collections.abc import Mapping

from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.repairs import Repair, RetuneReport, Schedule
from kernelcheck.vocabulary.scans import Headroom, KernelReport, LaunchReport, Occupancy, ScanReport

SCHEMA_VERSION = 1

_Document = Mapping[str, object]


def scan_json(report: ScanReport, is_listing: bool = False) -> str:
    return _dump(
        {
            "verdict": None if is_listing else report.verdict,
            "limits_checked": report.limits_checked,
            "devices": [{"name": each.name, "verdict": each.verdict} for each in report.devices],
            "kernels": [_kernel(kernel) for kernel in report.kernels],
            "findings": [_finding(finding) for finding in report.findings],
        }
    )


def retune_json(report: RetuneReport) -> str:
    return _dump(
        {
            "output": report.output,
            "api": report.api,
            "devices": report.devices,
            "repairs": [_repair(repair) for repair in report.repairs],
            "unchanged": report.unchanged,
            "warnings": [_finding(finding) for finding in report.warnings],
        }
    )


def _dump(document: _Document) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION, **document}, indent=2) + "\n"


def _kernel(kernel: KernelReport) -> _Document:
    return {
        "id": kernel.id,
        "name": kernel.name,
        "input": kernel.input,
        "api": kernel.api,
        "architecture": kernel.architecture,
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
