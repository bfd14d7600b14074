"""A MetaSchedule database: two files of JSON Lines. Only TVM can say what a trace builds."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from kernelcheck.support.files import decode_text
from kernelcheck.vocabulary.errors import InputError

WORKLOADS_FILE, RECORDS_FILE = "database_workload.json", "database_tuning_record.json"

_FAILED_SECONDS = 1e10


@dataclass(frozen=True)
class TuningRecord:
    line_number: int
    line: str
    workload: int
    mean_seconds: float
    is_valid: bool
    """Otherwise TVM never applies it."""
    target_kind: str | None


@dataclass(frozen=True)
class Database:
    folder: Path
    workloads: tuple[str, ...]
    records: tuple[TuningRecord, ...]

    @property
    def files(self) -> tuple[Path, Path]:
        return self.folder / WORKLOADS_FILE, self.folder / RECORDS_FILE


def database_folder(path: Path) -> Path | None:
    """If `path` is a database, or one of its files."""
    if path.name in (WORKLOADS_FILE, RECORDS_FILE) and path.is_file():
        return path.parent
    return path if any((path / name).is_file() for name in (WORKLOADS_FILE, RECORDS_FILE)) else None


def read_database(path: Path) -> Database:
    if (folder := database_folder(path)) is None:
        cause = f"has no {WORKLOADS_FILE}" if path.exists() else "does not exist"
        raise InputError(f"{path}: is not a MetaSchedule database: it {cause}")
    workloads = tuple(line for _, line, _ in _rows(folder / WORKLOADS_FILE))
    records = []
    for number, line, row in _rows(folder / RECORDS_FILE):
        try:
            records.append(_record(number, line, row, len(workloads)))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{folder / RECORDS_FILE}: line {number} is no tuning record: {error}"
            ) from None
    return Database(folder, workloads, tuple(records))


def _rows(path: Path) -> Iterator[tuple[int, str, list[Any]]]:
    try:
        lines = decode_text(path.read_bytes()).replace("\r\n", "\n").rstrip().split("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    for number, line in enumerate(lines, 1):
        try:
            yield from [(number, line, json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError):
            is_cut_short = 1 < number == len(lines)  # As when tuning is killed.
            if not is_cut_short:
                raise InputError(f"{path}: line {number} is damaged: it is not JSON") from None


def _record(number: int, line: str, row: list[Any], workload_count: int) -> TuningRecord:
    workload, ((instructions, _), seconds, target, _) = row
    if type(workload) is not int or not 0 <= workload < workload_count:
        raise ValueError(f"it is for workload {workload}, and there are {workload_count}")
    is_scheduled = bool(instructions) and instructions[0][:1] != ["EnterPostproc"]
    is_valid = is_scheduled and any(each != _FAILED_SECONDS for each in seconds or ())
    mean_seconds = fmean(seconds or [_FAILED_SECONDS])
    return TuningRecord(number, line, workload, mean_seconds, is_valid, (target or {}).get("kind"))


def best_first(records: Iterable[TuningRecord]) -> list[TuningRecord]:
    """TVM applies the first, whatever its target."""
    return sorted((each for each in records if each.is_valid), key=lambda each: each.mean_seconds)


def write_database(folder: Path, workloads: Iterable[str], records: Iterable[str]) -> None:
    for name, lines in ((WORKLOADS_FILE, workloads), (RECORDS_FILE, records)):
        (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
