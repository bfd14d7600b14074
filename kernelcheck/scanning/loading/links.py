"""Symbolic links, followed inside a sysroot or an archive."""

from collections.abc import Callable

_MAX_LINKS = 40


def follow_links(path: str, target_of: Callable[[str], str | None]) -> str | None:
    """The path from the root, or None if it loops. An absolute link and `..` both stay inside."""
    done: list[str] = []
    pending, links = path.split("/")[::-1], 0
    while pending:
        part = pending.pop()
        if part == "..":
            done = done[:-1]
        elif part in ("", "."):
            continue
        elif (target := target_of("/".join([*done, part]))) is None:
            done.append(part)
        elif (links := links + 1) > _MAX_LINKS:
            return None
        else:
            done = [] if target.startswith("/") else done
            pending += target.split("/")[::-1]
    return "/".join(done)
