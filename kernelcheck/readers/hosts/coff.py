"""Windows objects. Read here because LIEF copies every section, weights included."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.hosts.code import (
    EXTERNAL,
    Fixup,
    HostCode,
    Processor,
    Relocation,
    Section,
    lay_out,
    page_offset_scale,
)

PROCESSORS = {0x8664: Processor.X86_64_WINDOWS, 0xAA64: Processor.AARCH64}

# Those, and x86, Arm, Thumb-2, Arm64EC, RISC-V 32 and 64.
_MACHINES = {*PROCESSORS, 0x14C, 0x1C0, 0x1C4, 0xA641, 0x5032, 0x5064}
_BIG_OBJECT_START = b"\0\0\xff\xff\x02\0"
_SECTION_LAYOUT = "<8xIIIII4xH2xI"
_SECTION_EXECUTES, _SECTION_WRITES = 0x20000000, 0x80000000
_RELOCATION_COUNT_OVERFLOWS = 0x1000000
_RELOCATION_LAYOUT = "<IIH"
_CLASS_EXTERNAL = 2
_AMD64_REL32 = range(4, 10)  # REL32, then REL32_1 to REL32_5, for fields that do not come last.
_ARM64_FIXUPS = {
    3: Fixup.BRANCH_26,
    4: Fixup.PAGE_21,
    6: Fixup.PAGE_OFFSET_12,
    7: Fixup.PAGE_OFFSET_12,
}


class SectionHeader(NamedTuple):
    """The same in objects and in DLLs."""

    virtual_size: int
    address: int
    size: int
    offset: int
    relocations_offset: int
    relocation_count: int
    flags: int

    def load(self, file: Region) -> Section:
        return Section(
            self.address,
            max(self.size, self.virtual_size),
            file.part(self.offset, self.size if self.offset else 0, "a section"),
            is_code=bool(self.flags & _SECTION_EXECUTES),
            is_writable=bool(self.flags & _SECTION_WRITES),
        )


class _Symbol(NamedTuple):
    name: bytes
    section: int
    """From 1. Less for a symbol that is not defined here."""
    value: int
    is_external: bool


def is_object(head: bytes) -> bool:
    """COFF has no magic number: go by a known processor and the lack of an optional header."""
    machine = int.from_bytes(head[:2], "little")
    return head.startswith(_BIG_OBJECT_START) or (machine in _MACHINES and head[16:18] == b"\0\0")


def read_section_headers(file: Region, offset: int, count: int) -> list[SectionHeader]:
    rows = file.rows(_SECTION_LAYOUT, offset, count, "the section table")
    return [SectionHeader(*row) for row in rows]


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the defined symbols whose names end in one of `suffixes`."""
    _, headers, symbols = _read_object(file)
    return {
        headers[symbol.section - 1].offset + symbol.value
        for symbol in symbols.values()
        if symbol.section > 0 and symbol.name.endswith(suffixes)
    }


def load_code(file: Region) -> HostCode | None:
    """None for a processor whose code is not analysed."""
    machine, headers, symbols = _read_object(file)
    if (processor := PROCESSORS.get(machine)) is None:
        return None
    sections = [
        replace(header.load(file), address=address)
        for header, address in zip(headers, lay_out(h.size for h in headers), strict=True)
    ]
    addresses = {
        index: sections[s.section - 1].address + s.value if s.section > 0 else EXTERNAL
        for index, s in symbols.items()
    }
    return HostCode(
        processor,
        sections,
        functions=[(s.name, addresses[i]) for i, s in symbols.items() if s.is_external],
        relocations=[
            _relocation(processor, section, offset, kind, addresses.get(symbol))
            for header, section in zip(headers, sections, strict=True)
            if section.is_code
            for offset, symbol, kind in _relocation_rows(file, header)
        ],
    )


def _read_object(file: Region) -> tuple[int, list[SectionHeader], dict[int, _Symbol]]:
    """Its machine, its sections, and its symbols by index."""
    # MSVC's /bigobj form has a longer header, and 32-bit section numbers.
    is_big = file.peek(len(_BIG_OBJECT_START)) == _BIG_OBJECT_START
    header, symbol = ("<6xH36xIII", "<8sIi2xBB") if is_big else ("<HH4xII4x", "<8sIh2xBB")
    machine, section_count, table_offset, symbol_count = file.unpack(header, what="the COFF header")
    sections = read_section_headers(file, struct.calcsize(header), section_count)
    table = file.part(table_offset, symbol_count * struct.calcsize(symbol), "the COFF symbol table")
    (names_bytes,) = file.unpack("<I", table_offset + table.size, "the COFF string table")
    names = file.part(table_offset + table.size, names_bytes, "the COFF string table")

    symbols, next_index = {}, 0
    for index, row in enumerate(struct.iter_unpack(symbol, table.read())):
        if index == next_index:
            name, value, section, storage_class, auxiliary_count = row
            if section > section_count:
                raise DamagedError(f"a symbol is in COFF section {section} of only {section_count}")
            is_inline, name_offset = any(name[:4]), int.from_bytes(name[4:], "little")
            text = name.rstrip(b"\0") if is_inline else names.c_string(name_offset)
            symbols[index] = _Symbol(text, section, value, storage_class == _CLASS_EXTERNAL)
            next_index += 1 + auxiliary_count
    return machine, sections, symbols


def _relocation_rows(file: Region, header: SectionHeader) -> Iterator[tuple[int, int, int]]:
    offset, count = header.relocations_offset, header.relocation_count
    if header.flags & _RELOCATION_COUNT_OVERFLOWS:
        # The first row holds the real count, itself included.
        count = file.unpack("<I", offset)[0] - 1
        offset += struct.calcsize(_RELOCATION_LAYOUT)
    return file.rows(_RELOCATION_LAYOUT, offset, count)


def _relocation(
    processor: Processor, section: Section, offset: int, kind: int, symbol_address: int | None
) -> Relocation:
    """The addend is in the field itself."""
    (field,) = section.data.unpack("<i", offset, "a relocation")
    fixup, addend = Fixup.UNKNOWN, 0
    if processor is Processor.AARCH64:
        fixup = _ARM64_FIXUPS.get(kind, Fixup.UNKNOWN)
        if fixup is Fixup.PAGE_21:
            addend = field >> 29 & 3 | (field >> 5 & 0x7FFFF) << 2
        elif fixup is Fixup.PAGE_OFFSET_12:
            addend = (field >> 10 & 0xFFF) << page_offset_scale(field & 0xFFFFFFFF)
    elif kind in _AMD64_REL32:
        fixup, addend = Fixup.RELATIVE_32, field - 4 - (kind - _AMD64_REL32.start)
    if symbol_address is None:
        raise DamagedError("a COFF relocation names no symbol")
    return Relocation(section.address + offset, fixup, symbol_address + addend)
