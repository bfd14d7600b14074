"""The operands of x86-64 instructions, and how each is read and written."""

import operator
import re
from dataclasses import dataclass
from functools import lru_cache, reduce

from kernelcheck.readers.machine.effects import (
    Assign,
    Effect,
    Expression,
    Store,
    compute,
    constant,
    extend,
    image_address,
    lane,
    load,
    register,
    shifted,
    unknown,
)
from kernelcheck.readers.machine.state import State
from kernelcheck.readers.machine.values import SYMBOLIC, Value, is_symbolic

_WIDTHS = (64, 32, 16, 8)
_FAMILIES = (
    *((f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"),
    *((f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "sp", "bp")),
    *((f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)),
)
_MEMORY_BITS = {"byte": 8, "word": 16, "dword": 32, "qword": 64}
_VECTOR_BITS = {"xmm": 128, "ymm": 256, "zmm": 512}
_MEMORY = re.compile(r"(?:(\w+) ptr )?(\w\w:)?\[(.*)\]")
_VECTOR = re.compile(r"([xyz]mm)(\d+)")


@dataclass(frozen=True)
class Operand:
    bits: int

    def read(self) -> Expression:
        return unknown

    def write(self, value: Expression) -> Effect:
        raise NotImplementedError


class Other(Operand):
    """A segment, mask or x87 register, or a decorated operand. None is tracked."""


@dataclass(frozen=True)
class Immediate(Operand):
    number: int

    def read(self) -> Expression:
        return constant(self.number)


@dataclass(frozen=True)
class General(Operand):
    name: str
    """Of the whole register."""
    shift: int = 0

    def read(self) -> Expression:
        whole = register(self.name)
        low = compute(operator.rshift, whole, constant(self.shift)) if self.shift else whole
        return extend(low, self.bits)

    def write(self, value: Expression) -> Effect:
        if self.bits >= 32:
            return Assign(self.name, extend(value, self.bits))
        mask = (1 << self.bits) - 1 << self.shift
        rest = compute(operator.and_, register(self.name), constant(~mask))
        merged = compute(operator.or_, rest, shifted(extend(value, self.bits), self.shift))

        def evaluate(state: State) -> Value:
            # The bits left over are often rubbish that nothing reads, as after `setne al`.
            return SYMBOLIC if is_symbolic(value(state)) else merged(state)

        return Assign(self.name, evaluate)


@dataclass(frozen=True)
class Vector(Operand):
    number: int

    def read(self) -> Expression:
        return register(lane(self.number, 0))


@dataclass(frozen=True)
class Memory(Operand):
    address: Expression
    registers: tuple[str, ...]

    def read(self) -> Expression:
        return load(self.address, self.bits // 8) if 0 < self.bits <= 64 else unknown

    def write(self, value: Expression) -> Effect:
        return Store(self.address, self.bits // 8, value)


_GENERAL_REGISTERS = {
    **{
        name: General(bits, family[0])
        for family in _FAMILIES
        for name, bits in zip(family, _WIDTHS, strict=True)
    },
    **{f"{x}h": General(8, f"r{x}x", shift=8) for x in "abcd"},
}


@lru_cache(maxsize=1 << 14)
def parse_operand(text: str) -> Operand:
    """`@123` stands for a rip-relative address that has been worked out."""
    if text in _GENERAL_REGISTERS:
        return _GENERAL_REGISTERS[text]
    if text.lstrip("-")[:1].isdigit():
        return Immediate(64, int(text, 0))
    if vector := _VECTOR.fullmatch(text):
        return Vector(_VECTOR_BITS[vector[1]], int(vector[2]))
    if memory := _MEMORY.fullmatch(text):
        size, segment, inside = memory.groups("")
        bits = _MEMORY_BITS.get(size) or _VECTOR_BITS.get(size.removesuffix("word"), 0)
        terms = inside.replace(" - ", " + -").split(" + ")
        address = reduce(lambda a, b: compute(operator.add, a, b), map(_term, terms))
        # Thread-local storage is no part of the stack, and a plain number is read as unknown.
        is_thread_local = segment in ("fs:", "gs:")
        names = tuple(term.partition("*")[0] for term in terms)
        return Memory(bits, constant(0) if is_thread_local else address, names)
    return Other(0)


def _term(text: str) -> Expression:
    if text.startswith("@"):
        return image_address(int(text[1:]))
    name, _, scale = text.partition("*")
    operand = parse_operand(name)
    value = unknown if isinstance(operand, Vector) else operand.read()
    return compute(operator.mul, value, constant(int(scale))) if scale else value
