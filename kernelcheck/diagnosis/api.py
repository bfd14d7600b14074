"""`kernelcheck.explain`."""

import os
from collections.abc import Iterable
from pathlib import Path

from kernelcheck.devices.lookup import DeviceName, find_devices
from kernelcheck.diagnosis.linker import LINKER_MESSAGES, diagnose_link
from kernelcheck.diagnosis.loader import LOADER_MESSAGES
from kernelcheck.diagnosis.matching import find_messages
from kernelcheck.diagnosis.meanings import Meaning
from kernelcheck.diagnosis.message_patterns import Template
from kernelcheck.diagnosis.messages import MESSAGES, VAGUE_MESSAGES
from kernelcheck.diagnosis.readings import Reading
from kernelcheck.diagnosis.scan_evidence import settle
from kernelcheck.scanning.api import scan
from kernelcheck.support.files import PathName, console_text, listed_names
from kernelcheck.vocabulary.diagnoses import Diagnosis
from kernelcheck.vocabulary.errors import InputError, UsageError


def explain(
    log: str | bytes | os.PathLike[str],
    *,
    module: PathName | None = None,
    devices: DeviceName | Iterable[DeviceName] = (),
) -> tuple[Diagnosis, ...]:
    """Say what the failures in a log mean. A string is the log's text; give a file as a `Path`.

    With `module` and `devices`, the module is scanned to tell what the log does not.
    """
    names = listed_names(devices)
    if module is not None and not names:
        raise UsageError("a module is scanned for a device; give that too")
    find_devices(names)
    diagnoses = _diagnose(console_text(_read(log)))
    if module is not None and diagnoses:
        report = scan(Path(module), names)
        diagnoses = [each for diagnosis in diagnoses for each in settle(diagnosis, report)]
    log_path = os.fspath(log) if isinstance(log, os.PathLike) else None
    module_path = None if module is None else os.fspath(module)
    return tuple(each.diagnosis(log_path, module_path, names) for each in dict.fromkeys(diagnoses))


def _read(log: str | bytes | os.PathLike[str]) -> bytes:
    if isinstance(log, str):
        return log.encode(errors="replace")
    try:
        return log if isinstance(log, bytes) else Path(log).read_bytes()
    except OSError as error:
        raise InputError(f"{os.fspath(log)!s}: {error.strerror or error}") from error


def _diagnose(text: str) -> list[Reading]:
    # lld's words for an undefined symbol hold the loader's, so the linker's come first.
    families: list[tuple[list[Template], Meaning | None]] = [(LINKER_MESSAGES, None)]
    families += [*MESSAGES, *LOADER_MESSAGES, *VAGUE_MESSAGES]
    vague_meanings = {meaning for _, meaning in VAGUE_MESSAGES}
    exact: dict[Reading, None] = {}
    vague: dict[Reading, None] = {}
    complaints = []
    for meaning, fields in find_messages(text, families):
        if meaning is None:
            complaints.append(fields)
        else:
            (vague if meaning in vague_meanings else exact)[meaning(fields)] = None
    diagnoses = [*exact, *diagnose_link(complaints)]
    explained = {rule for each in diagnoses for rule in each.possible_rules}
    diagnoses += [each for each in vague if explained.isdisjoint(each.possible_rules)]
    # What the log makes certain comes before what it leaves open.
    return sorted(diagnoses, key=lambda diagnosis: len(diagnosis.possible_rules) != 1)
