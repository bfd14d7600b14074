"""Windows objects. Read here because LIEF copies every section, weights included."""

from dataclasses import dataclass

from kernelcheck.readers.binary import DamagedError, Region

# x86, x86-64, Arm, Thumb-2, AArch64, Arm64EC, RISC-V 32 and 64.
_MACHINES = {0x14C, 0x8664, 0x1C0, 0x1C4, 0xAA64, 0xA641, 0x5032, 0x5064}
_BIG_OBJECT_START = b"\0\0\xff\xff\x02\0"
_SECTION_HEADER_BYTES = 40


@dataclass(frozen=True)
class _Header:
    section_table_offset: int
    section_count: int
    symbol_table_offset: int
    symbol_count: int
    is_big: bool
    """MSVC's /bigobj form, with 32-bit section numbers."""


def is_object(head: bytes) -> bool:
    """COFF has no magic number: go by a known processor and the lack of an optional header."""
    machine = int.from_bytes(head[:2], "little")
    return head.startswith(_BIG_OBJECT_START) or (machine in _MACHINES and head[16:18] == b"\0\0")


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the defined symbols whose names end in one of `suffixes`."""
    header = _read_header(file)
    layout, symbol_bytes = ("<IIIi3xB", 20) if header.is_big else ("<IIIh3xB", 18)
    symbols = file.part(
        header.symbol_table_offset, header.symbol_count * symbol_bytes, "the COFF symbol table"
    )
    names_offset = header.symbol_table_offset + symbols.size
    (names_bytes,) = file.unpack("<I", names_offset, "the COFF string table")
    names = file.part(names_offset, names_bytes, "the COFF string table")

    offsets = set()
    position = 0
    while position < symbols.size:
        short_name, name_offset, value, section, auxiliary_count = symbols.unpack(layout, position)
        # Names of up to 8 bytes are stored inline, and no suffix of interest is that short.
        if short_name == 0 and section > 0 and names.c_string(name_offset).endswith(suffixes):
            offsets.add(_section_offset(file, header, section) + value)
        position += (1 + auxiliary_count) * symbol_bytes
    return offsets


def _read_header(file: Region) -> _Header:
    if file.peek(len(_BIG_OBJECT_START)) == _BIG_OBJECT_START:
        sections, table_offset, symbols = file.unpack("<44xIII", what="the COFF header")
        return _Header(56, sections, table_offset, symbols, is_big=True)
    sections, table_offset, symbols = file.unpack("<2xH4xII4x", what="the COFF header")
    return _Header(20, sections, table_offset, symbols, is_big=False)


def _section_offset(file: Region, header: _Header, number: int) -> int:
    if number > header.section_count:
        raise DamagedError(f"a symbol is in COFF section {number} of only {header.section_count}")
    position = header.section_table_offset + (number - 1) * _SECTION_HEADER_BYTES
    return int(file.unpack("<20xI", position, "the COFF section table")[0])
