"""What a device is plugged into: its host, its driver and its libraries."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from kernelcheck.devices.releases import cuda_releases, jetpack_releases
from kernelcheck.vocabulary.devices import Device, Platform
from kernelcheck.vocabulary.errors import InputError, UsageError
from kernelcheck.vocabulary.hosts import Host, parse_host
from kernelcheck.vocabulary.releases import version_numbers

_JETSON = Host("aarch64", "linux")


def split_settings(spelling: str) -> tuple[str, dict[str, str]]:
    """`jetson-tx2,jetpack=4.6`. A title may have commas of its own."""
    name, *pairs = re.split(r",\s*(?=\w+=)", spelling)
    settings = dict(pair.split("=", 1) for pair in pairs)
    if unknown := sorted(settings.keys() - _SETTINGS.keys()):
        raise UsageError(f"{spelling}: {unknown[0]} is no setting; they are {', '.join(_SETTINGS)}")
    return name, settings


def with_settings(device: Device, settings: Mapping[str, str]) -> Device:
    """Each takes the place of what the device had. Within a call, the more exact one wins."""
    for key, apply in _SETTINGS.items():
        if key in settings:
            device = replace(device, platform=apply(device.platform, settings[key].strip()))
    return device


def _with_jetpack(platform: Platform, version: str) -> Platform:
    releases = jetpack_releases()
    exact = [release for release in releases if release.version == version]
    matching = exact or [r for r in releases if r.version.removesuffix(" DP") == version]
    if not matching:
        known = ", ".join(dict.fromkeys(release.version.split()[0] for release in releases))
        raise UsageError(f"JetPack {version} is not known; these are: {known}")
    release = matching[-1]
    return platform._replace(
        jetpack=release, cuda_version=release.cuda, driver_version=None, host=_JETSON
    )


def _with_cuda(platform: Platform, version: str) -> Platform:
    if not (match := re.fullmatch(r"([0-9]{1,2}\.[0-9]{1,2})(?:\.[0-9]+)?", version)):
        raise UsageError(f"{version!r} is not a CUDA version such as 12.4")
    return platform._replace(cuda_version=match[1], driver_version=None)


def _with_driver(platform: Platform, version: str) -> Platform:
    if not re.fullmatch(r"[0-9]{3}(?:\.[0-9]{1,4}){0,2}", version):
        raise UsageError(f"{version!r} is not a driver version such as 535 or 535.54.03")
    branch = version_numbers(version)[0]
    reached = [release for release in cuda_releases() if int(release.driver_branch) <= branch]
    if not reached:
        raise UsageError(f"driver {version} is older than any that is known; give --cuda instead")
    return platform._replace(cuda_version=reached[-1].version, driver_version=version)


def _with_host(platform: Platform, text: str) -> Platform:
    try:
        host = parse_host(text)
    except ValueError as error:
        raise UsageError(f"the host {error}, not {text!r}") from None
    # `aarch64` for a Jetson only repeats a part of what is known.
    is_repeated = platform.host and host == Host(platform.host.processor)
    return platform if is_repeated else platform._replace(host=host)


def _with_sysroot(platform: Platform, folder: str) -> Platform:
    if not os.path.isdir(folder):  # noqa: PTH112 (Path raises on a long name)
        raise InputError(f"{folder}: there is no such folder to be the sysroot")
    return platform._replace(sysroot=os.path.realpath(folder))


_SETTINGS: dict[str, Callable[[Platform, str], Platform]] = {
    "jetpack": _with_jetpack,
    "cuda": _with_cuda,
    "driver": _with_driver,
    "host": _with_host,
    "sysroot": _with_sysroot,
}
