"""Fatbins: the same kernels for several architectures, as cubins and PTX."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.nvidia.cubin import read_cubin
from kernelcheck.readers.nvidia.ptx import read_ptx
from kernelcheck.vocabulary.modules import CodeKind, Image

MAGIC = bytes.fromhex("50ed55ba01001000")

_HEADER_BYTES = 16
_ENTRY_LAYOUT = "<H2xIQI20xQ8xQ"
_ENTRY_BYTES = struct.calcsize(_ENTRY_LAYOUT)
_KIND_PTX, _KIND_CUBIN, _KIND_GROUP = 1, 2, 0x100
_FLAG_LZ4, _FLAG_ZSTD = 0x2000, 0x8000
_FLAG_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_MAX_UNPACKED_BYTES = 1 << 30


class _Entry(NamedTuple):
    kind: int
    payload_offset: int
    """From the entry's start. For a member of a group, from the start of the unpacked group."""
    payload_bytes: int
    compressed_bytes: int
    flags: int
    unpacked_bytes: int


def fatbin_bytes(data: Region) -> int:
    """The length of the fatbin that `data` starts with."""
    return _HEADER_BYTES + int(data.unpack("<8xQ", what="the fatbin's header")[0])


def read_fatbin(data: Region) -> tuple[Image, ...]:
    fatbin = data.part(0, fatbin_bytes(data), "the fatbin")
    images: list[Image] = []
    position = _HEADER_BYTES
    while position < fatbin.size:
        entry = _Entry(*fatbin.unpack(_ENTRY_LAYOUT, position, "a fatbin entry"))
        if entry.payload_offset < _ENTRY_BYTES:
            raise DamagedError(f"a fatbin entry has a header of {entry.payload_offset} bytes")
        record = fatbin.part(position, entry.payload_offset + entry.payload_bytes, "a fatbin entry")
        images += _read_entry(entry, record)
        position += record.size
    return tuple(images)


def _read_entry(entry: _Entry, record: Region) -> Iterator[Image]:
    if entry.kind in (_KIND_PTX, _KIND_CUBIN):
        yield _read_image(entry, _unpack(entry, record))
    elif entry.kind == _KIND_GROUP:
        payload = _unpack(entry, record)
        for index in range(record.unpack("<I", _ENTRY_BYTES)[0]):
            member = _Entry(*record.unpack(_ENTRY_LAYOUT, _ENTRY_BYTES * (index + 1) + 8))
            yield _read_image(member, payload.part(member.payload_offset, member.payload_bytes))
    else:
        yield Image(CodeKind.OPAQUE)


def _read_image(entry: _Entry, payload: Region) -> Image:
    if entry.kind == _KIND_PTX:
        return read_ptx(payload.text())
    if entry.kind == _KIND_CUBIN:
        suffix = next((name for flag, name in _FLAG_SUFFIXES.items() if entry.flags & flag), "")
        return read_cubin(payload, suffix)
    return Image(CodeKind.OPAQUE)


def _unpack(entry: _Entry, record: Region) -> Region:
    if not entry.flags & (_FLAG_LZ4 | _FLAG_ZSTD):
        return record.part(entry.payload_offset)
    if entry.unpacked_bytes > _MAX_UNPACKED_BYTES:
        raise DamagedError(f"a fatbin entry claims to unpack to {entry.unpacked_bytes:,} bytes")
    packed = record.part(entry.payload_offset, entry.compressed_bytes).read()

    import lz4.block
    import zstandard

    try:
        if entry.flags & _FLAG_LZ4:
            return Region.of(lz4.block.decompress(packed, uncompressed_size=entry.unpacked_bytes))
        # As a stream, so that the frame's own idea of its size allocates nothing.
        with zstandard.ZstdDecompressor().stream_reader(packed) as stream:
            return Region.of(stream.read(entry.unpacked_bytes))
    except (lz4.block.LZ4BlockError, zstandard.ZstdError) as error:
        raise DamagedError(f"a fatbin entry does not unpack ({error})") from error
