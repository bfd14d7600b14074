"""The table of kernels that every TVM device module carries."""

import struct

from kernelcheck.readers.binary import Cursor, DamagedError
from kernelcheck.readers.launches.signatures import to_launch
from kernelcheck.vocabulary.launches import Signature
from kernelcheck.vocabulary.modules import Kernel

_DTYPE_BYTES = 4
_MAX_EXTRA_TAG = 0xFF


def read_kernels(cursor: Cursor, has_extra_tags: bool) -> tuple[Kernel, ...]:
    """`has_extra_tags` is true from TVM 0.21. Nothing in the bytes says so."""
    kernels = cursor.vector(lambda entry: _read_kernel(entry, has_extra_tags))
    # TVM writes a hash map, whose order can change from one build to the next.
    return tuple(sorted(kernels, key=lambda kernel: kernel.name))


def _read_kernel(cursor: Cursor, has_extra_tags: bool) -> Kernel:
    name = cursor.name()
    if not name or "\0" in name:
        raise DamagedError("a kernel has no name")
    cursor.name()  # The name again, or nothing before TVM 0.24.
    argument_count = cursor.array(_DTYPE_BYTES).size // _DTYPE_BYTES
    launch_tags = cursor.vector(Cursor.name)
    if has_extra_tags:
        _skip_extra_tags(cursor, argument_count)
    signature = Signature(argument_count, tuple(launch_tags))
    # The sizes are in the host code, and stay unknown unless that is found and followed.
    return Kernel(name, (to_launch(signature),), signature)


def _skip_extra_tags(cursor: Cursor, argument_count: int) -> None:
    tags = cursor.array(4)
    if tags.size not in (0, 4 * argument_count) or any(
        tag > _MAX_EXTRA_TAG for (tag,) in struct.iter_unpack("<I", tags.read())
    ):
        raise DamagedError("a kernel's argument tags do not match its arguments")
