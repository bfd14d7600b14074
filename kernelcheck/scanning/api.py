"""`kernelcheck.scan`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelcheck.devices.database import DeviceName, find_devices
from kernelcheck.readers.containers import read_modules
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.scanning.selection import select
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.scans import ScanReport

_Path = str | os.PathLike[str]


def scan(
    paths: _Path | Iterable[_Path],
    devices: DeviceName | Iterable[DeviceName] = (),
    *,
    strict: bool = False,
    kernel: str | None = None,
    grid: int | Sequence[int] | None = None,
    block: int | Sequence[int] | None = None,
    dynamic_shared_bytes: int | None = None,
) -> ScanReport:
    """Say whether the kernels in `paths` fit each of `devices`. Nothing in the files is run.

    With no devices the kernels are only listed, and the verdict is `incomplete`. With `strict`,
    a warning fails too. `kernel` is a glob that picks the kernels to scan. `grid`, `block` and
    `dynamic_shared_bytes` supply the sizes that the input does not fix.

    Raises `UsageError` for an unknown device, and `InputError` for a file that is missing,
    damaged or of no known kind.
    """
    selection = select(kernel, grid, block, dynamic_shared_bytes)
    targets = find_devices(devices)
    names = [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    if not names:
        raise UsageError("there is no file to scan")
    spellings = {Path(name): name for name in names}
    modules = {spellings[path]: module for path, module in read_modules(list(spellings)).items()}
    return scan_modules(modules, targets, strict, selection)
