"""The shipped profiles and the user's own, by any name that people give them."""

import os
import re
import sys
from functools import cache
from pathlib import Path

import platformdirs

from kernelcheck.devices.location import database_folder
from kernelcheck.devices.profiles import Profile, extended, read_profile, to_device
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import InputError, UsageError

FOLDER_VARIABLE = "KERNELCHECK_CONFIG_DIR"
LOCAL = "local"

_FRAGMENTS_FOLDER, _RELEASES_FOLDER = "fragments", "releases"
_OTHER_BRANDS = re.compile(r"\b(?:qualcomm|arm|amd|radeon|apple|intel)\b", re.IGNORECASE)
_BRANDS = re.compile(
    r"\((?:tm|r)\)|\b(?:nvidia|geforce|tesla|qualcomm|arm|amd|radeon|apple|intel)(?![a-z])"
)


def find_profile(name: str) -> Device:
    if name in own_files():
        return load_device(name, own_files()[name])
    # `sm_86.toml` must be the user's file, whatever it is like.
    is_file = name.endswith(".toml")
    if not is_file and (shipped := shipped_name(name)):
        return load_device(shipped, own_files().get(shipped) or shipped_files()[shipped])
    if is_file or os.path.isfile(name):  # noqa: PTH113 (Path raises on a long name)
        return load_device(name, Path(name))
    if own := _own_spellings().get(normalise(name)):
        return load_device(own, own_files()[own])
    raise UsageError(f"unknown device {name!r}; {_suggest(name)}")


def load_device(name: str, path: Path) -> Device:
    return to_device(name, resolve(read_profile(path), path))


def resolve(profile: Profile, path: Path, children: tuple[Path, ...] = ()) -> Profile:
    """With what it extends. `path` is where it is, or would be, saved."""
    if children and path.resolve() in map(Path.resolve, children):
        raise InputError(f"{path}: extends itself, by way of {children[-1]}")
    paths = [_base_path(base, path) for base in profile.get("extends", ())]
    return extended((resolve(read_profile(p), p, (*children, path)) for p in paths), profile)


def _base_path(base: str, child: Path) -> Path:
    if base.endswith(".toml"):
        return child.parent / base
    shipped = base if base in shipped_files() else shipped_name(base)
    own = None if child.is_relative_to(database_folder()) else own_files().get(shipped or base)
    # One that takes a shipped profile's place can still extend that.
    if own and not (shipped and own.resolve() == child.resolve()):
        return own
    if shipped:
        return shipped_files()[shipped]
    raise InputError(f"{child}: extends the unknown device {base!r}; {_suggest(base)}")


def own_folder() -> Path:
    if named := os.environ.get(FOLDER_VARIABLE):
        return Path(named, "devices")
    # platformdirs lets XDG_CONFIG_HOME overrule this folder, which would hide the profiles in it.
    macs = os.path.expanduser("~/Library/Application Support/kernelcheck")  # noqa: PTH111
    folder = (
        macs if sys.platform == "darwin" else platformdirs.user_config_dir("kernelcheck", False)
    )
    return Path(folder, "devices")


def own_files() -> dict[str, Path]:
    try:
        return {path.stem: path for path in sorted(own_folder().glob("*.toml"))}
    except PermissionError:  # A build may run as a user who cannot enter the home folder.
        return {}


def _own_spellings() -> dict[str, str]:
    return {
        normalise(text): name for name, path in own_files().items() for text in spellings_of(path)
    }


@cache
def shipped_files() -> dict[str, Path]:
    paths = database_folder().glob("*/*.toml")
    return {path.stem: path for path in paths if path.parent.name != _RELEASES_FOLDER}


def shipped_devices() -> list[str]:
    return [name for name, path in shipped_files().items() if path.parent.name != _FRAGMENTS_FOLDER]


def shipped_name(name: str) -> str | None:
    path = shipped_files().get(name)
    # Other spellings are inside the files, and reading them all is only worth it on a miss.
    is_exact = path is not None and path.parent.name != _FRAGMENTS_FOLDER
    found = name if is_exact else _spellings().get(normalise(name))
    # Brands are left out of a spelling, but Apple's A10 is not NVIDIA's.
    is_nvidias = found and shipped_files()[found].parent.name == "nvidia"
    return None if is_nvidias and _OTHER_BRANDS.search(name) else found


@cache
def _spellings() -> dict[str, str]:
    names = sorted(shipped_devices())
    return {normalise(text): name for name in names for text in spellings_of(shipped_files()[name])}


def spellings_of(path: Path) -> list[str]:
    profile = read_profile(path)
    return [path.stem, profile.get("title", path.stem), *profile.get("aliases", ())]


def normalise(name: str) -> str:
    """`NVIDIA GeForce GTX 1080`, `GTX1080` and `gtx-1080` are one name."""
    return re.sub(r"[^a-z0-9]", "", _BRANDS.sub("", name.lower()))


def _suggest(name: str) -> str:
    import difflib

    spellings = _spellings() | {normalise(own): own for own in own_files()}
    wanted = normalise(name)
    partial = [text for text in spellings if wanted and wanted in text]
    close = difflib.get_close_matches(wanted, spellings, n=8, cutoff=0.0)
    names = list(dict.fromkeys(spellings[text] for text in (*partial, *close)))[:5]
    return f"the closest are {', '.join(names)}. `kernelcheck devices list` shows them all"
