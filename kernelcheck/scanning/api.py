"""`kernelcheck.scan`."""

import os
from collections.abc import Iterable
from pathlib import Path

from kernelcheck.devices.database import DeviceName, find_devices
from kernelcheck.readers.containers import read_module
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.scans import ScanReport

_Path = str | os.PathLike[str]


def scan(
    paths: _Path | Iterable[_Path],
    devices: DeviceName | Iterable[DeviceName] = (),
    *,
    strict: bool = False,
) -> ScanReport:
    """Say whether the kernels in `paths` fit each of `devices`. Nothing in the files is run.

    With no devices the kernels are only listed, and the verdict is `incomplete`. With `strict`,
    a warning fails too.

    Raises `UsageError` for an unknown device, and `InputError` for a file that is missing,
    damaged or of no known kind.
    """
    targets = find_devices(devices)
    names = [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    if not names:
        raise UsageError("there is no file to scan")
    return scan_modules({name: read_module(Path(name)) for name in names}, targets, strict)
