"""Where each kernel is in CUDA source, so that one that is refused can be taken out.

This only reads the usual layout, with `__global__` near the start of a line. A kernel that it
misses costs the others their figures, and never changes a verdict.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from kernelcheck.readers.c_text import closing_brace, without_comments

_HEADER = re.compile(
    r"^[ \t]*(?P<template>template\s*<[^;{}]*?>\s*)?(?:(?:extern|static|inline)\s+)*"
    r"(?:__launch_bounds__\([^;{}]*?\)\s*)?__global__\b"
    r"[^;{}]*?\b(?!__)(?P<name>\w+)\s*\([^;{}]*[;{]",
    re.MULTILINE,
)


@dataclass(frozen=True)
class KernelSpan:
    """A declaration or a definition."""

    name: str
    is_template: bool
    start: int
    end: int
    lines: range


def find_kernels(source: str) -> list[KernelSpan]:
    code = without_comments(source)
    spans = []
    for header in _HEADER.finditer(code):
        end = closing_brace(code, header.end()) if header[0].endswith("{") else header.end()
        first_line = code.count("\n", 0, header.start()) + 1
        lines = range(first_line, first_line + code.count("\n", header.start(), end) + 1)
        spans.append(
            KernelSpan(header["name"], bool(header["template"]), header.start(), end, lines)
        )
    return spans


def without_kernels(source: str, names: Collection[str | None]) -> str:
    """Every other line keeps its number."""
    for span in reversed(find_kernels(source)):
        if span.name in names:
            source = source[: span.start] + "\n" * (len(span.lines) - 1) + source[span.end :]
    return source
