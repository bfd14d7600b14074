"""Which processor and system a module is built for."""

import platform
import re
from collections.abc import Sequence
from contextlib import suppress

from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.hosts import Host, parse_host

_TRIPLE = re.compile(r"\w+(-[\w.]+){2,3}")
_HOSTS_OF_SUFFIXES = {
    **dict.fromkeys((".dll", ".lib"), Host("x86_64", "windows")),
    ".dylib": Host("aarch64", "macos"),
}


def host_triple(
    devices: Sequence[Device], named: str | None, suffix: str = "", own: str | None = None
) -> str:
    """`named` is the user's word, `suffix` the output's, and `own` the triple in the IR."""
    own_host, of_suffix = _parsed(own), _HOSTS_OF_SUFFIXES.get(suffix)
    choices = {device.name: _hosts_for(device, of_suffix, own_host) for device in devices}
    host, *others = dict.fromkeys(each[0] for each in choices.values())
    if others and named:  # It gave only the processor.
        first, *rest = choices.values()
        common = (each for each in first if all(each in hosts for hosts in rest))
        host = next(common, Host(host.processor, "linux"))
    elif others:
        hosts = ", ".join(f"{name} has {each[0].triple}" for name, each in choices.items())
        raise UsageError(
            f"a module has one host, but {hosts}; retune once for each, or name one with --host"
        )
    if of_suffix and host.system != of_suffix.system:
        raise UsageError(f"a {suffix} is for {of_suffix.system}, and the host is {host}")
    if named and _TRIPLE.fullmatch(named):
        return named
    return own if own and host == own_host else host.triple


def _hosts_for(device: Device, of_suffix: Host | None, own: Host | None) -> list[Host]:
    """At least one, the best first. A card goes anywhere, so it takes the IR's or this one."""
    stated = device.platform.host
    if stated and stated.system:
        return [stated]
    hosts = sorted(device.platform.usual_hosts, key=lambda each: each != own) or [
        own or _this_machine()
    ]
    if of_suffix:
        other = (
            Host(hosts[0].processor, of_suffix.system) if device.platform.usual_hosts else of_suffix
        )
        hosts = [each for each in hosts if each.system == of_suffix.system] or [other]
    if not stated:
        return hosts
    alike = [
        each for each in hosts if stated.processor in (each.processor, each.narrower.processor)
    ]
    systems = [each.system for each in alike] or [of_suffix.system if of_suffix else "linux"]
    return [Host(stated.processor, system) for system in systems]


def _parsed(triple: str | None) -> Host | None:
    with suppress(ValueError):
        return parse_host(triple) if triple else None
    return None


def _this_machine() -> Host:
    if host := _parsed(f"{platform.machine()}-{platform.system()}"):
        return host
    raise UsageError(f"this machine's processor, {platform.machine()}, is not known; give --host")
