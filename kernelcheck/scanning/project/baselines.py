"""What has changed since an earlier report. It never changes a verdict."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

from kernelcheck.support.files import decode_text
from kernelcheck.vocabulary.errors import InputError
from kernelcheck.vocabulary.findings import Finding, subject_of
from kernelcheck.vocabulary.scans import SCHEMA_VERSION, BaselineReport, Change, ScanReport

_HEAD_BYTES = 4096
_OPENING_KEYS = ("schema_version", "baseline")  # The second opens one whose keys were sorted.

Earlier = Any
"""A `ScanReport`, or its JSON read into objects with the same attributes."""


def read_report(path: Path) -> Earlier | None:
    """None if `path` is something else, to be scanned."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as stream:
            head = decode_text(start := stream.read(_HEAD_BYTES)).lstrip()
            if not head.startswith("{") or not any(f'"{key}"' in head for key in _OPENING_KEYS):
                return None
            text = decode_text(start + stream.read())
        report = json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the baseline is truncated or damaged: {error}") from error
    if (version := getattr(report, "schema_version", None)) != SCHEMA_VERSION:
        raise InputError(
            f"{path}: its schema_version is {version!r}, and this release reads {SCHEMA_VERSION}"
        )
    return report


def compared(report: ScanReport, earlier: Earlier, name: str) -> ScanReport:
    try:
        partners = _partners(report.kernels, earlier.kernels)
        changes = [
            c for k in report.kernels if k.id in partners for c in _changes(k, partners[k.id])
        ]
        kept = {each.id for each in partners.values()}
        removed = tuple(each.id for each in earlier.kernels if each.id not in kept)
        findings = tuple(_marked(report, earlier, partners))
    except (AttributeError, TypeError) as error:
        key = getattr(error, "name", None)
        cause = f"the key {key!r} is missing" if key else "a value is of the wrong type"
        raise InputError(f"{name}: is not a report of `scan --format json`: {cause}") from error
    changes.sort(key=lambda each: (each.before + 1) / (each.after + 1))
    added = tuple(each.id for each in report.kernels if each.id not in partners)
    baseline = BaselineReport(input=name, changes=tuple(changes), added=added, removed=removed)
    return replace(report, findings=findings, baseline=baseline)


def _partners(kernels: Sequence[Any], earlier: Sequence[Any]) -> dict[str, Any]:
    """By id, and then by name, since an id takes in its file's name when another file shares it."""
    by_id = {each.id: each for each in earlier}
    partners = {each.id: by_id.pop(each.id) for each in kernels if each.id in by_id}
    left = defaultdict(list)
    for each in by_id.values():
        left[each.api, each.name, each.architecture].append(each)
    for each in (kernel for kernel in kernels if kernel.id not in partners):
        if namesakes := left[each.api, each.name, each.architecture]:
            partners[each.id] = namesakes.pop(0)
    return partners


def _figures(kernel: Any) -> dict[str, int | None]:
    dynamic = (each.dynamic_shared_bytes for each in kernel.launches)
    return {
        "static_shared_bytes": kernel.static_shared_bytes,
        "dynamic_shared_bytes": max((size for size in dynamic if size is not None), default=None),
        "registers": kernel.registers,
        "private_bytes": kernel.private_bytes,
        "threads_per_block": max(
            (prod(each.block) for each in kernel.launches if None not in each.block), default=None
        ),
    }


def _changes(kernel: Any, earlier: Any) -> Iterator[Change]:
    old = _figures(earlier)
    for figure, after in _figures(kernel).items():
        if (before := old[figure]) is not None and after is not None and after - before:
            yield Change(
                kernel_id=kernel.id, name=kernel.name, figure=figure, before=before, after=after
            )


def _marked(report: ScanReport, earlier: Earlier, partners: Mapping[str, Any]) -> Iterator[Finding]:
    # A build's one file may well be renamed. Among several, only its name tells which it is.
    has_several_files = any(
        len({(each.input, each.member) for each in (*r.kernels, *r.findings)}) > 1
        for r in (report, earlier)
    )

    def key(finding: Any, kernel_id: str | None) -> object:
        subject = subject_of(finding)
        file = PurePath(subject.member or subject.input).name if has_several_files else None
        return subject.about, finding.severity, kernel_id or (file, subject.kernel)

    known = {key(each, each.kernel_id) for each in (*earlier.findings, *earlier.waived)}
    judged = {each.name for each in earlier.devices}
    for finding in report.findings:
        partner = partners.get(finding.kernel_id or "")
        is_new = key(finding, partner.id if partner else finding.kernel_id) not in known
        can_tell = finding.device in judged if finding.device else bool(judged)
        yield replace(finding, is_new=is_new if can_tell else None)
