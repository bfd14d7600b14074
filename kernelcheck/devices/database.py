"""Find a device by any name that people give it."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from kernelcheck.devices.profiles import Profile, merge, read_profile, to_device
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import InputError, UsageError

DeviceName = str | os.PathLike[str]

_FRAGMENTS_FOLDER = "fragments"
_BRANDS = re.compile(
    r"\((?:tm|r)\)|\b(?:nvidia|geforce|tesla|qualcomm|arm|amd|radeon|apple)(?![a-z])"
)


def find_devices(names: DeviceName | Iterable[DeviceName]) -> tuple[Device, ...]:
    listed = [names] if isinstance(names, str | os.PathLike) else names
    return tuple(dict.fromkeys(_find_device(os.fspath(name)) for name in listed))


def _find_device(name: str) -> Device:
    if shipped := _shipped_name(name):
        return to_device(shipped, _resolve(shipped_files()[shipped]))
    path = Path(name)
    if path.suffix == ".toml" or os.path.isfile(name):  # noqa: PTH113 (Path raises on a long name)
        return to_device(name, _resolve(path))
    if name == "local":
        raise UsageError("this release cannot query the local device; name it, as in gtx-1080")
    raise UsageError(f"unknown device {name!r}; {_suggest(name)}")


def _resolve(path: Path) -> Profile:
    profile = read_profile(path)
    inherited: Profile = {}
    for base in profile.get("extends", ()):
        shipped = base if base in shipped_files() else _shipped_name(base)
        if shipped is None:
            raise InputError(f"{path}: extends the unknown device {base!r}; {_suggest(base)}")
        inherited = merge(inherited, _resolve(shipped_files()[shipped]))
    return merge(inherited, profile)


@cache
def shipped_files() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel has the database inside the package, and a checkout has it alongside.
    root = (
        package / "device_db" if (package / "device_db").is_dir() else package.parent / "device_db"
    )
    return {path.stem: path for path in sorted(root.glob("*/*.toml"))}


def shipped_devices() -> list[str]:
    return [name for name, path in shipped_files().items() if path.parent.name != _FRAGMENTS_FOLDER]


def _shipped_name(name: str) -> str | None:
    # Other spellings are inside the files, and reading them all is only worth it on a miss.
    return name if name in shipped_devices() else _spellings().get(normalise(name))


@cache
def _spellings() -> dict[str, str]:
    return {normalise(text): name for name in shipped_devices() for text in spellings_of(name)}


def spellings_of(name: str) -> list[str]:
    profile = read_profile(shipped_files()[name])
    return [name, profile["title"], *profile.get("aliases", ())]


def normalise(name: str) -> str:
    """`NVIDIA GeForce GTX 1080`, `GTX1080` and `gtx-1080` are one name."""
    return re.sub(r"[^a-z0-9]", "", _BRANDS.sub("", name.lower()))


def _suggest(name: str) -> str:
    import difflib

    spellings, wanted = _spellings(), normalise(name)
    partial = [text for text in spellings if wanted and wanted in text]
    close = difflib.get_close_matches(wanted, spellings, n=8, cutoff=0.0)
    names = list(dict.fromkeys(spellings[text] for text in (*partial, *close)))[:5]
    return (
        f"the closest are {', '.join(names)}. An architecture (sm_86) or a .toml profile also works"
    )
