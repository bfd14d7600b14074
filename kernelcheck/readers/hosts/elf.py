"""ELF libraries, executables and objects, of any word size, byte order and processor."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.construct.core import ConstructError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from kernelcheck.readers.binary import DamagedError, Region

# pyelftools trusts the offsets and indices in a file, so damage surfaces as any of these.
_PARSE_ERRORS = (
    ELFError,
    ConstructError,
    struct.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


@contextmanager
def opened(file: Region) -> Iterator[ELFFile]:
    try:
        elf = ELFFile(file.open())
        _check_complete(elf, file)
        yield elf
    except _PARSE_ERRORS as error:
        raise DamagedError(f"its ELF headers cannot be read ({error})") from error


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the defined symbols whose names end in one of `suffixes`."""
    with opened(file) as elf:
        if elf.num_sections() == 0:
            return set(_through_segments(elf, suffixes))
        return set(_through_sections(elf, file, suffixes))


def _check_complete(elf: ELFFile, file: Region) -> None:
    file.part(elf["e_shoff"], elf["e_shnum"] * elf["e_shentsize"], "the ELF section table")
    file.part(elf["e_phoff"], elf["e_phnum"] * elf["e_phentsize"], "the ELF segment table")
    for segment in elf.iter_segments("PT_LOAD"):
        file.part(segment["p_offset"], segment["p_filesz"], "an ELF segment")


def _through_sections(elf: ELFFile, file: Region, suffixes: tuple[bytes, ...]) -> Iterator[int]:
    for table in elf.iter_sections():
        if not isinstance(table, SymbolTableSection):
            continue
        names = file.part(table.stringtable["sh_offset"], table.stringtable["sh_size"])
        # Decoding symbols is slow, and the tables of unrelated libraries can be huge.
        if not any(names.contains(suffix) for suffix in suffixes):
            continue
        for symbol in table.iter_symbols():
            if _is_wanted(symbol, suffixes):
                section = elf.get_section(symbol["st_shndx"])
                base = 0 if elf["e_type"] == "ET_REL" else section["sh_addr"]
                yield section["sh_offset"] + symbol["st_value"] - base


def _through_segments(elf: ELFFile, suffixes: tuple[bytes, ...]) -> Iterator[int]:
    """The loader's own route, which still works when the section table has been stripped."""
    for segment in elf.iter_segments():
        if isinstance(segment, DynamicSegment):
            for symbol in segment.iter_symbols():
                if _is_wanted(symbol, suffixes):
                    yield from elf.address_offsets(symbol["st_value"])


def _is_wanted(symbol: Any, suffixes: tuple[bytes, ...]) -> bool:
    # pyelftools names the special indices, such as SHN_UNDEF, and leaves real ones as numbers.
    return isinstance(symbol["st_shndx"], int) and symbol.name.encode().endswith(suffixes)
