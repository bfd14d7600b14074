"""The code of a 64-bit ELF file. Symbols and relocations are many, so are unpacked directly."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS

from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts.code import (
    CPP_PREFIXES,
    EXTERNAL,
    Fixup,
    HostCode,
    Processor,
    Relocation,
    Section,
    lay_out,
)
from kernelcheck.readers.hosts.elf_library import opened

_PROCESSORS = {"EM_X86_64": Processor.X86_64, "EM_AARCH64": Processor.AARCH64}
_STT_FUNC = 2
_STB_LOCAL = 0

# R_X86_64_PC32 and PLT32; R_AARCH64_ADR_PREL_PG_HI21, *_ABS_LO12_NC, JUMP26 and CALL26.
_DIRECT = {
    **dict.fromkeys((2, 4), Fixup.RELATIVE_32),
    275: Fixup.PAGE_21,
    **dict.fromkeys((277, 278, 284, 285, 286, 299), Fixup.PAGE_OFFSET_12),
    **dict.fromkeys((282, 283), Fixup.BRANCH_26),
}
# R_X86_64_GOTPCREL, GOTPCRELX and REX_GOTPCRELX; R_AARCH64_ADR_GOT_PAGE and LD64_GOT_LO12_NC.
_THROUGH_TABLE = {
    **dict.fromkeys((9, 41, 42), Fixup.RELATIVE_32),
    311: Fixup.PAGE_21,
    312: Fixup.PAGE_OFFSET_12,
}


class _Symbol(NamedTuple):
    name: bytes
    address: int
    is_function: bool
    is_helper: bool


def load_code(file: Region) -> HostCode | None:
    """None for a processor whose code is not analysed."""
    with opened(file) as elf:
        processor = _PROCESSORS.get(elf["e_machine"])
        if processor is None or elf.elfclass != 64 or not elf.little_endian:
            return None
        is_object = elf["e_type"] == "ET_REL"
        headers = [section.header for section in elf.iter_sections()]
        sizes = [h.sh_size if h.sh_flags & SH_FLAGS.SHF_ALLOC else 0 for h in headers]
        addresses = lay_out(sizes) if is_object else [header.sh_addr for header in headers]
        bases = addresses if is_object else [0] * len(headers)
        tables = {
            index: list(_symbols(file, header, headers[header.sh_link], bases))
            for index, header in enumerate(headers)
            if header.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM")
        }
        functions = [symbol for table in tables.values() for symbol in table if symbol.is_function]
        return HostCode(
            processor,
            sections=[
                _section(file, header, address)
                for header, address, size in zip(headers, addresses, sizes, strict=True)
                if size and not header.sh_flags & SH_FLAGS.SHF_TLS
            ],
            functions=[(s.name, s.address) for s in functions if not s.is_helper],
            helpers=[(s.name, s.address) for s in functions if s.is_helper],
            relocations=[
                relocation
                for header in headers
                if is_object and header.sh_type == "SHT_RELA"
                if headers[header.sh_info].sh_flags & SH_FLAGS.SHF_EXECINSTR
                for relocation in _relocations(
                    file, header, addresses[header.sh_info], tables[header.sh_link]
                )
            ],
        )


def _contents(file: Region, header: Any) -> Region:
    return file.part(header.sh_offset, header.sh_size, "an ELF section")


def _section(file: Region, header: Any, address: int) -> Section:
    return Section(
        address,
        header.sh_size,
        data=Region.of(b"") if header.sh_type == "SHT_NOBITS" else _contents(file, header),
        is_code=bool(header.sh_flags & SH_FLAGS.SHF_EXECINSTR),
        is_writable=bool(header.sh_flags & SH_FLAGS.SHF_WRITE),
    )


def _symbols(file: Region, table: Any, strings: Any, bases: list[int]) -> Iterator[_Symbol]:
    names = _contents(file, strings)
    for name, info, section, value in struct.iter_unpack("<IBxHQ8x", _contents(file, table).read()):
        is_function = info & 0xF == _STT_FUNC
        address = bases[section] + value if 0 < section < len(bases) else EXTERNAL
        text = names.c_string(name) if is_function else b""
        is_helper = info >> 4 == _STB_LOCAL and not text.startswith(CPP_PREFIXES)
        yield _Symbol(text, address, is_function, is_helper)


def _relocations(
    file: Region, table: Any, base: int, symbols: list[_Symbol]
) -> Iterator[Relocation]:
    for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", _contents(file, table).read()):
        if kind in _THROUGH_TABLE:
            yield Relocation(base + offset, _THROUGH_TABLE[kind], EXTERNAL)
        else:
            target = symbols[symbol].address + addend
            yield Relocation(base + offset, _DIRECT.get(kind, Fixup.UNKNOWN), target)
