"""Every device that has a name."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from kernelcheck.devices import database
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError


def list_devices(words: list[str]) -> list[Device]:
    """Those that match every word, or glob, by a name, an API, a folder or an architecture."""
    shipped = {name: database.shipped_files()[name] for name in database.shipped_devices()}
    files = sorted((shipped | database.own_files()).items(), key=lambda item: _order(item[1]))
    devices = ((database.load_device(name, path), path) for name, path in files)
    found = [device for device, path in devices if all(_matches(w, device, path) for w in words)]
    if not found:
        raise UsageError(f"no device matches {' '.join(words)!r}; with no filter, all are listed")
    return found


def _order(path: Path) -> tuple[str, str]:
    """By folder, and with `sm_90` before `sm_100`."""
    return path.parent.name, re.sub(r"\d+", lambda number: number[0].zfill(9), path.stem)


def _matches(word: str, device: Device, path: Path) -> bool:
    texts = [*database.spellings_of(path), path.parent.name, *device.apis]
    texts += [str(each.architecture) for each in device.limits_by_api.values() if each.architecture]
    plain = database.normalise(word) if not re.search(r"[*?[]", word) else ""
    return any(
        word.lower() in text.lower()
        or fnmatchcase(text.lower(), word.lower())
        # `gtx1080` finds `gtx-1080`, but `apple-m` must not find everything with an `m`.
        or (len(plain) > 3 and plain in database.normalise(text))
        for text in texts
    )
