"""From the names that a user gives to devices, with their settings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from kernelcheck.devices.consistency import check_consistency
from kernelcheck.devices.database import LOCAL, find_profile, load_device, shipped_files
from kernelcheck.devices.platforms import split_settings, with_settings
from kernelcheck.vocabulary.devices import Device

DeviceName = str | os.PathLike[str]


def find_devices(
    names: DeviceName | Iterable[DeviceName], settings: Mapping[str, str] | None = None
) -> tuple[Device, ...]:
    """`settings` hold for all, under any of a device's own, as in `jetson-tx2,jetpack=4.6`."""
    listed = [names] if isinstance(names, str | os.PathLike) else names
    found: dict[str, Device] = {}
    for spelling in dict.fromkeys(os.fspath(name) for name in listed):
        name, own = split_settings(spelling)
        for plain in _find(name):
            device = with_settings(with_settings(plain, settings or {}), own)
            check_consistency(device, _shipped_device)
            if found.get(device.name, device) != device:
                device = replace(
                    device, name=device.name + (spelling.removeprefix(name) or ",plain")
                )
            found[device.name] = device
    return tuple(found.values())


@cache
def _shipped_device(name: str) -> Device | None:
    path = shipped_files().get(name)
    return load_device(name, path) if path else None


def _find(name: str) -> list[Device]:
    if name.partition(":")[0] == LOCAL:
        from kernelcheck.devices.local import local_devices

        return local_devices(name)
    return [find_profile(name)]
