"""A kernel's definition as text: found in a module's source, and made to fit in another's place."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count, pairwise, product
from math import prod
from string import ascii_letters

from kernelcheck.compilers.kernel_spans import definition_of
from kernelcheck.retuning.worker_messages import GeneratedCode
from kernelcheck.vocabulary.launches import Extent, KernelCall

# These read only what TVM has just generated, which has no comments, strings or macros.
_TOKEN = re.compile(r"[A-Za-z_]\w*|\.?\d(?:[eEpP][+-]|[\w.])*|[<>=!+\-*/]=|<<|>>|&&|\|\||\+\+|\S")
_TYPE = re.compile(r"(?:u?(?:int|long)|float|half|bool)\d*|restrict")
_POSITION = re.compile(r"\(convert_int\(get_(group|local)_id\(0\)\)\)")
_INDEX = re.compile(r"^ *int (\w+) = .*;$", re.MULTILINE)
_ZERO = re.compile(r"0\.0+e\+00f")

_IN_FLOAT32 = "".join(
    f"#undef {prefix}half{lanes}\n#define {prefix}half{lanes} {prefix}float{lanes}\n"
    for prefix, lanes in product(("", "convert_"), ("", 2, 3, 4, 8, 16))
)


def in_float32(definition: str) -> str:
    """PoCL's wheel has no half, and half's own rounding would hide a lost term."""
    return _IN_FLOAT32 + definition


def replacement(code: GeneratedCode, original: KernelCall) -> str:
    """Minified, with the old kernel's name, order of parameters and launch."""
    (call,) = code.calls
    definition = definition_of(call.kernel, code.source)
    assert definition
    assert call.buffers
    assert call.grid
    header, _, body = definition.partition("{")
    declared = header[header.index("(") + 1 : header.rindex(")")].split(",")
    parameters = ",".join(text for _, text in sorted(zip(call.buffers, declared, strict=True)))
    start = f"int group_id = {_row_number('group', original.grid)};"
    start += f"int local_id = {_row_number('local', original.block)};"
    if call.grid[0] < prod(original.grid):
        start += f"if (group_id >= {call.grid[0]}) return;"
    body = _POSITION.sub(r"\1_id", body)
    assert "get_" not in body, "a block's or a thread's number was left as it was"
    return f"__kernel void {original.kernel}({_minified(f'{parameters}) {{{start}{body}')}"


def _row_number(kind: str, sizes: Extent) -> str:
    axes = [axis for axis in range(3) if sizes[axis] > 1]
    terms = (f"get_{kind}_id({n})*{prod(sizes[:n])}".removesuffix("*1") for n in axes)
    return "+".join(terms) or "0"


def _minified(text: str) -> str:
    tokens = _TOKEN.findall(_without_unused_indices(_ZERO.sub("0.f", text)))
    declared = {
        name for kind, name in pairwise(tokens) if _TYPE.fullmatch(kind) and name.isidentifier()
    }
    # The most used get the shortest.
    by_use = sorted(declared, key=lambda name: (-tokens.count(name), name))
    names = dict(zip(by_use, _short_names(), strict=False))
    renamed = [names.get(token, token) for token in tokens]
    return renamed[0] + "".join(" " * _would_merge(a, b) + b for a, b in pairwise(renamed))


def _without_unused_indices(text: str) -> str:
    """TVM names its common subexpressions, and then often does not use the names."""
    uses = Counter(_TOKEN.findall(text))
    shorter = _INDEX.sub(lambda index: index[0] * (uses[index[1]] > 1), text)
    return text if shorter == text else _without_unused_indices(shorter)


def _short_names() -> Iterator[str]:
    yield from ascii_letters
    yield from (f"{letter}{number}" for number in count() for letter in ascii_letters)


def _would_merge(token: str, following: str) -> bool:
    joined = token + following
    return _TOKEN.findall(joined) != [token, following] or joined in ("--", "/*")
