"""Keep scanned source away from this machine's files. NVRTC has no switch for that."""

import re

_LINE_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t]*(?:\r\n?|\n)")
_GAP = r"(?:\s|/\*.*?\*/)*+"
_REQUEST = re.compile(
    rf"(?:(?:#|%:|\?\?=){_GAP}(?:include(?:_next)?|import|embed)\b"
    rf"|\b__has_(?:include(?:_next)?|embed){_GAP}\(){_GAP}(?P<operand>[^\r\n]*)",
    re.DOTALL,
)
_PART = r"\w[\w.+-]*"
_SEARCH_PATH_HEADER = re.compile(rf'<{_PART}(?:/{_PART})*>|"{_PART}(?:/{_PART})*"')


def find_escaping_include(source: str) -> str | None:
    """The first file request that could leave the include path: absolute, `..`, or a macro.

    Comments and strings are not told from code, so a mistake can only refuse too much.
    """
    text = _LINE_SPLICE.sub("", source)
    position = 0
    while request := _REQUEST.search(text, position):
        if not _SEARCH_PATH_HEADER.match(request["operand"]):
            return request["operand"].strip()[:80]
        position = request.start() + 1
    return None
