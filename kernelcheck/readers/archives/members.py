"""What every kind of archive gives."""

from collections.abc import Callable
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.scratch import Scratch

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
