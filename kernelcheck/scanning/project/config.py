"""A project's settings: `kernelcheck.toml`, or `[tool.kernelcheck]` in `pyproject.toml`."""

import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from kernelcheck.devices.database import LOCAL, DeviceName, own_files, shipped_devices, shipped_name
from kernelcheck.devices.platforms import split_settings
from kernelcheck.scanning.project.selection import given_launch
from kernelcheck.support.files import decode_text
from kernelcheck.support.spelling import suggestion
from kernelcheck.vocabulary.errors import InputError, UsageError
from kernelcheck.vocabulary.findings import Rule
from kernelcheck.vocabulary.policies import GivenLaunch, KernelBudget, Policy, Waiver

FORMAT_VERSION = 1

Config = str | os.PathLike[str] | bool | Policy | None
_Keys = Mapping[str, tuple[type, ...]]

_OWN_FILE, _SHARED_FILE = "kernelcheck.toml", "pyproject.toml"
_TEXT, _NUMBER, _SIZES = (str,), (int,), (int, list)
_KIND_WORDS = {
    str: "text in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
_TOP_KEYS: _Keys = {
    "format_version": _NUMBER,
    "devices": (list, str),
    "fleets": (dict,),
    "strict": (bool,),
    **dict.fromkeys(("launches", "budgets", "waivers"), (list,)),
}
_LAUNCH_KEYS: _Keys = {
    "kernel": _TEXT,
    "block": _SIZES,
    "grid": _SIZES,
    "dynamic_shared_bytes": _NUMBER,
}
_FIGURES = ("shared_bytes", "threads_per_block", "registers", "private_bytes")
_BUDGET_KEYS: _Keys = {"kernel": _TEXT, "device": _TEXT, **dict.fromkeys(_FIGURES, _NUMBER)}
_WAIVER_KEYS: _Keys = dict.fromkeys(("rule", "reason", "kernel", "device", "input"), _TEXT)


def load_policy(config: Config) -> Policy:
    """True looks in the current folder, and then in each above it. False is no settings."""
    if isinstance(config, Policy):
        return config
    path = find_settings(Path()) if config is True else Path(config) if config else None
    if path is None:
        return Policy()
    try:
        table = _read(path)
        if table is None:
            raise ValueError("it has no [tool.kernelcheck]")
        return _policy(table, path)
    except (ValueError, UsageError) as error:
        raise InputError(f"{path}: {error}") from error


def device_names(policy: Policy, names: DeviceName | Iterable[DeviceName]) -> list[DeviceName]:
    """With no names, the project's own. A fleet stands for its devices, and hands on settings."""
    listed = [names] if isinstance(names, str | os.PathLike) else list(names)
    found: list[DeviceName] = []
    for spelling in listed or policy.devices:
        name, _ = split_settings(os.fspath(spelling))
        settings = os.fspath(spelling).removeprefix(name)
        found += [each + settings for each in policy.fleets.get(name, ())] or [spelling]
    return found


def find_settings(start: Path) -> Path | None:
    """In `start`, or the nearest folder above it."""
    for levels, folder in enumerate((start.absolute(), *start.absolute().parents)):
        spelt = folder if start.is_absolute() else Path(start, *[os.pardir] * levels)
        found = [path for name in (_OWN_FILE, _SHARED_FILE) if _has_settings(path := spelt / name)]
        if len(found) > 1:
            raise InputError(
                f"{folder}: {_OWN_FILE} and {_SHARED_FILE} both have settings; keep one"
            )
        if found:
            return found[0]
    return None


def _has_settings(path: Path) -> bool:
    """Another tool's broken file is not our concern, unless it speaks of us."""
    if path.name == _OWN_FILE or not os.path.isfile(path):  # noqa: PTH113 (Path raises if denied)
        return os.path.lexists(path) and path.name == _OWN_FILE
    try:
        return _read(path) is not None
    except ValueError:
        return os.access(path, os.R_OK) and "kernelcheck" in decode_text(path.read_bytes())


def _read(path: Path) -> object:
    try:
        document = tomllib.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise ValueError(error.strerror or error) from error
    tools = document.get("tool")
    own = tools.get("kernelcheck") if isinstance(tools, dict) else None
    stray = sorted(document.keys() & _TOP_KEYS.keys()) if own is not None else []
    if stray:
        raise ValueError(
            f"{stray[0]} is outside [tool.kernelcheck]; write tool.kernelcheck.{stray[0]}"
        )
    is_only_a_section = document.keys() == {"tool"} and own is not None
    return own if path.name == _SHARED_FILE or is_only_a_section else document


def _policy(table: Any, path: Path) -> Policy:
    version = table.get("format_version", FORMAT_VERSION) if isinstance(table, dict) else None
    if type(version) is int and version != FORMAT_VERSION:
        raise ValueError(
            f"its format_version is {version}, and this release reads {FORMAT_VERSION}"
        )
    _check_keys(table, _TOP_KEYS, "the settings")
    fleets = {
        name: _devices(members, f"the fleet {name}", path)
        for name, members in table.get("fleets", {}).items()
    }
    budgets = _entries(table, "budgets", _BUDGET_KEYS)
    waivers = _entries(table, "waivers", _WAIVER_KEYS)
    for entry, place in (*budgets, *waivers):
        _check_device(entry, place, fleets)
    return Policy(
        path=str(path),
        devices=_devices(table["devices"], "devices", path) if "devices" in table else (),
        fleets={name: _flattened(name, fleets, ()) for name in fleets},
        strict=table.get("strict", False),
        launches=tuple(_launch(*each) for each in _entries(table, "launches", _LAUNCH_KEYS)),
        budgets=tuple(_budget(*each) for each in budgets),
        waivers=tuple(_waiver(*each) for each in waivers),
    )


def _check_keys(table: object, keys: _Keys, place: str) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{place} must be a table")
    for key, value in table.items():
        if key not in keys:
            raise ValueError(f"unknown key {key!r} in {place}; {suggestion(key, keys)}")
        if type(value) not in keys[key]:
            kinds = " or ".join(_KIND_WORDS[kind] for kind in keys[key])
            hint = ", with double brackets round each entry's heading" * isinstance(value, dict)
            raise ValueError(f"{key} in {place} must be {kinds}{hint}")


def _entries(table: Mapping[str, Any], name: str, keys: _Keys) -> list[tuple[Any, str]]:
    entries = [(each, f"entry {n} of {name}") for n, each in enumerate(table.get(name, ()), 1)]
    for entry, place in entries:
        _check_keys(entry, keys, place)
    return entries


def _devices(value: Any, place: str, path: Path) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{place} must be one or more names in quotes")
    return tuple(_beside(path, name) for name in names)


def _beside(path: Path, spelling: str) -> str:
    """Profiles and sysroots are found from the file, and not from wherever the command runs."""
    name, settings = split_settings(spelling)
    if "sysroot" in settings:
        settings["sysroot"] = str(path.parent / settings["sysroot"])
    name = str(path.parent / name) if name.endswith(".toml") else name
    return ",".join([name, *(f"{key}={value}" for key, value in settings.items())])


def _flattened(
    name: str, fleets: Mapping[str, tuple[str, ...]], outer: tuple[str, ...]
) -> tuple[str, ...]:
    if name in outer:
        raise ValueError(f"the fleet {name} holds itself")
    found: list[str] = []
    for spelling in fleets[name]:
        inner = split_settings(spelling)[0]
        members = _flattened(inner, fleets, (*outer, name)) if inner in fleets else [inner]
        found += [each + spelling.removeprefix(inner) for each in members]
    return tuple(found)


def _check_device(entry: Mapping[str, Any], place: str, fleets: Collection[str]) -> None:
    name = split_settings(entry.get("device", "*"))[0]
    is_glob_or_file = any(mark in name for mark in ("*", "?", "[", ".toml"))
    if is_glob_or_file or name in fleets or name.partition(":")[0] == LOCAL:
        return
    if not (shipped_name(name) or name in own_files()):
        known = [*fleets, *own_files(), *shipped_devices()]
        raise ValueError(f"unknown device {name!r} in {place}; {suggestion(name, known)}")


def _launch(entry: Mapping[str, Any], place: str) -> GivenLaunch:
    launch = given_launch(*map(entry.get, ("grid", "block", "dynamic_shared_bytes")))
    if "kernel" not in entry or launch is None:
        raise ValueError(f"{place} needs a kernel, and a block, grid or dynamic_shared_bytes")
    return GivenLaunch(entry["kernel"], launch)


def _budget(entry: Mapping[str, Any], place: str) -> KernelBudget:
    if min((entry[key] for key in _FIGURES if key in entry), default=-1) < 0:
        raise ValueError(f"{place} needs one or more of {', '.join(_FIGURES)}, each 0 or more")
    return KernelBudget(**entry)


def _waiver(entry: Mapping[str, Any], place: str) -> Waiver:
    if "rule" not in entry or not entry.get("reason", "").strip():
        raise ValueError(f"{place} needs a rule, and a reason that says why it is safe to accept")
    if (rule := entry["rule"]) not in (known := [*map(str, Rule)]):
        raise ValueError(f"unknown rule {rule!r} in {place}; {suggestion(rule, known)}")
    return Waiver(**{**entry, "rule": Rule(rule)})
