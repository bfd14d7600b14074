"""Windows DLLs and executables.

Read here because pefile and LIEF both copy the section that holds the exports, and TVM puts the
weights in that same section.
"""

from collections.abc import Iterator

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.hosts import coff
from kernelcheck.readers.hosts.code import HostCode

_POINTER_OFFSET = 0x3C
_FILE_HEADER_BYTES = 24
_DIRECTORY_OFFSETS = {0x10B: 96, 0x20B: 112}  # PE32 and PE32+.
_CERTIFICATE_SIZE_OFFSET = 36  # In the fifth directory.


class _Image:
    def __init__(self, file: Region) -> None:
        (start,) = file.unpack("<I", _POINTER_OFFSET, "the DOS header")
        signature, self.machine, count, optional_bytes, magic = file.unpack(
            "<4sHH12xH2xH", start, "the PE header"
        )
        if signature != b"PE\0\0" or magic not in _DIRECTORY_OFFSETS:
            raise DamagedError("it has no PE header")
        optional_at, directories_at = start + _FILE_HEADER_BYTES, _DIRECTORY_OFFSETS[magic]
        optional = file.part(optional_at, optional_bytes, "the PE header")
        headers = coff.read_section_headers(file, optional_at + optional_bytes, count)
        (self.export_directory,) = optional.unpack("<I", directories_at, "the PE header")
        self.is_signed = any(optional.peek(4, directories_at + _CERTIFICATE_SIZE_OFFSET))
        self.sections = [header.load(file) for header in headers]

    def at(self, address: int) -> Region:
        for section in self.sections:
            if 0 <= address - section.address < section.data.size:
                return section.data.part(address - section.address)
        raise DamagedError(f"its export table points at {address:#x}, which is in no section")

    def exports(self) -> Iterator[tuple[bytes, int]]:
        if self.export_directory == 0:
            return
        count, addresses, names, ordinals = self.at(self.export_directory).unpack("<24xIIII")
        for index in range(count):
            (name,) = self.at(names).unpack("<I", 4 * index, "the export table")
            (ordinal,) = self.at(ordinals).unpack("<H", 2 * index, "the export table")
            (address,) = self.at(addresses).unpack("<I", 4 * ordinal, "the export table")
            yield self.at(name).c_string(0), address


def is_image(file: Region) -> bool:
    # Text can start with these two letters, but has no NUL where the header's offset is.
    return file.peek(2) == b"MZ" and b"\0" in file.peek(4, _POINTER_OFFSET)


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the exports whose names end in one of `suffixes`."""
    image = _Image(file)
    return {
        image.at(address).start - file.start
        for name, address in image.exports()
        if name.endswith(suffixes)
    }


def load_code(file: Region) -> HostCode | None:
    """None for a processor whose code is not analysed."""
    image = _Image(file)
    processor = coff.PROCESSORS.get(image.machine)
    return processor and HostCode(processor, image.sections, image.exports())


def is_signed(file: Region) -> bool:
    return _Image(file).is_signed
