"""`ar` archives: `.a` in its GNU and BSD forms, and Windows's `.lib`."""

import re

from kernelcheck.readers.archives.members import AR_MAGIC, Member, stored
from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.unpack_limits import Allowance

_HEADER_BYTES = 60
_HEADER_END = b"`\n"
_LONG_NAMES = b"//"
_BSD_NAME = b"#1/"
_NAME_END = re.compile(rb"/\n|[\n\0]")
_MAX_NAME_BYTES = 4096


def library_members(file: Region, allowance: Allowance) -> list[Member]:
    members = []
    long_names = Region.of(b"")
    position = len(AR_MAGIC)
    while position < file.size:
        allowance.spend_members(1)
        name, size, end = file.unpack("16s32x10s2s", position, "a member's header")
        name, size = name.rstrip(), size.rstrip()
        if end != _HEADER_END or not size.isdigit():
            raise DamagedError(f"its static library has a broken header at byte {position:,}")
        body = file.part(position + _HEADER_BYTES, int(size), "a member of the static library")
        position += _HEADER_BYTES + body.size + body.size % 2
        if name == _LONG_NAMES:
            long_names = body
        elif member := _member(name, body, long_names):
            members.append(member)
    return members


def _member(name: bytes, body: Region, long_names: Region) -> Member | None:
    """None for the linker's own index."""
    if name.startswith(_BSD_NAME) and name[3:].isdigit():
        length = int(name[3:])
        name, body = body.peek(min(length, _MAX_NAME_BYTES)).rstrip(b"\0"), body.part(length)
    elif name.startswith(b"/") and name[1:].isdigit():
        name = _NAME_END.split(long_names.peek(_MAX_NAME_BYTES, int(name[1:])))[0]
    elif name.startswith(b"/"):
        return None
    if name.startswith(b"__.SYMDEF") or not body.size:
        return None
    return stored(name.removesuffix(b"/").decode(errors="replace"), body)
