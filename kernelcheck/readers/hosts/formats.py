"""Tell a host file's format from its content."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts import elf

if TYPE_CHECKING:
    from kernelcheck.readers.hosts.code import HostCode


class HostFormat(NamedTuple):
    find_symbols: Callable[[Region, tuple[bytes, ...]], set[int]]
    load_code: Callable[[Region], "HostCode | None"]


def host_format(file: Region) -> HostFormat | None:
    head = file.peek(64)
    if head.startswith(b"\x7fELF"):
        return HostFormat(elf.find_symbols, elf.load_code)

    from kernelcheck.readers.hosts import coff, macho, macho_code, pe

    if pe.is_image(file):
        return HostFormat(pe.find_symbols, pe.load_code)
    if macho.is_image(head):
        return HostFormat(macho.find_symbols, macho_code.load_code)
    return HostFormat(coff.find_symbols, coff.load_code) if coff.is_object(head) else None
