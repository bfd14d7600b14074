"""The tables of CUDA and JetPack releases."""

import tomllib
from functools import cache
from typing import Any

from kernelcheck.devices.location import database_folder
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.releases import CudaRelease, JetpackRelease, version_numbers


@cache
def cuda_releases() -> list[CudaRelease]:
    return [CudaRelease(**row) for row in _rows("cuda")]


@cache
def jetpack_releases() -> list[JetpackRelease]:
    return [JetpackRelease(**row) for row in _rows("jetpack")]


def _rows(name: str) -> list[dict[str, Any]]:
    text = (database_folder() / "releases" / f"{name}.toml").read_text(encoding="utf-8")
    return list(tomllib.loads(text)["release"])


def describe_toolkits(first: str, last: str | None) -> str:
    """Such as "CUDA 11.1 (PTX 7.1, Linux driver 455.23) to 12.9"."""
    known = (r for r in cuda_releases() if version_numbers(r.version) == version_numbers(first))
    release = next(known, None)
    driver = release and (release.linux_driver or release.driver_branch)
    needs = f" (PTX {release.ptx}, Linux driver {driver})" if release else ""
    return f"CUDA {first}{needs} " + (f"to {last}" if last else "or later")


def release_notes(device: Device) -> list[str]:
    notes = []
    if device.cuda and device.cuda.first_toolkit:
        toolkits = describe_toolkits(device.cuda.first_toolkit, device.cuda.last_toolkit)
        notes.append(f"Code for it is built with {toolkits}.")
    if jetpacks := [release for release in jetpack_releases() if device.name in release.boards]:
        ends = dict.fromkeys(f"{r.version} (CUDA {r.cuda})" for r in (jetpacks[0], jetpacks[-1]))
        notes.append(f"Of the JetPack releases from 4.4, it runs {' to '.join(ends)}.")
    return notes
