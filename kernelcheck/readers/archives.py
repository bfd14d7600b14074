"""gzip and tar, which wrap what `export_library` and tvmc write."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator

from kernelcheck.readers.binary import DamagedError, Region

_CHUNK_BYTES = 1 << 20


def is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def gunzip(file: Region) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file.open()) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except EOFError as error:
        raise DamagedError("its gzip stream stops early") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DamagedError(f"its gzip stream does not unpack ({error})") from error


def tar_members(file: Region) -> list[tuple[str, Region]]:
    """The regular files, as views of the archive. Nothing is extracted."""
    try:
        with tarfile.open(fileobj=file.open(), mode="r:") as archive:
            entries = archive.getmembers()
            end = archive.offset
    except (tarfile.TarError, ValueError, OverflowError, MemoryError) as error:
        raise DamagedError(f"its tar archive cannot be read ({error})") from error
    # tarfile takes a missing or broken header for the end, which would drop members in silence.
    if file.peek(tarfile.BLOCKSIZE, end) != bytes(tarfile.BLOCKSIZE):
        raise DamagedError("its tar archive has no end marker")
    return [
        (entry.name, _contents(file, entry)) for entry in entries if entry.isreg() and entry.size
    ]


def _contents(file: Region, entry: tarfile.TarInfo) -> Region:
    if entry.issparse():
        raise DamagedError(f"its member {entry.name} is stored sparse, which is not supported")
    return file.part(entry.offset_data, entry.size, f"its member {entry.name}")
