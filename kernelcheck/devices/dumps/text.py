"""Undo what consoles, editors and forums do to a tool's output."""

import codecs
import html
import re

from kernelcheck.readers.c_text import with_plain_line_ends
from kernelcheck.support.files import decode_text

_COLOUR = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]")
_QUOTE_MARKS = re.compile(r"^(?:[ \t]*+>)++", re.MULTILINE)
_HTML_BREAK = re.compile(r"<br\s*+/?>\n?", re.IGNORECASE)
_HTML_TAG = re.compile(r"</?(?:pre|code|p|details|summary)\b[^<>\n]*+>", re.IGNORECASE)
_MARKDOWN_ESCAPE = re.compile(r"\\([_*#\[\]()])")
_FENCE = re.compile(r"```\w*+|~~~")
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u201c": '"', "\u201d": '"', "\xd7": "x"})


def plain_text(data: bytes) -> str:
    if data[1:8:2] == bytes(4):  # UTF-16 that has lost its mark, as a pipe can leave it.
        data = codecs.BOM_UTF16_LE + data
    text = _COLOUR.sub("", with_plain_line_ends(decode_text(data)))
    text = _HTML_TAG.sub("", _HTML_BREAK.sub("\n", _FENCE.sub("\n", text)))
    text = _QUOTE_MARKS.sub("", html.unescape(text))
    return _MARKDOWN_ESCAPE.sub(r"\1", text).translate(_TYPOGRAPHY)


def whole_lines(text: str) -> tuple[list[str], str]:
    """With their spaces evened out. Then a last line with no end, which may have been cut."""
    *lines, unfinished = (" ".join(line.split()) for line in text.split("\n"))
    return lines, unfinished
