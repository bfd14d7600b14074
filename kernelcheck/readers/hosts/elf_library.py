"""pyelftools, for the parts of ELF that few scans need."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from elftools.common.exceptions import ELFError
from elftools.construct.core import ConstructError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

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
    StopIteration,
    TypeError,
    ValueError,
)


@contextmanager
def opened(file: Region) -> Iterator[ELFFile]:
    try:
        yield ELFFile(file.open())
    except _PARSE_ERRORS as error:
        raise DamagedError(f"its ELF headers cannot be read ({error})") from error


def find_dynamic_symbols(file: Region, suffixes: tuple[bytes, ...]) -> Iterator[int]:
    """The loader's own route, which still works when the section table has been stripped."""
    with opened(file) as elf:
        tables = (each for each in elf.iter_segments() if isinstance(each, DynamicSegment))
        for symbol in (symbol for table in tables for symbol in table.iter_symbols()):
            # pyelftools names the special indices, such as SHN_UNDEF, and leaves the rest numbers.
            if isinstance(symbol["st_shndx"], int) and symbol.name.encode().endswith(suffixes):
                yield from elf.address_offsets(symbol["st_value"])
