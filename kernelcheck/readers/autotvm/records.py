"""The records of a log, in versions 0.1 and 0.2, and which of them TVM would apply."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import isnan
from statistics import fmean
from typing import Any

from kernelcheck.readers.binary import DamagedError
from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.apis import Api

_RECORD = re.compile(r'\s*+\{.*?"(?:i|input)"\s*+:\s*+\[\s*+"[^"]*+"\s*+,\s*+"')
_OPENING = re.compile(r'\{"(?:(?:input|i|r|result)": ?\[|v":)')
_PICKLED = re.compile(r"[a-z][^\t]*+(?:\t[\w+/]{8,}+=*+){3}")
_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")
_OPTION = re.compile(r"(?<!\S)--?(model|keys|device)=['\"]?([^\s'\"]++)")
_APIS = {kind: api for api in Api for kind in traits_of(api).tvm_targets}

Contest = tuple[str, str, str]
"""For each workload, TVM keeps a best record for each model of device and each key of a target."""


@dataclass(frozen=True)
class Record:
    line_number: int
    version: str
    target: str
    task: str
    arguments: list[Any]
    knobs: dict[str, Any]
    workload_key: str
    """Records with the same one are rivals."""
    mean_seconds: float
    has_failed: bool
    document: dict[str, Any] = field(repr=False)

    @property
    def kind(self) -> str:
        return self.target.partition(" ")[0]

    @property
    def api(self) -> Api | None:
        """None for a CPU's."""
        return _APIS.get(self.kind)

    @property
    def model(self) -> str | None:
        model = dict(_OPTION.findall(self.target)).get("model")
        return None if model == "unknown" else model

    def contests(self) -> list[Contest]:
        """In the order in which TVM looks for a record when it builds for this one's target."""
        options = dict(_OPTION.findall(self.target))
        own_keys = ["cuda" if self.kind == "nvptx" else self.kind, *["gpu"] * bool(self.api)]
        keys = [options.get("device"), *options.get("keys", ",".join(own_keys)).split(",")]
        names = [("model", self.model), *(("key", key) for key in keys)]
        return [(kind, name, self.workload_key) for kind, name in names if name]


@dataclass(frozen=True)
class Log:
    lines: list[str]
    """With their ends."""
    records: list[Record]
    damaged: list[int]
    """The numbers of the lines that are no record, comment or blank."""

    @property
    def damaged_inside(self) -> list[int]:
        """A last line is cut short when tuning is killed, and then nothing is lost with it."""
        last = max((n for n, line in enumerate(self.lines, 1) if has_content(line)), default=0)
        return [n for n in self.damaged if n < last or _is_whole(self.lines[n - 1])]


def is_log(text: str) -> bool:
    first = next((line for line in _lines(text) if has_content(line)), "")
    return bool(_RECORD.match(first) or _PICKLED.match(first))


def read_log(text: str) -> Log:
    lines = list(_lines(text))
    records, damaged = [], []
    for number, line in enumerate(lines, 1):
        if _PICKLED.match(line):
            raise DamagedError(
                f"line {number} is in AutoTVM's pickle form, which is not read, since that would "
                "run it; have TVM write the log as JSON"
            )
        try:
            records += [parse_record(line, number)] if has_content(line) else []
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            damaged.append(number)
    return Log(lines, records, damaged)


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _is_whole(line: str) -> bool:
    """Or it runs on into a whole record, as where tuning was killed and then resumed."""
    return line.count("{") == line.count("}") or bool(_OPENING.search(line, 1))


def parse_record(line: str, number: int) -> Record:
    document = json.loads(line)
    if "i" in document:
        target, task, arguments, _, workload, config = document["i"]
        version, entity, result = "0.1", config["e"], document["r"]
        task = f"{task}.{config['t']}" if config.get("t") else task
    else:
        target, task, arguments, _ = document["input"]
        version, entity, result = "0.2", document["config"]["entity"], document["result"]
        workload = [task, arguments]
    if not (isinstance(target, str) and isinstance(task, str) and isinstance(arguments, list)):
        raise TypeError("it has no target, task and arguments")
    has_failed = result[1] != 0
    seconds = 0.0 if has_failed else fmean(result[0])
    if isnan(seconds):
        raise ValueError("its cost is not a number")
    knobs = {name: value for name, _, value in entity}
    key = json.dumps(workload)
    return Record(
        number, version, target, task, arguments, knobs, key, seconds, has_failed, document
    )


def applied(records: Iterable[Record]) -> list[Record]:
    """Those that some target would get, in the order of the log."""
    found = {record.line_number: record for record in winners(records).values()}
    return [found[number] for number in sorted(found)]


def winners(records: Iterable[Record]) -> dict[Contest, Record]:
    """The fastest in each contest, and of equals the first."""
    best: dict[Contest, Record] = {}
    for record in records:
        for contest in () if record.has_failed else record.contests():
            if contest not in best or record.mean_seconds < best[contest].mean_seconds:
                best[contest] = record
    return best
