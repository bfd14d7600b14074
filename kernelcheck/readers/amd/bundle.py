"""Clang's offload bundle, which is to HIP what a fatbin is to CUDA."""

import re

from kernelcheck.readers.amd.code_object import is_code_object, read_code_object
from kernelcheck.readers.binary import Cursor, Region
from kernelcheck.vocabulary.modules import CodeKind, Image

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"

# Programs that handle bundles hold the magic too, but with no count or version after it.
_START = re.compile(re.escape(MAGIC) + rb"[^\0]\0{7}.{16}[^\0]\0{7}[a-z]", re.DOTALL)
_COMPRESSED_START = re.compile(COMPRESSED_MAGIC + rb"[\1-\7]\0[\0\1]\0")


def starts_bundle(data: Region, offset: int = 0) -> bool:
    return _START.match(data.peek(64, offset)) is not None


def starts_compressed_bundle(data: Region, offset: int = 0) -> bool:
    return _COMPRESSED_START.match(data.peek(8, offset)) is not None


def read_bundle(data: Region) -> tuple[tuple[Image, ...], Region]:
    """The images of the bundle that `data` starts with, and the bundle itself."""
    cursor = Cursor(data, len(MAGIC))
    entries = cursor.vector(lambda entry: (entry.u64(), entry.u64(), entry.name()))
    codes = [
        data.part(offset, size, "an entry of the offload bundle")
        for offset, size, target in entries
        if size and not target.startswith("host-")
    ]
    images = tuple(
        read_code_object(code) if is_code_object(code.peek(20)) else Image(CodeKind.OPAQUE)
        for code in codes
    )
    end = max((code.start + code.size - data.start for code in codes), default=cursor.position)
    return images, data.part(0, end)
