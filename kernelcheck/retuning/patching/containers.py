"""Reach the binaries inside a file, and change bytes in them without moving any others."""

import bz2
import gzip
import io
import lzma
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import zstandard

from kernelcheck.readers.allowance import Allowance
from kernelcheck.readers.archives.members import Member, list_members
from kernelcheck.readers.archives.streams import compression_of, decompress
from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts import macho, pe
from kernelcheck.readers.scratch import Scratch
from kernelcheck.vocabulary.errors import RepairError

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, compresslevel=6, mtime=0),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
}


def binaries(data: bytes) -> Iterator[Region]:
    """For a file that has been scanned, and so is within the limits on archives."""
    file = Region.of(data)
    if compression_of(file):
        yield from binaries(_decompressed(data))
    elif (members := list_members(file, Allowance())) is not None:
        for member in (each for each in members if isinstance(each, Member)):
            with Scratch() as scratch:
                yield from binaries(member.open(scratch).read())
    else:
        yield from macho.slices(file) if macho.is_universal(data[:8]) else [file]


def check_patchable(data: bytes, inside: Sequence[Region], definitions: list[bytes]) -> None:
    """`inside` are the binaries of `data`."""
    if data.startswith(b"PK"):
        raise RepairError(
            "a zip has checksums, and often a signature; unpack the library and retune that"
        )
    holders = [each for each in inside if any(map(each.contains, definitions))]
    if not all(any(each.contains(text) for each in holders) for text in definitions):
        raise RepairError("its blob is written as a C array; compile that, and retune the result")
    if any(map(_is_signed, holders)):
        raise RepairError(
            "it is signed, and any change would void that; remove the signature (signtool remove, "
            "codesign --remove-signature), retune it, and sign the result"
        )


def _is_signed(file: Region) -> bool:
    if macho.is_image(file.peek(4)):
        return macho.is_signed(file)
    return pe.is_image(file) and pe.is_signed(file)


def patched(data: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    """Each replacement has the old length. Only what is compressed can change in size."""
    if compression := compression_of(Region.of(data)):
        inner = _decompressed(data)
        changed = patched(inner, replacements)
        return data if changed == inner else _COMPRESSORS[compression](changed)
    if data[257:262] == b"ustar":
        return _patched_tar(data, replacements)
    for old, new in replacements.items():
        data = data.replace(old, new)
    return data


def _decompressed(data: bytes) -> bytes:
    file = Region.of(data)
    return b"".join(decompress(file, compression_of(file) or "", Allowance()))


def _patched_tar(data: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    pieces, position = [], 0
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for entry in (each for each in archive if each.isreg()):
            start, old_size = entry.offset_data, entry.size
            content = patched(data[start : start + old_size], replacements)
            if len(content) == old_size:
                pieces += [data[position:start], content]
                position = start + old_size
                continue
            entry.size = len(content)
            entry.pax_headers = {k: v for k, v in entry.pax_headers.items() if k != "size"}
            padding = bytes(-len(content) % tarfile.BLOCKSIZE)
            pieces += [data[position : entry.offset], entry.tobuf(), content, padding]
            position = start + old_size + -old_size % tarfile.BLOCKSIZE
    return b"".join([*pieces, data[position:]])
