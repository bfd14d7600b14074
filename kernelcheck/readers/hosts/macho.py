"""Mach-O libraries and objects. Read here because LIEF copies every segment, weights included."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from kernelcheck.readers.binary import DamagedError, Region

_LC_SYMTAB = 0x2
_N_STAB_AND_TYPE = 0xEE
_N_SECT = 0xE


@dataclass(frozen=True)
class _WordSize:
    header_bytes: int
    segment_command: int
    segment_layout: str
    """Gives the file offset, the file size and the number of sections."""
    section_layout: str
    """Gives the address and the file offset."""
    symbol_layout: str
    """Gives the name's offset, the type, the section number and the address."""


_WORD_SIZES = {
    b"\xce\xfa\xed\xfe": _WordSize(28, 0x1, "<32xII8xI4x", "<32xI4xI24x", "<IBB2xI"),
    b"\xcf\xfa\xed\xfe": _WordSize(32, 0x19, "<40xQQ8xI4x", "<32xQ8xI28x", "<IBB2xQ"),
}
_SLICE_LAYOUTS = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
_OLDEST_JAVA_CLASS_VERSION = 45


def is_image(head: bytes) -> bool:
    return head[:4] in _WORD_SIZES


def is_universal(head: bytes) -> bool:
    # A Java class has the same magic, with its version where the number of slices would be.
    slice_count = int.from_bytes(head[4:8], "big")
    return head[:4] in _SLICE_LAYOUTS and 0 < slice_count < _OLDEST_JAVA_CLASS_VERSION


def slices(file: Region) -> Iterator[Region]:
    """The images of a universal binary, one for each processor."""
    layout = _SLICE_LAYOUTS[file.peek(4)]
    for index in range(file.unpack(">4xI")[0]):
        offset, size = file.unpack(layout, 8 + index * struct.calcsize(layout))
        yield file.part(offset, size, "a Mach-O slice")


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the defined symbols whose names end in one of `suffixes`."""
    words = _WORD_SIZES[file.peek(4)]
    commands = list(_load_commands(file, words))
    displacements = [
        displacement
        for kind, command in commands
        if kind == words.segment_command
        for displacement in _section_displacements(file, command, words)
    ]
    offsets = set()
    for table in (command for kind, command in commands if kind == _LC_SYMTAB):
        for section, address in _matching_symbols(file, table, words, suffixes):
            if not 1 <= section <= len(displacements):
                raise DamagedError(f"a symbol is in Mach-O section {section}, which does not exist")
            offsets.add(address + displacements[section - 1])
    return offsets


def _load_commands(file: Region, words: _WordSize) -> Iterator[tuple[int, Region]]:
    (count,) = file.unpack("<16xI", what="the Mach-O header")
    position = words.header_bytes
    for _ in range(count):
        kind, size = file.unpack("<II", position, "a Mach-O load command")
        if size < 8:
            raise DamagedError(f"a Mach-O load command is {size} bytes long")
        yield kind, file.part(position, size, "a Mach-O load command")
        position += size


def _section_displacements(file: Region, segment: Region, words: _WordSize) -> Iterator[int]:
    """For each section, what turns an address into a file offset."""
    file_offset, file_bytes, count = segment.unpack(words.segment_layout)
    file.part(file_offset, file_bytes, "a Mach-O segment")
    table = segment.part(
        struct.calcsize(words.segment_layout), count * struct.calcsize(words.section_layout)
    )
    for address, offset in struct.iter_unpack(words.section_layout, table.read()):
        yield offset - address


def _matching_symbols(
    file: Region, command: Region, words: _WordSize, suffixes: tuple[bytes, ...]
) -> Iterator[tuple[int, int]]:
    table_offset, count, names_offset, names_bytes = command.unpack("<8xIIII")
    names = file.part(names_offset, names_bytes, "the Mach-O string table")
    table = file.part(
        table_offset, count * struct.calcsize(words.symbol_layout), "the Mach-O symbol table"
    )
    for name, kind, section, address in struct.iter_unpack(words.symbol_layout, table.read()):
        if kind & _N_STAB_AND_TYPE == _N_SECT and names.c_string(name).endswith(suffixes):
            yield section, address
