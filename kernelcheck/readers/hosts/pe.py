"""Windows DLLs and executables."""

import pefile

from kernelcheck.readers.binary import DamagedError, Region

# pefile's default of 8,192 is meant for malware. The format's own limit is 16-bit ordinals.
_MAX_EXPORTS = 0x10000


def find_symbols(file: Region, suffixes: tuple[bytes, ...]) -> set[int]:
    """File offsets of the exports whose names end in one of `suffixes`."""
    try:
        image = pefile.PE(data=_Sliceable(file), fast_load=True, max_symbol_exports=_MAX_EXPORTS)
        _check_complete(image, file)
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
        table = getattr(image, "DIRECTORY_ENTRY_EXPORT", None)
        return {
            image.get_offset_from_rva(export.address)
            for export in (table.symbols if table else ())
            if export.name and export.name.endswith(suffixes) and not export.forwarder
        }
    except pefile.PEFormatError as error:
        raise DamagedError(f"its PE headers cannot be read ({error.value})") from error


def _check_complete(image: pefile.PE, file: Region) -> None:
    # pefile reads as much as it can of a file that is cut short, and only warns.
    if len(image.sections) != image.FILE_HEADER.NumberOfSections:
        raise DamagedError("its PE section table is incomplete")
    for section in image.sections:
        file.part(section.PointerToRawData, section.SizeOfRawData, "a PE section")


class _Sliceable:
    """As much of `mmap` as pefile uses, so that a DLL inside an archive is not copied."""

    def __init__(self, region: Region) -> None:
        self._region = region

    def __len__(self) -> int:
        return self._region.size

    def __getitem__(self, where: slice) -> bytes:
        start, stop, _ = where.indices(self._region.size)
        return self._region.peek(max(stop - start, 0), start)

    def find(self, needle: bytes, start: int = 0, end: int | None = None) -> int:
        found = self[start:end].find(needle)
        return found if found < 0 else start + found
