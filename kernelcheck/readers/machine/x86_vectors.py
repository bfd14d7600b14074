"""SSE, AVX and AVX-512, as far as compilers use them to build and store an array of integers."""

import re
from collections.abc import Sequence

from kernelcheck.readers.machine.effects import (
    Assign,
    Effect,
    Expression,
    Store,
    constant,
    element,
    elements,
    elementwise,
    extend,
    lane,
    load,
    packed,
    plus,
    register,
)
from kernelcheck.readers.machine.x86_operands import Immediate, Memory, Operand, Vector

_Lanes = list[Expression]

_ZERO = constant(0)
_ELEMENT_BITS = {"b": 8, "w": 16, "d": 32, "q": 64}
_WHOLE_MOVE = re.compile(r"mov(?:[au]p[sd]|dq[au]\d*)")
_EXCLUSIVE_OR = re.compile(r"xorp[sd]|pxor[dq]?")
_BROADCAST = re.compile(r"p?broadcast(?:s[sd]|[dq]|[fi]128|[fi]32x4|[fi]64x[24])")
_WIDENING = re.compile(r"pmov([sz])x([bwd])([dq])")
_ARITHMETIC = re.compile(
    r"p(?:add|sub|s[lr]l|sra|mull|m(?:ax|in)[su]|cmpgt)([dq])|p(?:and|or)[dq]?"
)
_INTERLEAVE_LOW = {
    **dict.fromkeys(("punpcklqdq", "movlhps", "unpcklpd", "movhps", "movhpd"), 64),
    **dict.fromkeys(("punpckldq", "unpcklps"), 32),
}
_INSERT = re.compile(r"pinsr[dq]|insert[fi](?:128|32x4|64x[24])")
_EXTRACT = re.compile(r"pextr[dq]|extract[fi](?:128|32x4|64x[24])")


def effects(mnemonic: str, operands: Sequence[Operand]) -> list[Effect]:
    """Empty for an instruction that is not modelled."""
    is_vex = mnemonic.startswith("v")
    name = mnemonic.removeprefix("v")
    target, *sources = operands
    # An SSE instruction's first operand is a source too. AVX names that source separately.
    paired = sources if is_vex else [target, *sources]
    lanes = _moved(name, target, sources) or _combined(name, paired)
    if not lanes:
        return []
    if isinstance(target, Vector):
        written = [*lanes, *[_ZERO] * 8][: 8 if is_vex else 2]
        return [Assign(lane(target.number, index), value) for index, value in enumerate(written)]
    if isinstance(target, Memory) and target.bits > 64:
        return [Store(plus(target.address, 8 * index), 8, v) for index, v in enumerate(lanes)]
    return [target.write(lanes[0])]


def _lanes(operand: Operand) -> _Lanes:
    if isinstance(operand, Vector):
        return [register(lane(operand.number, index)) for index in range(operand.bits // 64)]
    if isinstance(operand, Memory) and operand.bits > 64:
        return [load(plus(operand.address, offset), 8) for offset in range(0, operand.bits // 8, 8)]
    return [operand.read()]


def _moved(name: str, target: Operand, sources: Sequence[Operand]) -> _Lanes:
    """Instructions with one source."""
    if len(sources) != 1:
        return _picked(name, target, sources)
    (source,) = sources
    lanes, count = _lanes(source), target.bits // 64
    touches_memory = isinstance(source, Memory) or isinstance(target, Memory)
    if _WHOLE_MOVE.fullmatch(name):
        return lanes
    if name == "movq" or (name == "movsd" and touches_memory):
        return lanes[:1]
    if name == "movd" or (name == "movss" and touches_memory):
        return [extend(lanes[0], 32)]
    if name in ("movlps", "movlpd", "movhps", "movhpd") and isinstance(target, Memory):
        return lanes[1:] if name.startswith("movh") else lanes[:1]
    if _BROADCAST.fullmatch(name) or (name == "movddup" and count == 2):
        if name.endswith(("ss", "td")):
            lanes = packed(lanes[:1] * 2, 32)
        return ((lanes if name[-1].isdigit() else lanes[:1]) * count)[:count]
    if widening := _WIDENING.fullmatch(name):
        bits, wide_bits = _ELEMENT_BITS[widening[2]], _ELEMENT_BITS[widening[3]]
        wide = [
            _widened(source, i, bits, widening[1] == "s") for i in range(target.bits // wide_bits)
        ]
        return packed(wide, wide_bits)
    return []


def _picked(name: str, target: Operand, sources: Sequence[Operand]) -> _Lanes:
    match sources:
        case [source, Immediate(number=position)] if _EXTRACT.fullmatch(name):
            if target.bits == 32:
                return [element(_lanes(source), position, 32)]
            count = target.bits // 64
            return _lanes(source)[position * count :][:count]
        case [source, Immediate(number=order)] if name == "pshufd" and target.bits == 128:
            return packed([element(_lanes(source), order >> 2 * i & 3, 32) for i in range(4)], 32)
    return []


def _combined(name: str, sources: Sequence[Operand]) -> _Lanes:
    """Instructions with two."""
    match sources:
        case [left, right] if _EXCLUSIVE_OR.fullmatch(name) and left == right:
            return [_ZERO]
        case [Vector(bits=128) as left, right] if name in _INTERLEAVE_LOW:
            bits = _INTERLEAVE_LOW[name]
            pairs = zip(elements(_lanes(left), bits), elements(_lanes(right), bits), strict=False)
            return packed([value for pair in pairs for value in pair], bits)[:2]
        case [left, right] if arithmetic := _ARITHMETIC.fullmatch(name):
            # A shift takes one count for all its elements, and a bitwise operation has no width.
            bits = _ELEMENT_BITS[arithmetic[1] or "d"]
            return elementwise([_lanes(left), _lanes(right) * 8], bits)
        case [whole, part, Immediate(number=position)] if _INSERT.fullmatch(name):
            values = elements(_lanes(whole), 32)
            inserted = elements(_lanes(part), 32)[: part.bits // 32]
            start = position * len(inserted) % len(values)
            return packed([*values[:start], *inserted, *values[start + len(inserted) :]], 32)
    return []


def _widened(source: Operand, index: int, bits: int, is_signed: bool) -> Expression:
    if isinstance(source, Memory):
        return extend(load(plus(source.address, index * bits // 8), bits // 8), bits, is_signed)
    return extend(element(_lanes(source), index, bits), bits, is_signed)
