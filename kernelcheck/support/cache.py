"""Results kept on disk between runs.

An entry is one file that appears by a rename and carries its own checksum. So runs need no lock,
and whatever a kill or a full disk leaves behind is a miss. A cache that cannot be used is no error.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from kernelcheck.support.files import user_folder

FOLDER_VARIABLE = "KERNELCHECK_CACHE_DIR"

_KEPT_SECONDS = 30 * 24 * 3600
_PACKAGE = Path(__file__).parent.parent
_RESULT_MAKERS = ("compilers", "readers", "vocabulary")


def key_of(*parts: object, contents: Iterable[bytes] = ()) -> str:
    """`parts` are compared by their `repr`, so a set must be sorted first."""
    return _digest(chain([ascii((code_version(*_RESULT_MAKERS), parts)).encode()], contents))


def _digest(contents: Iterable[bytes]) -> str:
    import hashlib

    digest = hashlib.sha256()
    for content in contents:
        digest.update(len(content).to_bytes(8, "little"))
        digest.update(content)
    return digest.hexdigest()


@cache
def code_version(*packages: str) -> str:
    """The code itself, since a version number stays the same between two commits."""
    paths = sorted(path for name in packages for path in (_PACKAGE / name).rglob("*.py"))
    return _digest(path.read_bytes() for path in paths)


class Cache:
    def __init__(self, is_enabled: bool = True) -> None:
        self.is_enabled = is_enabled

    def load(self, key: str) -> Any:
        """None for a miss."""
        return json.loads(self.load_bytes(key) or "null")

    def store(self, key: str, value: object) -> None:
        if self.is_enabled:
            self.store_bytes(key, json.dumps(value).encode())

    def remove(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def load_bytes(self, key: str) -> bytes | None:
        if not self.is_enabled:
            return None
        path = self._path(key)
        try:
            checksum, _, body = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(key, body):
            return None
        with suppress(OSError):
            os.utime(path)
        return body

    def store_bytes(self, key: str, body: bytes) -> None:
        if not self.is_enabled:
            return

        import tempfile

        path = self._path(key)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(_checksum(key, body) + b"\n" + body)
            Path(draft.name).replace(path)
            _remove_unused(path.parent)

    def folder_for(self, tool: str) -> Path | None:
        """For a program that keeps a cache of its own. None if there is none to write to."""
        folder = _cache_folder().absolute() / f"kernelcheck-{tool}"
        with suppress(OSError):
            if self.is_enabled:
                folder.mkdir(parents=True, exist_ok=True)
                return folder if os.access(folder, os.W_OK) else None
        return None

    def _path(self, key: str) -> Path:
        # In folders of our own, since old files there are removed and the user's may be shared.
        return _cache_folder() / "kernelcheck-results" / key[:2] / key[2:]


class PassingCache(Cache):
    """It touches no disk, and still spares one run from doing anything twice."""

    def __init__(self) -> None:
        super().__init__()
        self._bodies: dict[str, bytes] = {}

    def folder_for(self, tool: str) -> None:  # noqa: ARG002
        return None

    def remove(self, key: str) -> None:
        self._bodies.pop(key, None)

    def load_bytes(self, key: str) -> bytes | None:
        return self._bodies.get(key)

    def store_bytes(self, key: str, body: bytes) -> None:
        self._bodies[key] = body


def _cache_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_folder("cache"))


def _checksum(key: str, body: bytes) -> bytes:
    return _digest([key.encode(), body]).encode()


def _remove_unused(folder: Path) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for path in folder.iterdir():
        if path.stat().st_mtime < oldest:
            path.unlink()
