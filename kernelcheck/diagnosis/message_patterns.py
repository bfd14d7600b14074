"""A message as it is written here, to a pattern that finds it however it is wrapped.

A template is text, with `{name}` for a number, `{name:kind}` for another value, `?` after a mark
that may be left out and `...` for a short gap. Space may come anywhere or nowhere. Every
repetition is possessive, so none backtracks.
"""

import re
from typing import NamedTuple

_FIELD = re.compile(r"(\{\w+(?::\w+)?\}|\.\.\.)")
_OPTIONAL_MARK = re.compile(r".\?")
_CHARACTERS = {
    "": r"[0-9a-fA-Fx]",
    "version": r"[0-9.]",
    "name": r"[A-Za-z0-9_$]",
    "symbol": r"[A-Za-z0-9_$.:@~(]",
    "path": r"[\w$.:@~+/\\-]",
    "quoted": r"[^`'\"\u2018\u2019\n]",
}
_NUMERIC = ("", "version")
_LONGEST_GAP = 200
_END_OF_A_MESSAGE = r"(?=\.?+[ \t]*+(?:\n|\Z)|[,;)])"
# Nothing marks where a last value ends. So the next line is taken to go on with it only if it holds
# no more than that, and is no word of its own: "Killed", or any after a line too short to be full.
_REST_OF_A_NUMBER = rf"(?:\n[0-9]{{1,18}}+{_END_OF_A_MESSAGE})?+"
_REST_OF_A_NAME = (
    rf"(?:\n(?=[\w$.]{{1,200}}+{_END_OF_A_MESSAGE})"
    r"(?:(?=[A-Za-z$.]*+[0-9_])|(?<=[^\n]{60}\n)(?![A-Z]++\b|[A-Z][a-z]++\b))[\w$.]++){0,8}+"
)


class Template(NamedTuple):
    pattern: re.Pattern[str]
    anchors: tuple[bytes, ...]
    """Its runs of text, longest first. Finding those is many times quicker than the pattern."""
    first_field: str | None = None
    """A path that it starts with. That is read backwards, since a search must start at text."""
    last_field: str | None = None
    """A value that it ends with, which other text may be glued to."""


def family(*texts: str) -> list[Template]:
    return [_template(text) for text in texts]


def _template(text: str) -> Template:
    parts = _FIELD.split(text)
    first_field = None if parts[0] else _name(parts[1])
    parts = parts[2:] if first_field else parts
    literals, fields = ["".join(part.split()) for part in parts[::2]], parts[1::2]
    pattern = _spaced(literals[0])
    for field, literal in zip(fields, literals[1:], strict=True):
        pattern += rf"\s*+{_gap(literal) if field == '...' else _value(field, literal)}"
        pattern += rf"\s*+{_spaced(literal)}" if literal else ""
    runs = [run.encode() for literal in literals for run in _OPTIONAL_MARK.split(literal) if run]
    return Template(
        re.compile(pattern, re.DOTALL),
        tuple(sorted(runs, key=len, reverse=True)),
        first_field,
        None if literals[-1] else _name(fields[-1]),
    )


def _name(field: str) -> str:
    return field.strip("{}").partition(":")[0]


def _spaced(literal: str) -> str:
    marks = re.findall(r"(.)(\??)", literal)
    return r"\s*+".join(
        re.escape(mark) + ("?+" if is_optional else "") for mark, is_optional in marks
    )


def _gap(literal: str) -> str:
    """It stops at another failure, whose numbers and names are not this one's."""
    failures = ("CUDA_ERROR", "Error", "error", "Traceback", "grid=")
    stops = "|".join([*map(_spaced, (literal, *failures)), r"cu[A-Z]"])
    starts = re.escape("".join(word[0] for word in (literal, *failures, "c")))
    return rf"(?:[^{starts}]|(?!{stops}).){{0,{_LONGEST_GAP}}}+"


def _value(field: str, literal: str) -> str:
    """`literal` is the text after it, which tells that it goes on past a line break."""
    kind = field.strip("{}").partition(":")[2]
    each = _CHARACTERS[kind]
    if not literal:
        rest = f"{each}{{0,1000}}+{_REST_OF_A_NUMBER if kind in _NUMERIC else _REST_OF_A_NAME}"
    elif re.match(each, literal) or _OPTIONAL_MARK.match(literal):
        rest = rf"(?:(?!\s*+{_spaced(literal)})\n?+{each}){{0,1000}}+"
    else:
        rest = rf"{each}{{0,1000}}+(?:\n{each}{{1,200}}+){{0,40}}+"
    return f"(?P<{_name(field)}>{'[0-9]' if kind in _NUMERIC else each}{rest})"
