"""Find messages in a log, however they are wrapped, stamped or glued to other text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TypeVar

from kernelcheck.diagnosis.log_prefixes import without_stamps
from kernelcheck.diagnosis.message_patterns import Template

T = TypeVar("T")

_CHUNK_CHARACTERS = 1 << 18
_LONGEST_MESSAGE = 4096
_LONGEST_PATH = 400
_SPACE = b" \t\n"
# A failure in a loop fills a log with one line. A short one may be a piece of a wrapped value.
_REPEATED_LINE = re.compile(r"(\n[^\n]{20,}+)(?:\1(?=\n))++")
_REVERSED_PATH = re.compile(r"\s*+([\w$.@~+/\\-]*+)(?:\n([\w$.@~+/\\-]++))?+", re.ASCII)
_START_OF_A_PATH = ("lib", "/", "./", "../")
# What a lost line break leaves glued to the end of a message.
_NEXT_MESSAGE = re.compile(
    r"Traceback|Stack trace|Segmentation fault|Aborted|terminate called|During handling"
    r"|(?:TVM|CUDA|Internal|Runtime|OS|Import|Value)Error\b|collect2|/usr/bin/|ld\.lld:"
    r"|(?<!_)(?:error|warning|ninja|clang):|(?<!_)make(?::|\[\d)|\d errors? generated"
    r"|20\d\d-\d\d-\d\d|\d\d:\d\d:\d\d"
)
_LONGEST_START = 24


def find_messages(
    log: str, families: Sequence[tuple[Sequence[Template], T]]
) -> Iterator[tuple[T, Mapping[str, str]]]:
    """Each distinct one. A template gives way to an earlier one that starts or ends with it."""
    text = _REPEATED_LINE.sub(r"\1", without_stamps(log))
    templates = [(each, meaning) for family, meaning in families for each in family]
    seen = set()
    for start in range(0, len(text), _CHUNK_CHARACTERS):
        before = min(start, _LONGEST_MESSAGE)
        chunk = text[start - before : start + _CHUNK_CHARACTERS + _LONGEST_MESSAGE]
        for number, match in _matches(chunk, [template for template, _ in templates]):
            template, meaning = templates[number]
            path = template.first_field and _path_before(match)
            key = (number, path, match.groups())
            if key not in seen and 0 <= match.start() - before < _CHUNK_CHARACTERS:
                seen.add(key)
                yield meaning, _fields(template, match)


def _matches(chunk: str, templates: Sequence[Template]) -> Iterator[tuple[int, re.Match[str]]]:
    holds = cache(chunk.encode(errors="replace").translate(None, _SPACE).__contains__)
    starts, ends = set(), set()
    for number, template in enumerate(templates):
        for match in template.pattern.finditer(chunk) if all(map(holds, template.anchors)) else ():
            start, end = match.span()
            if start not in starts and end not in ends:
                yield number, match
            starts.add(start)
            ends.add(end)


def _fields(template: Template, match: re.Match[str]) -> dict[str, str]:
    fields = match.groupdict()
    if template.first_field:
        fields[template.first_field] = _path_before(match)
    if template.last_field:
        start, end = match.span(template.last_field)
        glued = _NEXT_MESSAGE.search(match.string, start + 1, end + _LONGEST_START)
        end = min(end, glued.start()) if glued else end
        fields[template.last_field] = match.string[start:end].rstrip(".:")
    return {name: "".join(map(str.strip, value.split("\n"))) for name, value in fields.items()}


def _path_before(match: re.Match[str]) -> str:
    """With the end of the line above, if only that makes it a whole path."""
    backwards = match.string[max(match.start() - _LONGEST_PATH, 0) : match.start()][::-1]
    found = _REVERSED_PATH.match(backwards)
    path, above = (part[::-1] for part in found.groups("")) if found else ("", "")
    joined = above + path
    is_wrapped = not path.startswith(_START_OF_A_PATH) and joined.startswith(_START_OF_A_PATH)
    return joined if is_wrapped else path
