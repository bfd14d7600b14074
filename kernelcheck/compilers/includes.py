"""The files that source asks for.

Comments, strings and skipped branches are not told from code, so a mistake can only find too many.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from kernelcheck.support.files import decode_text
from kernelcheck.vocabulary.preprocessing import Preprocessing

_LINE_SPLICE = re.compile(r"\\[ \t]*(?:\r\n?|\n)")
_GAP = r"(?:\s|/\*.*?(?:\*/|\Z))*+"
_OPERAND = rf"{_GAP}(?P<operand>[^\r\n]{{0,4096}})"
# Two patterns, since one that starts with plain text is found many times faster.
_REQUESTS = (
    re.compile(rf"#{_GAP}(?:include(?:_next)?|import|embed)\b{_OPERAND}", re.DOTALL),
    re.compile(rf"__has_(?:include(?:_next)?|embed){_GAP}\({_OPERAND}", re.DOTALL),
)
_PART = r"\w[\w.+-]*"
_SEARCH_PATH_HEADER = re.compile(rf'<{_PART}(?:/{_PART})*>|"{_PART}(?:/{_PART})*"')
_HEADER = re.compile(r'<([^>]+)>|"([^"]+)"')
_MAX_HEADER_BYTES = 256 << 20


def _operands(source: str) -> Iterator[str]:
    respelled = source.replace("??/", "\\").replace("??=", "#")
    text = _LINE_SPLICE.sub("", respelled).replace("%:", "#")
    for pattern in _REQUESTS:
        position = 0
        while request := pattern.search(text, position):
            yield request["operand"]
            position = request.start() + 1


def find_escaping_include(source: str) -> str | None:
    """The first request that could leave the include path: absolute, `..`, or a macro."""
    escaping = (each for each in _operands(source) if not _SEARCH_PATH_HEADER.match(each))
    return next((operand.strip()[:80] or "a file" for operand in escaping), None)


def own_headers(source: str, preprocessing: Preprocessing) -> dict[str, bytes] | None:
    """Every header of the user's that compiling it could read. None if that cannot be told."""
    headers: dict[str, bytes] = {}
    search_path = [*filter(None, [preprocessing.own_folder]), *preprocessing.include_folders]
    pending = [(preprocessing.directives + source, os.sep)]
    while pending:
        text, folder = pending.pop()
        for operand in _operands(text):
            if not (name := _HEADER.match(operand)):
                return None
            for candidate in (Path(each, name[1] or name[2]) for each in (folder, *search_path)):
                try:
                    if not candidate.is_file() or (path := str(candidate.resolve())) in headers:
                        continue
                    if candidate.stat().st_size > _MAX_HEADER_BYTES:
                        return None
                    headers[path] = candidate.read_bytes()
                except OSError:
                    return None
                pending.append((decode_text(headers[path]), str(candidate.parent)))
    return headers
