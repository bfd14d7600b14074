"""Tell which kind of archive a file is, and list it."""

from collections.abc import Sequence

from kernelcheck.readers.archives.members import AR_MAGIC, Link, Member
from kernelcheck.readers.binary import Region
from kernelcheck.readers.unpack_limits import Allowance


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def list_members(file: Region, allowance: Allowance) -> Sequence[Member | Link] | None:
    """None if the file is no archive."""
    head = file.peek(512)
    if is_tar(head):
        from kernelcheck.readers.archives.tars import tar_members

        return tar_members(file, allowance)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        from kernelcheck.readers.archives.zips import zip_members

        return zip_members(file, allowance)
    if head.startswith(AR_MAGIC):
        from kernelcheck.readers.archives.static_libraries import library_members

        return library_members(file, allowance)
    return None
