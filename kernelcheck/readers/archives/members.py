"""What every kind of archive gives, and how its kind is told."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.unpack_limits import Allowance

AR_MAGIC = b"!<arch>\n"


class Member(NamedTuple):
    name: str
    open: Callable[[Scratch], Region]


class Link(NamedTuple):
    name: str
    target: str
    """From the link's own folder or, if it is absolute, from the archive's root."""


def stored(name: str, contents: Region) -> Member:
    return Member(name, lambda _: contents)


def damaged(name: str, cause: str) -> Member:
    def refuse(_: Scratch) -> Region:
        raise DamagedError(cause)

    return Member(name, refuse)


def list_members(file: Region, allowance: Allowance) -> Sequence[Member | Link] | None:
    """None if the file is no archive."""
    head = file.peek(512)
    if head[257:262] == b"ustar":
        from kernelcheck.readers.archives.tars import tar_members

        return tar_members(file, allowance)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        from kernelcheck.readers.archives.zips import zip_members

        return zip_members(file, allowance)
    if head.startswith(AR_MAGIC):
        from kernelcheck.readers.archives.static_libraries import library_members

        return library_members(file, allowance)
    return None
