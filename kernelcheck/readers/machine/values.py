"""What a register or a word of memory is known to hold, on every path that reaches a point."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kernelcheck.vocabulary.launches import Unfixed

SYMBOLIC = Unfixed.SYMBOLIC
"""Depends on the arguments of the function where the analysis began, and otherwise on constants."""
UNKNOWN = Unfixed.UNKNOWN

IMAGE = "image"
"""The base of addresses in the file's own sections. Every other base is part of the stack."""


class Address(NamedTuple):
    base: Hashable
    offset: int | None
    """None for somewhere in `base`."""


class Argument(NamedTuple):
    """The base for an argument that may be a number, or may point to memory that matters."""

    position: Hashable


def is_symbolic(value: "Value") -> bool:
    if isinstance(value, Halves):
        return derive((value.low, value.high)) is SYMBOLIC
    return value is SYMBOLIC or (isinstance(value, Address) and isinstance(value.base, Argument))


@dataclass(frozen=True)
class Token:
    """A pointer that can be copied and recognised again, and nothing more."""


@dataclass(frozen=True)
class GlobalContents(Token):
    """Whatever the writable global at `address` holds when the program runs."""

    address: int


@dataclass(frozen=True)
class Halves:
    """Two 32-bit elements of a vector, not both constant, that share 64 bits."""

    low: "Value"
    high: "Value"


Value = int | Address | Token | Halves | Unfixed
"""An int is a constant, as an unsigned 64-bit number."""


def derive(inputs: Iterable[Value]) -> Value:
    """The result of an operation that is not carried out. It is never a constant."""
    result = UNKNOWN
    for value in inputs:
        if not isinstance(value, int):
            if value is not SYMBOLIC and not is_symbolic(value):
                return UNKNOWN
            result = SYMBOLIC
    return result


def half(value: Value, index: int) -> Value:
    """The low (0) or high (1) 32 bits."""
    if isinstance(value, Halves):
        return value.high if index else value.low
    return unsigned(value >> 32 * index, 32) if isinstance(value, int) else derive([value])


def join(one: Value, other: Value) -> Value:
    """What is known where two paths meet."""
    if one == other:
        return one
    if isinstance(one, Address) and isinstance(other, Address) and one.base == other.base:
        return Address(one.base, None)
    return derive((one, other))


def unsigned(number: int, bits: int = 64) -> int:
    return number & ((1 << bits) - 1)


def signed(number: int, bits: int = 64) -> int:
    return unsigned(number, bits) - ((number >> (bits - 1) & 1) << bits)
