"""PTX text: its target, and the shared variables that each kernel reaches."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from math import prod

from kernelcheck.readers.binary import DamagedError
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.modules import CodeKind, Image
from kernelcheck.vocabulary.usage import SharedBuffer

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_HEADER = re.compile(r"\s*\.version\s+\d+\.\d+\s+\.target\s")
_TARGET = re.compile(r"\.target\s[\w\s,]*?\b(sm_[0-9]{2,3}[af]?)\b")
_FUNCTION = re.compile(
    r"(?:\.(?:visible|weak)\s+)?\.(entry|func)\b\s*(?:\([^)]*\))?\s*([\w$%]+)[^{;]*\{"
)
_SHARED_VARIABLE = re.compile(
    r"(?P<extern>\.extern\s+)?(?<![\w.])\.shared\s+(?:\.align\s+(?P<align>\d{1,9})\s+)?"
    r"(?:\.v(?P<lanes>\d)\s*)?\.[a-z]+(?P<bits>8|16|32|64|128)\s+"
    r"(?P<name>[\w$%]+)\s*(?P<shape>(?:\[\d{0,18}\])*)"
)
_BRACE = re.compile(r"[{}]")
_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*")


@dataclass(frozen=True)
class _Function:
    name: str
    is_kernel: bool
    header_start: int
    start: int
    end: int


def is_ptx(text: str) -> bool:
    return _HEADER.match(_without_comments(text)) is not None


def read_ptx(text: str) -> Image:
    code = _without_comments(text)
    target = _TARGET.search(code)
    if target is None:
        raise DamagedError("its PTX has no .target line")
    if code.count("{") > code.count("}") or ".entry" in code[max(map(code.rfind, ";}")) + 1 :]:
        raise DamagedError("its PTX stops in the middle of a function")
    return Image(CodeKind.PTX, text, Architecture.parse(target[1]))


def shared_buffers(text: str) -> dict[str, tuple[SharedBuffer, ...]]:
    """For each kernel, the static shared variables named by it or by a function that it calls."""
    code = _without_comments(text)
    functions = {function.name: function for function in _functions(code)}
    variables = [match for match in _SHARED_VARIABLE.finditer(code) if not match["extern"]]
    # Blank the declarations, or every variable would count as named by the kernel that holds it.
    uses = _SHARED_VARIABLE.sub(_blank, code)
    names = {
        name: set(_IDENTIFIER.findall(uses, function.start, function.end))
        for name, function in functions.items()
    }
    owners = [_owner(variable.start(), functions) for variable in variables]

    buffers = {}
    for kernel in (function.name for function in functions.values() if function.is_kernel):
        reached = _reached_from(kernel, names)
        buffers[kernel] = tuple(
            _buffer(variable)
            for variable, owner in zip(variables, owners, strict=True)
            if any(variable["name"] in names[user] and owner in (None, user) for user in reached)
        )
    return buffers


def without_kernels(text: str, names: Container[str | None]) -> str:
    for function in reversed(list(_functions(_without_comments(text)))):
        if function.name in names:
            text = text[: function.header_start] + text[function.end :]
    return text


def _without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    """Keeps every offset as it was."""
    return " " * len(match[0])


def _functions(code: str) -> Iterator[_Function]:
    for header in _FUNCTION.finditer(code):
        depth = 1
        for brace in _BRACE.finditer(code, header.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                yield _Function(header[2], header[1] == "entry", *header.span(), brace.end())
                break


def _owner(position: int, functions: dict[str, _Function]) -> str | None:
    return next((f.name for f in functions.values() if f.start <= position < f.end), None)


def _reached_from(kernel: str, names: dict[str, set[str]]) -> set[str]:
    reached, pending = {kernel}, [kernel]
    while pending:
        callees = (names[pending.pop()] & names.keys()) - reached
        reached |= callees
        pending += callees
    return reached


def _buffer(variable: re.Match[str]) -> SharedBuffer:
    element_bytes = int(variable["bits"]) // 8 * int(variable["lanes"] or 1)
    size_bytes = element_bytes * prod(map(int, re.findall(r"\d+", variable["shape"])))
    alignment_bytes = int(variable["align"] or element_bytes)
    return SharedBuffer(_source_name(variable["name"]), size_bytes, alignment_bytes, size_bytes)


def _source_name(symbol: str) -> str:
    """`_ZZ6kernelE4tile` is the variable `tile` inside `kernel`."""
    if symbol.startswith("_ZZ"):
        for scope_end in re.finditer(r"E(\d{1,4})", symbol):
            name = symbol[scope_end.end() :]
            if len(name) == int(scope_end[1]):
                return name
    return symbol
