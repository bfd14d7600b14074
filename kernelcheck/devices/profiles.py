"""The TOML profile format, which the shipped database and users' own files share."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from kernelcheck.devices.platforms import with_settings
from kernelcheck.support.files import decode_text
from kernelcheck.support.spelling import suggestion
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import (
    CudaLimits,
    Device,
    Extensions,
    HipLimits,
    Multiprocessor,
    OpenclLimits,
)
from kernelcheck.vocabulary.errors import InputError, UsageError
from kernelcheck.vocabulary.hosts import parse_host
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import Api

FORMAT_VERSION = 1

_NOT_INHERITED = ("title", "aliases", "extends", "facts")

Profile = dict[str, Any]
"""A file's tables, with every value checked and converted."""


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("must be a whole number, 0 or more")
    return value


def _positive(value: object) -> int:
    if _count(value) == 0:
        raise ValueError("must be 1 or more")
    return _count(value)


def _extent(value: object) -> Extent:
    if not isinstance(value, list) or len(value) != 3:
        raise ValueError("must be three numbers, for x, y and z")
    return _count(value[0]), _count(value[1]), _count(value[2])


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text in quotes")
    return value


def _texts(value: object) -> list[str]:
    return [_text(item) for item in value] if isinstance(value, list) else [_text(value)]


def _apis(value: object) -> frozenset[Api]:
    names = _texts(value)
    if not set(names) <= set(Api):
        raise ValueError(f"must list some of: {', '.join(Api)}")
    return frozenset(map(Api, names))


def _architecture(value: object) -> Architecture:
    try:
        return Architecture(Architecture.parse(_text(value)).number)
    except ValueError:
        raise ValueError('must be an architecture such as "sm_86"') from None


def _version(value: object) -> str:
    if not re.fullmatch(r"[0-9]{1,4}\.[0-9]{1,4}", _text(value)):
        raise ValueError('must be a version such as "12.8"')
    return _text(value)


def _amd_architecture(value: object) -> str:
    if not re.fullmatch(r"gfx[0-9a-f]{3,4}", _text(value)):
        raise ValueError('must be an architecture such as "gfx90a"')
    return _text(value)


def _extension_flags(value: object) -> dict[str, bool]:
    if not isinstance(value, dict) or not all(
        name.startswith("cl_") and name.isidentifier() for name in value
    ):
        raise ValueError("must be a table of entries such as cl_khr_fp16 = true")
    return {name: _flag(flag) for name, flag in value.items()}


_Schema = Mapping[str, "Callable[[object], object] | _Schema"]

_LIMIT_KEYS: _Schema = {
    "shared_bytes_per_block": _count,
    "max_threads_per_block": _count,
    "max_block": _extent,
    "max_grid": _extent,
    "private_bytes_per_thread": _count,
    "constant_bytes": _count,
    "parameter_bytes": _count,
    "inferred": _flag,
}
_MULTIPROCESSOR_KEYS = (
    "registers",
    "partitions",
    "shared_bytes",
    "shared_unit_bytes",
    "max_warps",
    "max_blocks",
)
_KEYS: _Schema = {
    "format_version": _count,
    "title": _text,
    "aliases": _texts,
    "extends": _texts,
    "sources": _texts,
    "absent_apis": _apis,
    "host": lambda value: parse_host(_text(value)),
    "usual_hosts": lambda value: tuple(map(parse_host, _texts(value))),
    **dict.fromkeys(("cuda_version", "driver_version", "jetpack"), _text),
    "cuda": {
        **_LIMIT_KEYS,
        "architecture": _architecture,
        "optin_shared_bytes_per_block": _count,
        "registers_per_block": _count,
        "registers_per_thread": _count,
        "first_toolkit": _version,
        "last_toolkit": _version,
        "multiprocessor": {
            **dict.fromkeys(_MULTIPROCESSOR_KEYS, _positive),
            "reserved_shared_bytes": _count,
            "barriers": _positive,
        },
    },
    "opencl": {
        **_LIMIT_KEYS,
        "extensions": _extension_flags,
        "driver_shared_bytes": _count,
        "driver_lowers_thread_limit": _flag,
        "driver_understates_thread_limit": _flag,
        "max_required_threads_per_block": _count,
        "older_driver_parameter_bytes": _count,
    },
    "hip": {**_LIMIT_KEYS, "architecture": _amd_architecture},
    "facts": {
        **dict.fromkeys(("name", "type", "opencl_driver", "opencl_c_version"), _text),
        **dict.fromkeys(
            ("local_memory_type", "max_image_2d", "cuda_driver", "cuda_runtime"), _text
        ),
        **dict.fromkeys(
            ("compute_units", "max_constant_arguments", "max_allocation_bytes"), _count
        ),
        **dict.fromkeys(("shared_bytes_per_multiprocessor", "threads_per_multiprocessor"), _count),
    },
}


