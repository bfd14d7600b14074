"""The kinds of value in the files that users write. Each description follows "must be"."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
Positive = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]
Sides = Annotated[tuple[Count, Count, Count], Meta(description="three numbers, for x, y and z")]
Texts = Annotated[str | list[str], Meta(description="text in quotes, or a list of such")]


def spelt(pattern: str, description: str) -> Meta:
    return Meta(pattern=rf"\A(?:{pattern})\Z", description=description)


def as_list(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """Its fields are the keys of a TOML table, where a misspelt key must not pass unseen."""
