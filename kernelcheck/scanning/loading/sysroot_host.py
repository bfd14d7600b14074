"""The processor and system that a sysroot is a copy of."""

from collections.abc import Iterator
from dataclasses import replace

from kernelcheck.scanning.loading.sysroot import Sysroot
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.hosts import Host, HostObject
from kernelcheck.vocabulary.processors import processor_named

_PROGRAMS = ("/bin/sh", "/usr/bin/env", "/system/bin/sh")
_GLIBC = "libc.so.6"
# Enough to show a mixture, without reading a whole system.
_MAX_LIBRARIES_READ = 100


def with_sysroots_host(device: Device) -> Device:
    if device.platform.host or not device.platform.sysroot:
        return device
    host = _host_of(Sysroot(device.platform.sysroot))
    return replace(device, platform=device.platform._replace(host=host))


def _host_of(sysroot: Sysroot) -> Host | None:
    for paths in _witnesses(sysroot):
        if codes := [code for code in map(sysroot.code_at, paths) if code]:
            processors = {code.processor for code in codes}
            # A 64-bit system often keeps 32-bit libraries too.
            processors -= {processor_named(each).narrower for each in processors}
            system = "linux" if any(map(_is_linuxs, codes)) else None
            return Host(processors.pop(), system) if len(processors) == 1 else None
    return None


def _witnesses(sysroot: Sysroot) -> Iterator[list[str]]:
    """The surest first: a system may hold other processors' libraries, to cross-build with."""
    yield list(_PROGRAMS)
    libraries = sysroot.all_libraries
    yield libraries.get(_GLIBC, [])
    yield [path for paths in libraries.values() for path in paths][:_MAX_LIBRARIES_READ]


def _is_linuxs(code: HostObject) -> bool:
    return code.system == "linux" or bool(code.linkage and code.linkage.soname == _GLIBC)
