"""Change bytes in the binaries inside a file, without moving any others."""

import bz2
import gzip
import io
import lzma
import tarfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import zstandard

from kernelcheck.readers.archives.streams import compression_of, decompress
from kernelcheck.readers.binaries import binaries_in
from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.unpack_limits import Allowance
from kernelcheck.vocabulary.errors import RepairError

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, compresslevel=6, mtime=0),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
}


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


def check_whole(path: Path) -> None:
    """Open every layer with its own library, which checks each length and checksum."""
    try:
        with Scratch() as scratch:
            binaries_in(path, scratch)
    except DamagedError as error:
        raise RepairError(f"the patched copy does not open again: {error}") from None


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
