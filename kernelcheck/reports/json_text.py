"""How every JSON document is laid out."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from kernelcheck.vocabulary.scans import SCHEMA_VERSION

Document = Mapping[str, object]
encode = json.JSONEncoder(check_circular=False).encode

_LINES_AT_A_TIME = 100


def picked(record: object, keys: Iterable[str]) -> dict[str, object]:
    return {key: getattr(record, key) for key in keys}


def dump(document: Document) -> Iterator[str]:
    """An item to a line. That suits `grep` and `diff`, and `indent` is several times slower."""
    yield f'{{\n  "schema_version": {SCHEMA_VERSION}'
    for key, value in document.items():
        yield f',\n  "{key}": '
        yield from _lines(value) if isinstance(value, Iterator) else [encode(value)]
    yield "\n}\n"


def _lines(encoded_items: Iterator[str]) -> Iterator[str]:
    opening = "["
    while batch := ",\n    ".join(islice(encoded_items, _LINES_AT_A_TIME)):
        yield f"{opening}\n    {batch}"
        opening = ","
    yield "[]" if opening == "[" else "\n  ]"
