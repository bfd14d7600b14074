"""zip, which is also what wheels, APKs and JARs are."""

import lzma
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial

from kernelcheck.readers.archives.members import Member, damaged
from kernelcheck.readers.binary import CHUNK_BYTES, DamagedError, Region
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.unpack_limits import Allowance

# RuntimeError covers an unknown method of compression, and OSError a damaged bzip2 stream.
_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)
_ENCRYPTED_FLAG = 0x1
# zipfile cannot bound what one read of the other methods unpacks to.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_UNBOUNDED_READ_BYTES = 4096


def zip_members(file: Region, allowance: Allowance) -> list[Member]:
    try:
        archive = zipfile.ZipFile(file.open())
    except _ERRORS as error:
        raise DamagedError(f"its zip archive cannot be read ({error})") from error
    entries = archive.infolist()
    allowance.spend_members(len(entries))
    # zipfile gives no more of a member than its declared size.
    allowance.spend_bytes(sum(entry.file_size for entry in entries))
    return [
        damaged(entry.filename, "it is encrypted")
        if entry.flag_bits & _ENCRYPTED_FLAG
        else Member(entry.filename, partial(_open, archive, entry))
        for entry in entries
        if not entry.filename.endswith("/") and not _is_library_link(entry)
    ]


def _is_library_link(entry: zipfile.ZipInfo) -> bool:
    """A link holds its target's name, and would look like a damaged library."""
    return stat.S_ISLNK(entry.external_attr >> 16) and entry.filename.endswith((".so", ".dylib"))


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, scratch: Scratch) -> Region:
    return scratch.spool(_chunks(archive, entry))


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    size = CHUNK_BYTES if entry.compress_type in _BOUNDED_METHODS else _UNBOUNDED_READ_BYTES
    try:
        with archive.open(entry) as stream:
            yield from iter(partial(stream.read, size), b"")
    except _ERRORS as error:
        raise DamagedError(f"it does not unpack ({error})") from error
