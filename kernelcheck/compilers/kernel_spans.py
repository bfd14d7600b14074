"""Where each kernel is in CUDA or OpenCL source, so that some can be taken out.

This only reads the usual layout, with the keyword near the start of a line. A kernel that it misses
stays in. That can cost the others their figures, and never changes a verdict.
"""

import re
from collections.abc import Container
from dataclasses import dataclass

from kernelcheck.readers.c_text import closing_brace, without_comments, without_spans

_HEADER = re.compile(
    r"^[ \t]*+(?:(?:template\s*<[^;{}]{0,4000}?>\s*)|template\s+)?"
    r"(?:(?:extern|static|inline|void)\s+)*(?:(?:__launch_bounds__|__attribute__)\([^;{}]{0,400}?\)\s*)?"
    r"(?:__global__\b|(?:__)?kernel\s+(?=\w))[^;{}]{0,400}?"
    r"\b(?!__|reqd_work_group_size|work_group_size_hint|vec_type_hint)(?P<name>\w+)\s*"
    r"(?:<[^;{}()]{0,400}>\s*)?\([^;{}]*+[;{]?",
    re.MULTILINE,
)
_TEMPLATE = re.compile(r"\btemplate\s*+<[^;{}]*+")
_NAME_AFTER_KEYWORD = re.compile(r"__global__.{0,400}?\b(?!__)(\w++)\s*+\(", re.DOTALL)


@dataclass(frozen=True)
class KernelSpan:
    """A declaration, a definition or an instantiation."""

    name: str
    start: int
    end: int
    lines: range


def find_kernels(source: str) -> list[KernelSpan]:
    code = without_comments(source)
    spans = []
    position, line = 0, 1
    while header := _HEADER.search(code, position):
        start = header.start()
        end = closing_brace(code, header.end()) if header[0].endswith("{") else header.end()
        first_line = line + code.count("\n", position, start)
        position, line = end, first_line + code.count("\n", start, end)
        lines = range(first_line, line + 1)
        spans.append(KernelSpan(header["name"], start, end, lines))
    return spans


def kernel_names(source: str) -> list[str]:
    return list(dict.fromkeys(span.name for span in find_kernels(source)))


def template_names(source: str) -> list[str]:
    """Of CUDA's kernel templates, in any layout."""
    headers = _TEMPLATE.findall(without_comments(source)) if "template" in source else ()
    return list(dict.fromkeys(m[1] for m in map(_NAME_AFTER_KEYWORD.search, headers) if m))


def without_kernels(source: str, names: Container[str | None]) -> str:
    return without_spans(
        source, ((s.start, s.end) for s in find_kernels(source) if s.name in names)
    )


def split_kernels(source: str, count: int) -> list[str]:
    """Up to `count` copies of about the same length, which together have each kernel once."""
    spans = find_kernels(source)
    lengths = dict.fromkeys((span.name for span in spans), 0)
    for span in spans:
        lengths[span.name] += span.end - span.start
    totals = [0] * max(min(count, len(lengths)), 1)
    copy_of = {}
    for name in sorted(lengths, key=lengths.__getitem__, reverse=True):
        copy_of[name] = totals.index(min(totals))
        totals[copy_of[name]] += lengths[name]
    return [
        without_spans(source, ((s.start, s.end) for s in spans if copy_of[s.name] != copy))
        for copy in range(len(totals))
    ]


def definition_of(kernel: str, source: str) -> str | None:
    texts = (source[span.start : span.end] for span in find_kernels(source) if span.name == kernel)
    return next((text for text in texts if text.endswith("}")), None)
