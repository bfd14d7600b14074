"""`kernelcheck.explain`."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from kernelcheck.devices.database import DeviceName, find_devices
from kernelcheck.diagnosis.linker import LINKER_MESSAGES, diagnose_libraries
from kernelcheck.diagnosis.matching import Template, find_messages
from kernelcheck.diagnosis.meanings import Meaning
from kernelcheck.diagnosis.messages import MESSAGES
from kernelcheck.scanning.api import scan
from kernelcheck.support.files import console_text
from kernelcheck.vocabulary.diagnoses import Diagnosis
from kernelcheck.vocabulary.errors import InputError, UsageError
from kernelcheck.vocabulary.findings import Severity
from kernelcheck.vocabulary.scans import ScanReport

_Path = str | os.PathLike[str]


def explain(
    log: str | bytes | os.PathLike[str],
    *,
    module: _Path | None = None,
    devices: DeviceName | Iterable[DeviceName] = (),
) -> tuple[Diagnosis, ...]:
    """Say what the failures in a log mean. A string is the log's text; give a file as a `Path`.

    With `module` and `devices`, the module is scanned to tell what the log does not.
    """
    names = [
        os.fspath(d) for d in ([devices] if isinstance(devices, str | os.PathLike) else devices)
    ]
    if module is not None and not names:
        raise UsageError("a module is scanned for a device; give that too")
    find_devices(names)
    diagnoses = _diagnose(console_text(_read(log)))
    if module is not None and diagnoses:
        report = scan(Path(module), names)
        diagnoses = [each for diagnosis in diagnoses for each in _settled(diagnosis, report)]
    return tuple(dict.fromkeys(_with_names(each, module, names) for each in diagnoses))


def _read(log: str | bytes | os.PathLike[str]) -> bytes:
    if isinstance(log, str):
        return log.encode(errors="replace")
    try:
        return log if isinstance(log, bytes) else Path(log).read_bytes()
    except OSError as error:
        raise InputError(f"{os.fspath(log)!s}: {error.strerror or error}") from error


def _diagnose(text: str) -> list[Diagnosis]:
    families: list[tuple[list[Template], Meaning | None]] = [*MESSAGES, (LINKER_MESSAGES, None)]
    found = list(find_messages(text, families))
    diagnoses = [meaning(fields) for meaning, fields in found if meaning]
    diagnoses += diagnose_libraries([fields for meaning, fields in found if meaning is None])
    # What the log makes certain comes before what it leaves open.
    return sorted(diagnoses, key=lambda diagnosis: diagnosis.rule is None)


def _settled(diagnosis: Diagnosis, report: ScanReport) -> Iterator[Diagnosis]:
    relevant = [
        finding
        for finding in report.findings
        if finding.rule in diagnosis.possible_rules
        and (diagnosis.kernel is None or finding.kernel in (None, diagnosis.kernel))
    ]
    errors = [finding for finding in relevant if finding.severity is Severity.ERROR]
    for each in errors:
        yield Diagnosis(
            possible_rules=(each.rule,),
            kernel=each.kernel,
            used=each.used,
            limit=each.limit,
            message=f"The module shows the cause: {each.message}.",
            remedy=each.remedy,
        )
    if errors:
        return
    risks = [f.message for f in relevant if f.severity is Severity.WARNING]
    is_whole = all(finding.severity is not Severity.UNCHECKED for finding in report.findings)
    said = "no such error" + ("" if is_whole else " in the part that could be checked")
    said += f", but a risk: {'; '.join(risks[:3])}" if risks else ""
    yield replace(
        diagnosis,
        message=f"{diagnosis.message} A scan of the module shows {said}.",
        remedy="on that machine, kernelcheck scan MODULE --live"
        if "--module" in diagnosis.remedy
        else diagnosis.remedy,
    )


def _with_names(diagnosis: Diagnosis, module: _Path | None, devices: list[str]) -> Diagnosis:
    remedy = diagnosis.remedy
    if devices:
        remedy = remedy.replace(
            "--device NAME", " ".join(f"--device {shlex.quote(d)}" for d in devices)
        )
    if module is not None:
        remedy = remedy.replace("MODULE", shlex.quote(os.fspath(module)))
    return replace(diagnosis, remedy=remedy)
