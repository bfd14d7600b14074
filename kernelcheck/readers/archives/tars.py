"""tar, which is what `export_library` and tvmc write."""

import tarfile

from kernelcheck.readers.allowance import Allowance
from kernelcheck.readers.archives.members import Member, damaged, stored
from kernelcheck.readers.binary import DamagedError, Region

# tarfile trusts the lengths in extended headers, and follows chains of them by recursion.
_ERRORS = (tarfile.TarError, ValueError, LookupError, OverflowError, MemoryError, RecursionError)


def tar_members(file: Region, allowance: Allowance) -> list[Member]:
    """The regular files, as views of the archive. A link is no member: its target is one."""
    entries = []
    try:
        with tarfile.open(fileobj=file.open(), mode="r:") as archive:
            for entry in archive:
                allowance.spend_members(1)
                allowance.check_bytes(entry.size if entry.issparse() else 0)
                entries.append(entry)
            end = archive.offset
    except _ERRORS as error:
        raise DamagedError(f"its tar archive cannot be read ({error})") from error
    # tarfile takes a missing or broken header for the end, which would drop members in silence.
    if end < 0 or file.peek(tarfile.BLOCKSIZE, end) != bytes(tarfile.BLOCKSIZE):
        raise DamagedError("its tar archive has no end marker")
    return [_member(file, entry) for entry in entries if entry.isreg() and entry.size]


def _member(file: Region, entry: tarfile.TarInfo) -> Member:
    if entry.issparse():
        return damaged(entry.name, "it is stored sparse, which is not supported")
    return stored(entry.name, file.part(entry.offset_data, entry.size, f"its member {entry.name}"))
