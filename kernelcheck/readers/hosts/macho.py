"""Mach-O libraries and objects. Read here because LIEF copies every segment, weights included."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region

_LC_SYMTAB = 0x2
_LC_CODE_SIGNATURE = 0x1D
_N_STAB_AND_TYPE = 0xEE
_N_SECT = 0xE
_N_EXT = 0x1


@dataclass(frozen=True)
class _WordSize:
    header_bytes: int
    segment_command: int
    segment_layout: str
    """Gives the file offset, the file size and the number of sections."""
    section_layout: str
    symbol_layout: str


_WORD_SIZES = {
    b"\xce\xfa\xed\xfe": _WordSize(28, 0x1, "<32xII8xI4x", "<16x16sIII4xIII8x", "<IBB2xI"),
    b"\xcf\xfa\xed\xfe": _WordSize(32, 0x19, "<40xQQ8xI4x", "<16x16sQQI4xIII12x", "<IBB2xQ"),
}
_SLICE_LAYOUTS = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
_OLDEST_JAVA_CLASS_VERSION = 45


class SectionHeader(NamedTuple):
    segment: bytes
    address: int
    size: int
    offset: int
    relocations_offset: int
    relocation_count: int
    flags: int


class Symbol(NamedTuple):
    name: bytes
    section: SectionHeader | None
    """None for a symbol that is not defined here."""
    address: int
    is_external: bool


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
    return {
        symbol.section.offset + symbol.address - symbol.section.address
        for symbol in read_tables(file)[1]
        if symbol.section and symbol.name.endswith(suffixes)
    }


def read_tables(file: Region) -> tuple[list[SectionHeader], list[Symbol]]:
    words = _WORD_SIZES[file.peek(4)]
    commands = list(_load_commands(file, words))
    sections = [
        section
        for kind, command in commands
        if kind == words.segment_command
        for section in _sections(file, command, words)
    ]
    tables = (command for kind, command in commands if kind == _LC_SYMTAB)
    return sections, [s for table in tables for s in _symbols(file, table, words, sections)]


def _load_commands(file: Region, words: _WordSize) -> Iterator[tuple[int, Region]]:
    (count,) = file.unpack("<16xI", what="the Mach-O header")
    position = words.header_bytes
    for _ in range(count):
        kind, size = file.unpack("<II", position, "a Mach-O load command")
        if size < 8:
            raise DamagedError(f"a Mach-O load command is {size} bytes long")
        yield kind, file.part(position, size, "a Mach-O load command")
        position += size


def _sections(file: Region, segment: Region, words: _WordSize) -> list[SectionHeader]:
    file_offset, file_bytes, count = segment.unpack(words.segment_layout)
    file.part(file_offset, file_bytes, "a Mach-O segment")
    rows = segment.rows(words.section_layout, struct.calcsize(words.segment_layout), count)
    return [SectionHeader(*row) for row in rows]


def _symbols(
    file: Region, command: Region, words: _WordSize, sections: list[SectionHeader]
) -> Iterator[Symbol]:
    table_offset, count, names_offset, names_bytes = command.unpack("<8xIIII")
    names = file.part(names_offset, names_bytes, "the Mach-O string table")
    rows = file.rows(words.symbol_layout, table_offset, count, "the Mach-O symbol table")
    for name, kind, number, address in rows:
        is_defined = kind & _N_STAB_AND_TYPE == _N_SECT
        if is_defined and not 1 <= number <= len(sections):
            raise DamagedError(f"a symbol is in Mach-O section {number}, which does not exist")
        section = sections[number - 1] if is_defined else None
        yield Symbol(names.c_string(name), section, address, bool(kind & _N_EXT))


def is_signed(file: Region) -> bool:
    commands = _load_commands(file, _WORD_SIZES[file.peek(4)])
    return any(kind == _LC_CODE_SIGNATURE for kind, _ in commands)
