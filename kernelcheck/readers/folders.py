"""The files under a folder, without ever leaving it."""

import os
from collections.abc import Iterator
from pathlib import Path

from kernelcheck.readers import unread_parts
from kernelcheck.readers.input_file import File, disk_file, is_version_link
from kernelcheck.vocabulary.modules import Module
from kernelcheck.vocabulary.origins import Origin

_PASSED_OVER = {".git", ".hg", ".svn"}


def walk(root: str, unread: dict[Origin, Module]) -> Iterator[list[File]]:
    """One list for each folder, in a fixed order. What cannot be reached goes into `unread`."""
    inside = Path(root).resolve()
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            reason = f"the folder cannot be listed: {error.strerror}"
            unread[Origin(folder)] = unread_parts.unreadable(reason, "check its permissions")
            continue
        files: dict[str, File] = {}
        folders = []
        for entry in entries:
            if entry.is_symlink() and not _is_worth_following(entry.path, inside, unread):
                continue
            if entry.is_file():
                files[entry.name] = disk_file(entry.path, files.get, found_in=root)
            elif entry.is_dir() and entry.name not in _PASSED_OVER:
                folders.append(entry.path)
        pending += reversed(folders)
        yield list(files.values())


def _is_worth_following(link: str, inside: Path, unread: dict[Origin, Module]) -> bool:
    if not os.path.exists(link):  # noqa: PTH110 (Path raises on some that loop)
        return False
    target = Path(link).resolve()
    if not target.is_relative_to(inside):
        reason = "it is a link that leads out of the folder, and was not followed"
        unread[Origin(link)] = unread_parts.unsupported(reason, "name it as an input of its own")
        return False
    return target.is_file() and not is_version_link(Path(link).name, target.name)
