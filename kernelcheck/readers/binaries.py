"""The libraries and objects inside a file, however they are packed."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kernelcheck.readers.archives.listing import is_tar, list_members
from kernelcheck.readers.archives.members import Member
from kernelcheck.readers.archives.streams import compression_of, decompress
from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts import macho, pe
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.unpack_limits import Allowance


class Binary(NamedTuple):
    contents: Region
    is_in_a_zip: bool
    members: tuple[int, ...]
    """The way to it: where each member that holds it starts in its tar, once that is unpacked."""
    offset: int
    """Within the last of those, or the whole file. A static library's objects have one."""

    @property
    def is_signed(self) -> bool:
        if macho.is_image(self.contents.peek(4)):
            return macho.is_signed(self.contents)
        return pe.is_image(self.contents) and pe.is_signed(self.contents)


def binaries_in(path: Path, scratch: Scratch) -> list[Binary]:
    """For a file that has been scanned, and so is within the limits on archives."""
    with path.open("rb") as stream:
        return list(_binaries(scratch.map(stream), scratch, False, ()))


def _binaries(
    file: Region, scratch: Scratch, is_in_a_zip: bool, way: tuple[int, ...], offset: int = 0
) -> Iterator[Binary]:
    if compression := compression_of(file):
        inner = scratch.spool(decompress(file, compression, Allowance()))
        yield from _binaries(inner, scratch, is_in_a_zip, way)
    elif (members := list_members(file, Allowance())) is not None:
        is_in_a_zip = is_in_a_zip or file.peek(2) == b"PK"
        for member in (each.open(scratch) for each in members if isinstance(each, Member)):
            start = member.start - file.start
            place = ((*way, start), 0) if is_tar(file.peek(512)) else (way, offset + start)
            yield from _binaries(member, scratch, is_in_a_zip, *place)
    else:
        for each in macho.slices(file) if macho.is_universal(file.peek(8)) else [file]:
            yield Binary(each, is_in_a_zip, way, offset + each.start - file.start)
