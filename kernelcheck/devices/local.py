"""This machine's devices."""

import platform
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from kernelcheck.devices.database import LOCAL
from kernelcheck.devices.describing import Table, describe
from kernelcheck.devices.saving import as_device, slug
from kernelcheck.drivers.access import DEFAULT_QUERY_SECONDS, query
from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.driver_replies import Answers, DriverStatus
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.hosts import parse_host


@dataclass(frozen=True)
class Probe:
    tables: list[Table]
    devices: list[Device]
    statuses: list[DriverStatus]


def probe(time_limit_seconds: float = DEFAULT_QUERY_SECONDS) -> Probe:
    """An NVIDIA GPU answers through both drivers, and becomes one device."""
    by_device: dict[tuple[str, int], list[tuple[int, Answers]]] = defaultdict(list)
    statuses = []
    for api in (each for each in Api if traits_of(each).driver):
        found, status = query(api, time_limit_seconds)
        statuses.append(status)
        seen: Counter[str] = Counter()
        for number, answers in enumerate(found):
            name = answers.values.get("NAME", "").strip()
            seen[name] += 1
            by_device[name, seen[name]].append((number, answers))

    tables, devices = [], []
    for (_, copy), parts in by_device.items():
        table = describe("Asked of the device's driver", *(answers for _, answers in parts))
        table |= _this_host()
        name = f"{LOCAL}:{slug(table)}" + (f"-{copy}" if copy > 1 else "")
        numbers = {answers.api: number for number, answers in parts}
        tables.append(table)
        devices.append(replace(as_device(name, table), local_numbers=numbers))
    return Probe(tables, devices, statuses)


def _this_host() -> Table:
    triple = f"{platform.machine()}-{platform.system()}".lower()
    try:
        parse_host(triple)
    except ValueError:
        return {}
    return {"host": triple}


def local_devices(name: str) -> list[Device]:
    """`local` is every GPU or, with none, every other device. `local:NAME` is one."""
    found = probe()
    said = "; ".join(f"{status.api.label}: {status.message}" for status in found.statuses)
    if name != LOCAL:
        if named := [device for device in found.devices if device.name == name]:
            return named
        others = ", ".join(device.name for device in found.devices) or "none"
        raise UsageError(f"this machine has no {name}; it has {others} ({said})")
    # Judging only what did answer, perhaps the CPU, would pass kernels that the GPU refuses.
    if any(status.has_failed for status in found.statuses):
        raise UsageError(f"this machine's devices cannot all be told ({said}); name one instead")
    if not found.devices:
        raise UsageError(f"this machine has no device ({said}); name one, as in gtx-1080")
    gpus = [device for device in found.devices if device.facts.get("type") == "GPU"]
    return gpus or found.devices
