"""Find messages in a log, however they are wrapped, stamped or glued to other text.

A message is a template: text, with `{name}` for a number, `{name:word}` for a word and `...` for a
short gap. Space may come anywhere or nowhere. Every repetition is possessive, so none backtracks.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_CHUNK_CHARACTERS = 1 << 18
_LONGEST_MESSAGE = 4096
_LONGEST_GAP = 600
_FIELD = re.compile(r"(\{\w+(?::\w+)?\}|\.\.\.)")
_CHARACTERS = {
    "": r"[0-9a-fA-Fx]",
    "word": r"[\w$.:@+/-]",
    "version": r"[0-9.]",
    "quoted": r"[^'\u2019\s]",
}
# What CI services, logcat, containers, pytest and mail put at the start of every line.
_STAMP = re.compile(
    r"\n(?:[ \t]*+(?:\[[^\]\n]{1,60}+\]|[\d-]{5,10}+[T ][\d:.,]{8,20}+Z?+"
    r"(?: ++\d++ ++\d++ [A-Z] [^:\n]{1,40}+:)?+"
    r"|\d\d:\d\d:[\d.,]++|#\d++ [\d.]++|E(?= )|>))++"
)
_SPACE = b" \t\n"


class Template(NamedTuple):
    pattern: re.Pattern[str]
    anchor: bytes
    """Its longest run of text. Finding that is many times quicker than trying the pattern."""


def family(*texts: str) -> list[Template]:
    return [_template(text) for text in texts]


def _template(text: str) -> Template:
    parts = _FIELD.split(text)
    literals = ["".join(part.split()) for part in parts[::2]]
    spaced = [r"\s*+".join(map(re.escape, literal)) for literal in literals]
    pattern = spaced[0]
    for field, following, literal in zip(parts[1::2], spaced[1:], literals[1:], strict=True):
        pattern += rf"\s*+{_field(field, following, literal)}" + (
            rf"\s*+{following}" if following else ""
        )
    return Template(re.compile(pattern, re.DOTALL), max(literals, key=len).encode())


def _field(field: str, following: str, literal: str) -> str:
    if field == "...":
        return rf"(?:(?!{following}).){{0,{_LONGEST_GAP}}}+"
    name, _, kind = field.strip("{}").partition(":")
    # With text after it, a value can be told to go on past a line break.
    more = rf"(?!\s*+{following})\n?+" if literal else ""
    first = "[0-9]" if kind in ("", "version") else _CHARACTERS[kind]
    return rf"(?P<{name}>{first}(?:{more}{_CHARACTERS[kind]}){{0,1000}}+)"


def find_messages(
    log: str, families: Sequence[tuple[Sequence[Template], T]]
) -> Iterator[tuple[T, Mapping[str, str]]]:
    """Each distinct one. In a family, a template gives way to an earlier one at the same place."""
    text = _STAMP.sub("\n", f"\n{log}")
    seen = set()
    for start in range(0, len(text), _CHUNK_CHARACTERS):
        before = min(start, _LONGEST_MESSAGE)
        chunk = text[start - before : start + _CHUNK_CHARACTERS + _LONGEST_MESSAGE]
        squeezed = chunk.encode(errors="replace").translate(None, _SPACE)
        for number, (templates, meaning) in enumerate(families):
            for match in _matches(chunk, [each for each in templates if each.anchor in squeezed]):
                if (
                    0 <= match.start() - before < _CHUNK_CHARACTERS
                    and (key := (number, match.re, match.groups())) not in seen
                ):
                    seen.add(key)
                    yield meaning, {k: v.replace("\n", "") for k, v in match.groupdict().items()}


def _matches(chunk: str, templates: Sequence[Template]) -> Iterator[re.Match[str]]:
    starts, ends = set(), set()
    for each in templates:
        for match in each.pattern.finditer(chunk):
            if match.start() not in starts and match.end() not in ends:
                starts.add(match.start())
                ends.add(match.end())
                yield match
