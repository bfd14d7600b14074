"""Clang's offload bundle, which is to HIP what a fatbin is to CUDA."""

import re

from kernelcheck.apis.hip.code_object import is_code_object, read_code_object
from kernelcheck.readers import unread_parts
from kernelcheck.readers.api_readers import Form, Found
from kernelcheck.readers.binary import Cursor, Region
from kernelcheck.readers.embedded import optional
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.images import OPAQUE

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"

# Programs that handle bundles hold the magic too, but with no count or version after it.
_START = re.compile(re.escape(MAGIC) + rb"[^\0]\0{7}.{16}[^\0]\0{7}[a-z]", re.DOTALL)
_COMPRESSED_START = re.compile(COMPRESSED_MAGIC + rb"[\1-\7]\0[\0\1]\0")


def _read_bundle(outer: Region, start: int) -> Found:
    if not _START.match(outer.peek(64, start)):
        return None
    data = outer.part(start)
    cursor = Cursor(data, len(MAGIC))
    entries = cursor.vector(lambda entry: (entry.u64(), entry.u64(), entry.name()))
    codes = [
        data.part(offset, size, "an entry of the offload bundle")
        for offset, size, target in entries
        if size and not target.startswith("host-")
    ]
    images = tuple(
        read_code_object(code) if is_code_object(code.peek(20)) else OPAQUE for code in codes
    )
    end = max((code.start + code.size - data.start for code in codes), default=cursor.position)
    return optional(Api.HIP, *images), data.part(0, end)


def _compressed_bundle(data: Region, offset: int) -> Found:
    if not _COMPRESSED_START.match(data.peek(8, offset)):
        return None
    gap = unread_parts.unsupported(
        "it holds a compressed Clang offload bundle, which is not read",
        "build it without --offload-compress",
    )
    return gap, data.part(offset, 0)


FORMS = (Form(MAGIC, _read_bundle), Form(COMPRESSED_MAGIC, _compressed_bundle))