def read_profile(path: Path) -> Profile:
    try:
        table = tomllib.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: is not a TOML device profile: {error}; "
            "`kernelcheck devices import` makes one from the output of clinfo or deviceQuery"
        ) from error
    return check_profile(table, path)


def check_profile(table: Mapping[str, object], path: Path | str) -> Profile:
    version = table.get("format_version")
    if version is None:
        raise InputError(f"{path}: a device profile needs format_version = {FORMAT_VERSION}")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format_version = {version!r}, and this kernelcheck reads {FORMAT_VERSION}"
        )
    return _convert(table, _KEYS, path, prefix="")


def _convert(
    table: Mapping[str, object], schema: _Schema, path: Path | str, prefix: str
) -> Profile:
    profile: Profile = {}
    for key, value in table.items():
        rule = schema.get(key)
        if rule is None:
            raise InputError(f"{path}: unknown key {prefix}{key}; {suggestion(key, schema)}")
        if callable(rule):
            try:
                profile[key] = rule(value)
            except ValueError as error:
                raise InputError(f"{path}: {prefix}{key} {error}, not {value!r}") from None
        elif isinstance(value, dict):
            profile[key] = _convert(value, rule, path, f"{prefix}{key}.")
        else:
            raise InputError(f"{path}: {prefix}{key} must be a table, written [{prefix}{key}]")
    return profile


def _merge(base: Profile, overrides: Profile) -> Profile:
    return base | {
        key: _merge(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in overrides.items()
    }


def extended(bases: Iterable[Profile], profile: Profile) -> Profile:
    """It takes their limits and their sources, but not what only describes them."""
    parts = [{k: v for k, v in base.items() if k not in _NOT_INHERITED} for base in bases]
    sources = [source for part in (profile, *parts) for source in part.get("sources", ())]
    return reduce(_merge, [*parts, profile, {"sources": list(dict.fromkeys(sources))}])


def to_device(name: str, profile: Profile) -> Device:
    keys = {"cuda": "cuda_version", "driver": "driver_version", "jetpack": "jetpack"}
    settings = {setting: profile[key] for setting, key in keys.items() if key in profile}
    try:
        return with_settings(_with_limits(name, profile), settings)
    except UsageError as error:
        raise InputError(f"{name}: {error}") from error


def _with_limits(name: str, profile: Profile) -> Device:
    return Device(
        name=name,
        cuda=_cuda_limits(name, profile["cuda"]) if "cuda" in profile else None,
        opencl=_opencl_limits(profile["opencl"]) if "opencl" in profile else None,
        hip=HipLimits(**profile["hip"]) if "hip" in profile else None,
        absent_apis=profile.get("absent_apis", frozenset()),
        host=profile.get("host"),
        usual_hosts=profile.get("usual_hosts", ()),
        title=profile.get("title", name),
        sources=tuple(profile.get("sources", ())),
        facts=profile.get("facts", {}),
    )


def _cuda_limits(name: str, table: Profile) -> CudaLimits:
    if "multiprocessor" not in table:
        return CudaLimits(**table)
    if missing := [key for key in _MULTIPROCESSOR_KEYS if key not in table["multiprocessor"]]:
        raise InputError(f"{name}: cuda.multiprocessor lacks {', '.join(missing)}")
    fields: Profile = table | {"multiprocessor": Multiprocessor(**table["multiprocessor"])}
    return CudaLimits(**fields)


def _opencl_limits(table: Profile) -> OpenclLimits:
    flags = table.get("extensions", {})
    present = frozenset(name for name, flag in flags.items() if flag)
    fields: Profile = table | {"extensions": Extensions(present, frozenset(flags) - present)}
    return OpenclLimits(**fields)
