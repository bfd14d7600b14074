"""Windows DLLs and executables.

Read here because pefile and LIEF both copy the section that holds the exports, and TVM puts the
weights in that same section.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from kernelcheck.readers.binary import DamagedError, Region

_POINTER_OFFSET = 0x3C
_SECTION_LAYOUT = "<12xIII12xI"
_DIRECTORY_OFFSETS = {0x10B: 96, 0x20B: 112}  # PE32 and PE32+.


@dataclass(frozen=True)
class _Section:
    address: int
    data: Region


def is_image(file: Region) -> bool:
    # Text can start with these two letters, but has no NUL where the header's offset is.
    return file.peek(2) == b"MZ" and b"\0" in file.peek(4, _POINTER_OFFSET)


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the exports whose names end in one of `suffixes`."""
    sections, directory_address = _read_headers(file)
    return {
        _at(sections, address).start - file.start
        for name, address in _exports(sections, directory_address)
        if name.endswith(suffixes)
    }


def _read_headers(file: Region) -> tuple[list[_Section], int]:
    (start,) = file.unpack("<I", _POINTER_OFFSET, "the DOS header")
    signature, count, optional_bytes, magic = file.unpack("<4s2xH12xH2xH", start, "the PE header")
    if signature != b"PE\0\0" or magic not in _DIRECTORY_OFFSETS:
        raise DamagedError("it has no PE header")
    optional = file.part(start + 24, optional_bytes, "the PE header")
    table = file.part(
        start + 24 + optional_bytes,
        count * struct.calcsize(_SECTION_LAYOUT),
        "the PE section table",
    )
    sections = [
        _Section(address, file.part(offset, size, "a PE section"))
        for address, size, offset, _ in struct.iter_unpack(_SECTION_LAYOUT, table.read())
    ]
    return sections, optional.unpack("<I", _DIRECTORY_OFFSETS[magic], "the PE header")[0]


def _exports(sections: list[_Section], directory_address: int) -> Iterator[tuple[bytes, int]]:
    if directory_address == 0:
        return
    count, addresses, names, ordinals = _at(sections, directory_address).unpack("<24xIIII")
    for index in range(count):
        (name,) = _at(sections, names).unpack("<I", 4 * index, "the export table")
        (ordinal,) = _at(sections, ordinals).unpack("<H", 2 * index, "the export table")
        (address,) = _at(sections, addresses).unpack("<I", 4 * ordinal, "the export table")
        yield _at(sections, name).c_string(0), address


def _at(sections: list[_Section], address: int) -> Region:
    for section in sections:
        if 0 <= address - section.address < section.data.size:
            return section.data.part(address - section.address)
    raise DamagedError(f"its export table points at {address:#x}, which is in no section")
